// What every random hierarchy shares. tests/hierarchies/source.rs writes the rest of the program.
// It keeps to C's headers, which compile quickly and which clang finds for every target.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Hides where a pointer came from, so that the optimiser keeps the object and its virtual calls.
template <class T> T* opaque(T* p) { asm volatile("" : "+r"(p) : : "memory"); return p; }

// Each method records its class's number and its own name, and its `this`.
const char* ran;
const void* received;

// A covariant method returns Plain*, and its overriders Rich*, which needs an adjustment.
struct Pad { virtual ~Pad() {} };
struct Plain { virtual ~Plain() {} };
struct Rich : Pad, Plain {} rich;

enum class Colour { red, green };

// An abstract class has objects only during construction. As the next base after one, this copies
// the object while the abstract class is still in charge of it.
void* snapshot;
template <class Complete> struct TakeSnapshot {
  TakeSnapshot() {
    void* object = opaque(static_cast<Complete*>(this));
    snapshot = memcpy(malloc(sizeof(Complete)), object, sizeof(Complete));
  }
};

// How many slots `print_table` reads. It is the program's argument: those of the longest table.
int slots_to_print;

inline uintptr_t slot(const char* vptr, int index) {
#ifdef RELATIVE_VTABLES
  int32_t distance = ((const int32_t*)vptr)[index];
  return distance ? (uintptr_t)vptr + distance : 0;
#else
  return ((const uintptr_t*)vptr)[index];
#endif
}

[[gnu::noinline]] void print_table(const void* subobject) {
  const char* vptr = *opaque((const char* const*)subobject);
  printf("table %p %p", subobject, vptr);
  for (int index = 0; index < slots_to_print; index++) printf(" 0x%zx", (size_t)slot(vptr, index));
  puts("");
}
