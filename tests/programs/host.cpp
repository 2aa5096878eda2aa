// Loads plugin.so, and prints whether a call into it and a comparison of types went right.
#include <dlfcn.h>
#include <typeinfo>
#include "plugin.h"
#include "report.h"

struct Own : Codec { int open() override { return 4; } int decode() override { return 5; } };

// The typeinfo of an object's only base, as the object's own module has it (Itanium ABI 2.9.5).
const std::type_info& base_type(void* object) {
  void** vptr = *(void***)object;
  void** typeinfo = (void**)vptr[-1];
  return *(const std::type_info*)typeinfo[2];
}

int main() {
  auto make_codec = (Codec * (*)()) dlsym(dlopen("./plugin.so", RTLD_NOW), "make_codec");
  Codec* codec = make_codec();
  opaque(new Own);  // gives this module its own record of Codec's slots
  std::printf("decoded %d\n", codec->decode());
  std::printf("same-type %d\n", base_type(codec) == typeid(Codec));
  finish();
}
