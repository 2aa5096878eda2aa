// Each function that a test stops in has its virtual calls on one line.
#include <cassert>
#include <memory>
#include <vector>

struct Named {
  virtual const char* name() const { return "named"; }
};
struct Shape {
  virtual ~Shape() {}
  virtual long area() const = 0;
  virtual long scale(long factor) { return factor; }
  virtual long scale(const char*) { return 0; }
  virtual Shape* next() { return this; }
};
struct Square : Shape {
  long area() const override { return 4; }
};
struct Circle : Named, Shape {
  long area() const override { return 3; }
};

// Like Boost's smart pointers, it asserts on the way.
struct Checked {
  Shape* operator->() const {
    assert(shape != nullptr);
    return shape;
  }
  Shape* shape;
};

volatile long result;
#define APART extern "C" [[gnu::noinline]]

APART void two(Shape* left, Shape& right) { result = left->area() + right.area(); }
APART void owned(const std::unique_ptr<Shape>& shape) { result = shape->area(); }
APART void checked(const Checked& shape) { result = shape->area(); }
APART void chained(Shape* shape) { result = shape->next()->area(); }
APART void replaced(Shape* shape, Shape* other) { shape = other, result = shape->area(); }
APART void broken(Shape* shape) { result = result < 0 ? shape->area() : 0; }
APART void plain() { result = 1; }

APART void looped(Shape** cursor, Shape** end) {
  while (cursor != end) {
    result = (*cursor++)->area();  // in the loop
  }
}

int main(int argc, char**) {
  Shape* square = argc > 5 ? static_cast<Shape*>(new Circle) : new Square;
  std::unique_ptr<Shape> circle(argc > 5 ? static_cast<Shape*>(new Square) : new Circle);
  two(square, *circle);
  owned(circle);
  checked(Checked{square});
  chained(square);
  replaced(square, circle.get());
  Shape* shapes[] = {square, circle.get()};
  looped(shapes, shapes + argc + 1);
  delete square;
  broken(square);
  plain();
}
