// What the programs that crash on purpose share.
//
// `program` lists its modes, one to a line. "needs-types" follows the name if only debug info can
// show what is wrong. `program MODE` prints the truth as labelled lines, and then dies.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

// Keeps a function out of its callers, and keeps g++ from changing how its arguments are passed.
#ifdef __clang__
#define APART [[gnu::noinline]]
#else
#define APART [[gnu::noipa]]
#endif

// Hides where a pointer came from, so that the optimiser keeps the object and its virtual calls.
template <class T> T* opaque(T* pointer) {
  asm volatile("" : "+r"(pointer) : : "memory");
  return pointer;
}

// A store to this keeps a value from being optimised away, and a call from becoming a tail call.
inline volatile long result;

// Each method prints one line of the truth.
struct Truth {
  // The pointer that was used, and what is wrong with it.
  Truth object(const void* self, const char* verdict) {
    std::printf("this 0x%lx\nverdict %s\n", reinterpret_cast<unsigned long>(self), verdict);
    return *this;
  }
  // The slot that was called, and its method in the static class, as c++filt spells it.
  Truth slot(int index, const char* method) {
    std::printf("slot %d\nmethod %s\n", index, method);
    return *this;
  }
  // The slot alone, where the call site names no method.
  Truth slot(int index) {
    std::printf("slot %d\n", index);
    return *this;
  }
  // The class that the code at the use expects.
  Truth static_class(const char* name) {
    std::printf("class %s\n", name);
    return *this;
  }
  // The freed object that the bad pointer was loaded from.
  Truth holder(const void* freed) {
    std::printf("holder 0x%lx\n", reinterpret_cast<unsigned long>(freed));
    return *this;
  }
};

inline Truth expect(const char* cause) {
  std::printf("cause %s\n", cause);
  return {};
}

// Deletes an object and returns the dangling pointer. Its first word is now malloc's link. In an
// otherwise empty bin that is its own address shifted down by 12 bits, where nothing is mapped.
template <class T> T* freed(T* object) {
  delete opaque(object);
  return opaque(object);
}

// Runs the destructor but keeps the storage.
template <class T> T* destroyed(T* object) {
  opaque(object)->~T();
  return opaque(object);
}

// Overwrites the whole object with one byte.
template <class T> T* filled(T* object, char byte) {
  std::memset(static_cast<void*>(opaque(object)), byte, sizeof(T));
  return opaque(object);
}

// Ends the run without a crash, so that a mode never dies of something other than what it says.
inline void require(bool holds, const char* assumption) {
  if (holds) return;
  std::fprintf(stderr, "this does not hold: %s\n", assumption);
  std::_Exit(EXIT_FAILURE);
}

constexpr bool NEEDS_TYPES = true;

struct Mode {
  const char* name;
  void (*happen)();
  bool needs_types = false;
};

// Each program defines its table.
extern const std::initializer_list<Mode> MODES;

int main(int argc, char** argv) {
  // Without a buffer, printing loses nothing in the crash and never takes a freed block.
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  for (const Mode& mode : MODES) {
    if (argc < 2) {
      std::printf("%s%s\n", mode.name, mode.needs_types ? " needs-types" : "");
    } else if (std::strcmp(argv[1], mode.name) == 0) {
      mode.happen();
      require(false, "the mode crashes");
    }
  }
  require(argc < 2, "there is such a mode");
}
