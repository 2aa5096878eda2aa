// One object with a holder of each kind. `holders N` also leaks N more objects.
#include <memory>
#include "report.h"
namespace app {
struct Named { virtual ~Named() {} long name = 1; };
struct Item { virtual ~Item() {} long key = 2; };
struct Wanted : Named, Item { long last = 3; };
template <class Key, class Value> struct Cache : Item {};
struct Owner { virtual ~Owner() {} long before = 0; std::unique_ptr<Item> child; };
}
namespace other { struct Owner { virtual ~Owner() {} }; }
app::Named* registry[4];
app::Wanted global_item;

[[gnu::noinline]] void keep_on_stack(app::Wanted* wanted) {
  long* volatile member = &wanted->last;
  print("on-stack", (void*)&member);
  finish();
}

int main(int argc, char** argv) {
  for (int i = 0; argc > 1 && i < std::atoi(argv[1]); i++) opaque(new app::Cache<int, unsigned long>);
  opaque(new app::Cache<int, unsigned long>);
  opaque(new other::Owner);
  auto* wanted = print("wanted", new app::Wanted);
  auto* owner = print("owner", new app::Owner);
  owner->child.reset(wanted);
  registry[2] = wanted;
  print("block", new void*[5]{nullptr, wanted});
  delete[] opaque(new void*[9]{nullptr, nullptr, nullptr, wanted});
  keep_on_stack(wanted);
}
