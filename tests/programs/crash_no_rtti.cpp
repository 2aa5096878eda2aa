// Built once with -fno-rtti -DMAKER and once without, so that a sound object has no typeinfo.
#include <typeinfo>

struct Shape {
  virtual ~Shape() {}
};
struct Circle : Shape {};
Shape* make_shape();

#ifdef MAKER
struct Square : Shape {};
Shape* make_shape() { return new Square; }
#else
#include "accident.h"

Shape* expected_shape() {
  Shape* shape = make_shape();
  expect("vptr_read").object(shape, "valid");
  return shape;
}

void cast() { result = dynamic_cast<Circle*>(expected_shape()) != nullptr; }
void name() {
  Shape* shape = expected_shape();
  result = *typeid(*shape).name();
}

const std::initializer_list<Mode> MODES = {{"cast", cast}, {"name", name}};
#endif
