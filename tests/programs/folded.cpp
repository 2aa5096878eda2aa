// Functions with the same code, which linkers and g++ fold into one.
#include "report.h"
struct Cat { virtual int legs() { return 4; } virtual int ears() { return 2; } virtual int eyes() { return 2; } };
struct Table { virtual int corners() { return 4; } };
int main() {
  print("cat", new Cat);
  print("table", new Table);
  finish();
}
