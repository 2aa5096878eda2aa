// Objects of the standard library, and the corners of the ABI. It is linked with twin.cpp.
#include <fstream>
#include <sstream>
#include <stdexcept>
#include "report.h"

namespace {
struct Twin { virtual int first() { return 1; } long own = 1; };
}
void* other_twin();

struct Empty {};
struct Shared { long shared = 1; };
struct NoSlots : Empty, virtual Shared {};
struct Sealed { virtual void forbidden() = delete; virtual int allowed() { return 1; } };

struct Abstract {
  Abstract() { print("abstract", this); }
  virtual int perimeter() const = 0;
  virtual ~Abstract();
};
Abstract::~Abstract() { finish(); }
struct Square : Abstract { int perimeter() const override { return 4; } };

namespace shapes { Sealed global; }
Sealed* pointer = &shapes::global;

int main() {
  auto* stream = print("stringstream", new std::stringstream);
  std::printf("stream-size %zu\n", sizeof *stream);
  print("ostream", static_cast<std::ostream*>(stream));
  print("ios", static_cast<std::ios*>(stream));
  print("twin", new Twin);
  print("other-twin", other_twin());
  print("no-slots", new NoSlots);
  print("sealed", &shapes::global);
  try {
    throw std::out_of_range("range");
  } catch (const std::exception& caught) {
    print("exception", &caught);
    try {
      std::ifstream file;
      file.exceptions(std::ios::failbit);
      file.open("/nonexistent");
    } catch (const std::exception& failure) {
      print("failure", &failure);
      delete opaque<Abstract>(new Square);
    }
  }
}
