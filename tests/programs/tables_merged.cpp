// clang merges equal vtables with internal linkage, and keeps one symbol.
#include "report.h"

struct Root { virtual void run() {} long r; };
struct Dying : virtual Root { [[gnu::noinline]] virtual ~Dying() { opaque(this); } };

namespace {
// Middle's own group equals Middle-in-Leaf.
struct Middle : Dying {
  [[gnu::noinline]] Middle() { opaque(this); }
  [[gnu::noinline]] virtual void own() { opaque(this); }
  short m;
};
struct Leaf : Middle { short l; };

// Without RTTI these two have equal groups.
struct First : Root {};
struct Second : Root {};
}

int main() {
  print("middle", new Middle);
  print("leaf", new Leaf);
  print("second", new Second);
  print("first", new First);
  finish();
}
