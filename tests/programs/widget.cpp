// A class that overrides little of what it inherits, stopped while it is still abstract.
#include <new>
#include "report.h"

#define METHOD(name) virtual int name() { return __LINE__; }
struct Object {
  METHOD(a)
  METHOD(b)
  METHOD(c)
};
struct Device {
  METHOD(x)
  METHOD(y)
  METHOD(z)
};
struct Widget : Object, Device {
  METHOD(d)
  METHOD(paint)
  METHOD(e)
  METHOD(f)
  virtual int size() = 0;
  METHOD(g)
  METHOD(h)
};
struct Panel : Widget {
  Panel() { finish(); }
  METHOD(paint)
};
struct Dialog : Panel {
  METHOD(size)
};

int main() {
  new (print("panel", std::malloc(sizeof(Dialog)))) Dialog;
}
