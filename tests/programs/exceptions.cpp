// Exceptions in each stage of their flight. It prints each one's address, and calls `stop`.
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

struct Tagged {
  virtual ~Tagged() {}
};
struct DiskError : Tagged, std::runtime_error {
  explicit DiskError(const char* label) : std::runtime_error(label) {
    std::printf("%s %p\n", label, static_cast<void*>(this));
    std::fflush(stdout);
  }
};

bool is_for_core;
extern "C" [[gnu::noinline]] void stop() { asm volatile(""); }

struct Guard {
  ~Guard() {
    try {
      throw 42;
    } catch (...) {
      if (is_for_core) std::abort();
      stop();
    }
  }
};

int main(int argc, char**) {
  is_for_core = argc > 1;
  stop();
  try {
    throw DiskError("outer");
  } catch (...) {
    stop();
    try {
      Guard guard;
      throw DiskError("unwinding");
    } catch (...) {
    }
  }
  stop();
}
