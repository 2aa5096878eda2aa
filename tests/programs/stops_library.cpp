// Virtual functions that a library defines. Each step first sets `step`, as in stops.cpp.
#include <new>
#include <stdexcept>
#include "report.h"

extern "C" { volatile int step; }
extern "C" __attribute__((noinline)) void ready() { opaque(&step); }

struct Failure : std::runtime_error { Failure() : runtime_error("failure") {} };
struct Early { Early(); virtual void pure() = 0; };
struct Late : Early { void pure() override {} };

std::exception* failure;
Early* early;
Early::Early() { early = this; ready(); }

int main() {
  Failure mine, other;
  std::bad_alloc full;
  failure = &mine;
  Late late;
  step = 1; opaque<std::exception>(&other)->what();
  step = 2; failure->what();
  step = 3; mine.what();
  step = 4; opaque<std::exception>(&full)->what();
  step = 99; ready();
}
