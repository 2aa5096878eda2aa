// Globals and a class that are named like the files around them, and nearly like commands.
#include "report.h"

struct Left { virtual int left() { return 1; } long own = 1; };
struct Right { virtual int right() { return 2; } long own = 2; };
struct Both : Left, Right {};
struct Encore { virtual int play() { return 3; } };
typedef Right Alias;

Both program;
Encore core;
Left cenus;

int main() {
  print("both", &program);
  print("right", static_cast<Alias*>(&program));
  print("encore", &core);
  finish();
}
