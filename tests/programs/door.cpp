// A program whose other builds, chosen by macros, have the same program headers.
#include <cstdlib>
#include <sys/mman.h>
#include "report.h"

#ifndef FIRST
#define FIRST open
#endif
#ifndef RESULT
#define RESULT 1
#endif

struct Door { virtual int FIRST(); virtual int lock(); };
int Door::FIRST() { return RESULT; }
int Door::lock() { return 2; }
struct Tür : Door {};
Door* door = new Door;
Door* tür = new Tür;

int main(int argc, char**) {
  if (argc > 1) {  // a hook points the first slot at the second function
    void** slots = *(void***)door;
    mprotect((void*)((unsigned long)slots & -4096ul), 4096, PROT_READ | PROT_WRITE);
    slots[0] = slots[1];
  }
  print("door", door);
  fflush(stdout);
  abort();
}
