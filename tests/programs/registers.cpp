// With optimisation, a pointer and a smart pointer that live only in registers.
#include <memory>
#include "report.h"

struct Shape { virtual ~Shape() {} virtual int sides() { return 0; } };
__attribute__((noinline)) void stop() { asm volatile(""); }

__attribute__((noinline)) int count_sides(Shape* argument) {
  std::unique_ptr<Shape> owner(opaque(new Shape));
  stop();
  return argument->sides() + owner->sides();
}

int main() {
  Shape shape;
  return count_sides(opaque(&shape));
}
