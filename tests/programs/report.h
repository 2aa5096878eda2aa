// What the test programs share.
#include <unistd.h>
#include <cstdio>
#include <cstdlib>

// Hides where a pointer came from, so that the optimiser keeps the object and its virtual calls.
template <class T> T* opaque(T* p) { asm volatile("" : "+r"(p) : : "memory"); return p; }
template <class T> T* print(const char* label, T* p) {
  std::printf("%s 0x%lx\n", label, (unsigned long)p);
  return opaque(p);
}
// Dumps core, or waits to be attached to if there is an argument.
[[noreturn]] inline void finish(int argc = 1) {
  std::puts("ready");
  std::fflush(stdout);
  while (argc > 1) pause();
  std::abort();
}
