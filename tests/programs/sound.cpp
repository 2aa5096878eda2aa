// Classes that come close to what `vtbl check` looks for, and are sound.
#include <exception>

struct Error : std::exception { const char* what() const noexcept override { return ""; } } error;

typedef unsigned long Count;
namespace {
struct Base { virtual ~Base() {} virtual void put(Count) {} virtual void get() {} };
// This overrides, though its parameter is spelt differently.
struct Same : Base { void put(unsigned long) {} } same;
// This overload hides nothing.
struct Using : Base { using Base::get; void get(int) {} } with_using;
}

// Nothing derives from this, so it needs no virtual destructor.
struct Alone { virtual void run() {} } alone;
