// Uses the classes of shapes.cpp, and derives one of its own.
#include "report.h"
#include "shapes.h"
struct Blob : Shape { long size = 4; };
int main(int argc, char**) {
  print("circle", make_circle());
  print("built-here", static_cast<Shape*>(new Circle));
  print("blob", new Blob);
#ifndef __clang__
  // Taking the address gives the function a PLT stub in a program that is not relocatable.
  print("stub", opaque((void*)(int (*)(const Shape*))&Shape::sides));
#endif
  finish(argc);
}
