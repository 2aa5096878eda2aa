// A library, for gallery.cpp.
#include "shapes.h"
const char* Named::name() const { return "named"; }
Shape::~Shape() {}
int Shape::sides() const { return 1; }
int Circle::sides() const { return 0; }
Shape* make_circle() { return new Circle; }
