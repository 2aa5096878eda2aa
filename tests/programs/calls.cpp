// `calls MODE` prints "cause this slot verdict" and dies in that way, in shapes that crashes.cpp
// does not have.
#include <csignal>
#include <cstring>
#include <string>
#include <thread>
#include "report.h"

void expect(const char* cause, const void* self, int slot, const char* verdict) {
  std::printf("%s 0x%lx %d %s\n", cause, (unsigned long)self, slot, verdict);
  std::fflush(stdout);
}

struct First { virtual ~First() {} virtual int one() { return 1; } long a = 1; };
struct Second { virtual ~Second() {} virtual int two() { return 2; } virtual int three(); long b = 2; };
int Second::three() { return 3; }
struct Both : First, Second { int three() override { return 4; } };
struct Shared : virtual Second { long c = 3; };
struct Only { virtual int guessed() { return 5; } };
struct Owner { long unused = 0; Second* second; };

struct Early { Early(); virtual ~Early() {} virtual int late() = 0; long seen = 0; };
struct Late : Early { Late(); int late() override { return 6; } long more; };

#define KEEP [[gnu::noinline]]
KEEP int through_second(Both* both) { return static_cast<Second*>(both)->two() + 1; }
KEEP int through_virtual(Shared* shared) { return shared->two() + 1; }
KEEP int tail(Second* second) { return second->three(); }
KEEP int guarded(Only* only) { return only->guessed() + 1; }
KEEP int through_member(Owner* owner) { return owner->second->three() + 1; }
KEEP int plain(int (*function)()) { return function() + 1; }
KEEP int early_tail(Early* early) { return early->late(); }
KEEP Early::Early() { expect("pure_virtual_call", this, 2, "in_transition"); seen = early_tail(opaque(this)); }
KEEP Late::Late() { more = 1; }

template <class T> T* filled(T* object, int byte) { std::memset((void*)object, byte, sizeof(void*)); return opaque(object); }
Second* with_slots(void* target) {
  Second* second = new Second;
  *(void***)second = new void*[4]{(void*)abort, (void*)abort, target, target};
  return opaque(second);
}

int main(int, char** argv) {
  std::string mode = argv[1];
  if (mode == "in-handler") std::signal(SIGSEGV, [](int) { std::abort(); });
  if (mode == "second-base" || mode == "in-handler") {
    Both* both = new Both;
    expect("virtual_call", filled<Second>(both, 0), 2, "zeroed_vptr");
    return through_second(opaque(both));
  } else if (mode == "virtual-base") {
    Shared* shared = new Shared;
    expect("virtual_call", filled<Second>(shared, 'x'), 2, "not_a_vptr");
    return through_virtual(opaque(shared));
  } else if (mode == "finding-virtual-base") {
    Shared* shared = filled(new Shared, 0);
    expect("virtual_call", shared, 2, "zeroed_vptr");
    return through_virtual(shared);
  } else if (mode == "tail-load") {
    expect("virtual_call", nullptr, 3, "null");
    return tail(opaque<Second>(nullptr)) + 1;
  } else if (mode == "tail-jump" || mode == "null-slot") {
    Second* second = with_slots(mode == "null-slot" ? nullptr : (void*)0x10000);
    expect("virtual_call", second, 3, "foreign_table");
    return tail(second) + 1;
  } else if (mode == "guard") {
    Only* only = filled(new Only, 0);
    expect("virtual_call", only, 0, "zeroed_vptr");
    return guarded(only);
  } else if (mode == "other-thread") {
    Owner owner{0, new Second};
    expect("virtual_call", owner.second, 3, "freed");
    std::thread([&] { delete opaque(owner.second); }).join();
    return through_member(opaque(&owner));
  } else if (mode == "constructor") {
    return opaque(new Late)->seen;
  } else if (mode == "function-pointer") {
    expect("other", nullptr, -1, "-");
    return plain((int (*)())opaque<void>(nullptr));
  } else if (mode == "abort") {
    expect("other", nullptr, -1, "-");
    std::abort();
  }
}
