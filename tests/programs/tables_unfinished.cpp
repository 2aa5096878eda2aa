// Stops in the constructor of an abstract base, whose pure function is in a secondary table.
#include "report.h"

int stops = 1;

namespace {
struct Root { virtual void root() { opaque(this); } long r; };
struct First { virtual void first() { opaque(this); } };
struct Second { virtual void second() = 0; };
struct Middle : First, Second, virtual Root {
  Middle() {
    print("middle", this);
    if (*opaque(&stops)) finish();
  }
};
struct Leaf : Middle { void second() override {} };
}

int main() { opaque(new Leaf); }
