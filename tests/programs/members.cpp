// Bit-fields, and members that have vptrs of their own.
#include <sstream>
#include "report.h"
struct Inner { virtual ~Inner() {} };
struct Packed {
  virtual void run() {}
  unsigned low : 3, high : 9;
  Inner inner[2];
  std::ostringstream out;
};
int main() {
  print("packed", new Packed);
  finish();
}
