// More broken objects than broken.cpp has. Prints "label address", then aborts in a destructor.
#include <cstring>
#include <memory>
#include <new>
#include "report.h"

struct Reader { virtual ~Reader() {} virtual int read() { return 1; } long position = 7; };
struct Writer { virtual ~Writer(); virtual int write() { return 2; } bool is_last = false; };
Writer::~Writer() { if (is_last) { print("second-base-dying", this); finish(); } }
struct Pipe : Reader, Writer { long buffer[4] = {}; };
struct Holder { virtual ~Holder() {} long before = 1; Reader member; };

struct Operations { int (*open)(); int (*close)(); };
int zero() { return 0; }
const Operations operations = {zero, getpid};

template <class T> T* with_word(T* object, unsigned long word) {
  std::memcpy((void*)object, &word, sizeof word);
  return object;
}

int main() {
  auto* sound = opaque(new Pipe);
  print("off-point", with_word(new Pipe, *(unsigned long*)sound + 8));
  print("first-vptr-zeroed", with_word(new Pipe, 0));
  auto* second_spoilt = print("second-vptr-text", new Pipe);
  with_word(static_cast<Writer*>(second_spoilt), 0x2121212121216968);
  print("member-zeroed", with_word(&(new Holder)->member, 0));
  auto shared = std::make_shared<Reader>();
  print("shared-zeroed", with_word(shared.get(), 0));
  print("jemalloc-fill", with_word(new Reader, 0x5a5a5a5a5a5a5a5a));
  print("c-table", new const Operations*(&operations));
  print("pointer-to-pointer", new Pipe*(sound));
  print("null-base", (char*)nullptr + 16);
  auto* dying = print("dying", new Pipe);
  dying->is_last = true;
  delete opaque(dying);
}
