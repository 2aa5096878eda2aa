// Every kind of expression that names an object in a debugger.
#include <dlfcn.h>
#include <memory>
#include <stdexcept>
#include "plugin.h"
#include "report.h"

struct Reader { virtual ~Reader() {} long position = 1; };
struct Writer { virtual ~Writer() {} virtual int write() { return 1; } int close(); };
struct Pipe : Reader, Writer {};
struct Plain { long number = 5; };
struct Hider : Writer { int write(int) { return 2; } int put(int) { return 3; } int put(char) { return 4; } };
enum class Colour { red, green };
template <class T, Colour C, unsigned long N> struct Box { virtual ~Box() {} };
typedef const volatile Writer Alias;
long calls;
Writer* counted(Writer* writer) { calls++; return writer; }

int Writer::close() {
  return 0;
}
void stop() {}

int main(int argc, char** argv) {
  Pipe object;
  Writer& reference = object;
  Writer* pointer = print("pointer", &reference);
  void* untyped = pointer;
  Alias* alias = pointer;
  std::unique_ptr<Writer> unique(new Pipe);
  std::shared_ptr<Writer> shared = std::make_shared<Pipe>();
  std::weak_ptr<Writer> weak = shared, expired = std::make_shared<Pipe>();
  std::unique_ptr<Writer> empty;
  auto* box = new Box<const char*, Colour::green, 3>;
  Box<long, Colour::green, 3> unrelated;
  auto* other_box = (Box<long, Colour::green, 3>*)box;
  struct Local : Writer {} local;
  auto* skipped = (Writer*)(void*)&object;
  std::runtime_error error("text");
  const std::exception& caught = error;  // debug info only declares this class
  Plain plain;
  Hider hider;
  Codec* codec = nullptr;
  calls += pointer->close() + hider.write(1) + hider.put(1) + hider.put('a') - 9;
  stop();
  if (argc > 1) codec = ((Codec * (*)()) dlsym(dlopen(argv[1], RTLD_NOW), "make_codec"))();
  stop();
  if (argc > 2) opaque<Writer>(nullptr)->write();
}
