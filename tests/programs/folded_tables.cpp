// The vtable of Middle and the construction vtable of Middle in Leaf hold the same, so a linker
// that folds data gives them one address.
#include "report.h"
struct Root { virtual int run() { return 1; } };
struct Middle : virtual Root { [[gnu::noinline]] Middle() {} };
struct Leaf : Middle { [[gnu::noinline]] Leaf() {} };
int main() {
  opaque(new Leaf);
  print("middle", new Middle);
  finish();
}
