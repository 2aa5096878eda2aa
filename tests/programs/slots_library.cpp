// With -DLIBRARY, the bases. The program's debug info only declares Middle, and lacks Root.
#include "report.h"
namespace app {
struct Root { virtual int get(); };
struct Middle : Root { virtual int put(); };
}
#ifdef LIBRARY
int app::Root::get() { return 1; }
int app::Middle::put() { return 2; }
#else
struct Leaf : app::Middle { int get() override { return 3; } int put() override { return 4; } };
int main() {
  print("leaf", new Leaf);
  finish();
}
#endif
