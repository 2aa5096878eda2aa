// Aborts in a constructor or destructor of a concrete class, for the object that the argument names.
#include <cstring>
#include <memory>
#include <optional>
#include "report.h"

enum { NEVER, BUILDING, DESTROYING } stop = NEVER;
volatile bool may_stop = true;

struct Base { Base(); virtual ~Base(); long id = 1; };
[[gnu::noinline]] void reach(Base* object, int point) {
  if (stop == point && may_stop) print("object", object), finish();
}
[[gnu::noinline]] Base::Base() { reach(this, BUILDING); opaque(this); }
[[gnu::noinline]] Base::~Base() { reach(this, DESTROYING); opaque(this); }

struct Derived : Base { long more[8] = {}; };
struct First { virtual ~First() {} };
struct Second : First, Base { [[gnu::noinline]] Second() { opaque(this); } };
struct Holder { Base first; long more[8] = {}; [[gnu::noinline]] Holder() { opaque(this); } };
struct Decorator : Base { Base inner = (stop = BUILDING, Base()); };
std::optional<Base> global;

int main(int, char** argv) {
  auto is = [&](const char* mode) { return !std::strcmp(argv[1], mode); };
  stop = std::strchr(argv[1], '~') ? DESTROYING : BUILDING;
  if (is("Base") || is("~Base")) delete opaque(new Base);
  if (is("Derived") || is("~Derived")) delete opaque(new Derived);
  if (is("Second")) opaque(new Second);
  if (is("Holder")) opaque(new Holder);
  if (is("Decorator")) stop = NEVER, opaque(new Decorator);
  if (is("optional")) global.emplace();
  if (is("~shared")) {
    auto shared = std::make_shared<Derived>();
    std::weak_ptr<Derived> weak = shared;
    shared.reset();
  }

  stop = NEVER;
  Derived local;
  Base plain;
  Derived& alias = static_cast<Derived&>(plain);
  local.~Derived();
  finish();
}
