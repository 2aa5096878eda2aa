// Aborts in the way that its argument names, after printing as JSON what `vtbl crash` should say.
#include <cassert>
#include <csignal>
#include <cstring>
#include <exception>
#include <stdexcept>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

#include "report.h"

#define APART __attribute__((noinline))

void expect(const std::string& fields) {
  std::printf("{%s}\n", fields.c_str());
  std::fflush(stdout);
}
std::string text(const char* value) { return value ? '"' + std::string(value) + '"' : "null"; }
std::string address(const void* pointer) {
  char digits[32];
  std::snprintf(digits, sizeof digits, "0x%lx", (unsigned long)pointer);
  return text(digits);
}
void expect_exception(const char* type, const char* message) {
  std::string name = type ? "\"type\":" + text(type) + "," : "";
  expect(R"("cause":"exception","exception":{)" + name + "\"message\":" + text(message) + "}");
}
void expect_other() { expect(R"("cause":"other","this":null,"exception":null,"bad_free":null)"); }
// The allocator keeps no copy of the pointer, so it is deleted from a member, as an owner would.
template <class T> struct Box {
  T* owned;
  APART void reset() { delete owned; owned = nullptr; }
};
template <class T> void destroy(T* pointer) { Box<T> box{pointer}; opaque(&box)->reset(); }
template <class T> T* expect_free(T* pointer, const char* kind, const std::string& more = "") {
  expect(R"("cause":"broken_object","slot":null,"this":)" + address(pointer) +
         R"(,"bad_free":{"kind":)" + text(kind) + more + "}");
  return opaque(pointer);
}

struct Plain { int code; };
struct Tag { virtual ~Tag() {} long tag = 0; };
struct Mixed : Tag, std::logic_error {
  Mixed() : std::logic_error("second base") { expect("\"this\":" + address(this)); }
};
struct Reworded : std::runtime_error {
  Reworded() : std::runtime_error("not the message") {}
  const char* what() const noexcept override { return opaque(this)->other ? "one" : "another"; }
  bool other = false;
};
struct Holder { std::runtime_error member{"not the message"}; };
struct Aborter { ~Aborter() { if (*opaque("x")) std::abort(); } };
struct Announced { Announced(const char* label) { print(label, this); std::fflush(stdout); } };
struct Catcher {
  ~Catcher() { try { throw Announced("inner"); } catch (...) { Aborter aborter; } }
};

APART void fail() { if (*opaque("x")) throw std::runtime_error("it failed"); }
APART void promise() noexcept { fail(); }
void expect_failure() { expect_exception("std::runtime_error", "it failed"); }

struct First { virtual void one() {} long a = 0; };
struct Second { virtual void two() {} long b = 0; };
struct Both : First, Second {};
struct Item { virtual void use() {} ~Item() { opaque(this); } long pad[2] = {}; };
struct Owner { virtual void own() {} long pad[2] = {}; long field = 0; };

void exceptions(const std::string& mode) {
  if (mode == "uncaught") { expect_failure(); fail(); }
  if (mode == "noexcept") { expect_failure(); try { promise(); } catch (...) {} }
  if (mode == "thread") { expect_failure(); std::thread(fail).join(); }
  if (mode == "rethrow") { expect_failure(); try { fail(); } catch (...) { throw; } }
  if (mode == "dependent") {
    std::exception_ptr saved;
    try { fail(); } catch (...) { saved = std::current_exception(); }
    expect_failure();
    std::rethrow_exception(saved);
  }
  if (mode == "translated") { expect_failure(); try { throw 1; } catch (int) { fail(); } }
  if (mode == "handlers") {
    std::signal(SIGABRT, [](int number) { std::signal(number, SIG_DFL); std::raise(number); });
    std::set_terminate([] { try { throw; } catch (std::exception&) { std::abort(); } });
    expect_failure();
    fail();
  }
  if (mode == "int") { expect_exception("int", nullptr); throw 7; }
  if (mode == "plain") { expect_exception("Plain", nullptr); throw Plain{7}; }
  if (mode == "holder") { expect_exception("Holder", nullptr); throw Holder(); }
  if (mode == "c-string") { expect_exception("char const*", "a\\u001b[2J"); throw "a\033[2J"; }
  if (mode == "short") { expect_exception(nullptr, "short"); throw std::string("short"); }
  if (mode == "long") {
    std::string message(100, 'x');
    expect_exception(nullptr, message.c_str());
    throw message;
  }
  if (mode == "mixed") { expect_exception("Mixed", "second base"); throw Mixed(); }
  if (mode == "reworded") { expect_exception("Reworded", nullptr); throw Reworded(); }
  if (mode == "constant") {
    // Position-independent i386 code needs a call to form the address.
    expect_exception("std::bad_alloc", sizeof(void*) == 8 ? std::bad_alloc().what() : nullptr);
    throw std::bad_alloc();
  }
}

APART void give_up() { std::abort(); }
APART void give_up_in_catch() { try { fail(); } catch (...) { give_up(); } }

void innocent_exceptions(const std::string& mode) {
  if (mode == "own-handler") { expect_other(); std::set_terminate(give_up); give_up_in_catch(); }
  if (mode == "nested") {
    try { throw Announced("outer"); } catch (...) {
      try { Catcher catcher; if (*opaque("x")) throw Announced("unwinding"); } catch (...) {}
    }
  }
  if (mode == "abort-in-catch") { expect_other(); try { fail(); } catch (...) { std::abort(); } }
  if (mode == "joinable") { expect_other(); std::thread forgotten(pause); }
  if (mode == "joinable-in-catch") {
    expect_other();
    try { fail(); } catch (...) { std::thread forgotten(pause); }
  }
  if (mode == "after-catch") { expect_other(); try { fail(); } catch (...) {} std::terminate(); }
  if (mode == "unwinding") { expect_other(); try { Aborter aborter; fail(); } catch (...) {} }
  if (mode == "assert") { expect_other(); try { fail(); } catch (...) { assert(mode.empty()); } }
}

void frees(const std::string& mode) {
  if (mode == "second-base") {
    Second* second = opaque(new Both);
    destroy(expect_free(second, "second_base", R"(,"class":"Both","base":"Second")"));
  }
  if (mode == "cookie") destroy(expect_free(new Item[3], "array_cookie", R"(,"count":3)"));
  if (mode == "element") destroy(expect_free(new Item[4] + 2, "array_element", R"(,"index":2)"));
  if (mode == "in-vector") {
    std::vector<Item> items(4);
    destroy(expect_free(&items[1], "array_element", R"(,"class":"Item","index":1)"));
  }
  if (mode == "member") destroy(expect_free(&opaque(new Owner)->field, "member"));
  if (mode == "local") {
    Item local;
    destroy(expect_free(&local, "local"));
  }
  if (mode == "global") {
    static Item global;
    destroy(expect_free(&global, "global"));
  }
  if (mode == "twice") {
    Plain* plain = expect_free(new Plain, "already_freed");
    delete opaque(plain);
    delete opaque(plain);
  }
  if (mode == "strings") {
    std::string* strings = new std::string[3];
    expect(R"("cause":"other","bad_free":{"kind":"inside_block","pointer":)" + address(strings) + "}");
    destroy(strings);
  }
  if (mode == "overflow") {
    // The pointer is sound, and its neighbour's overflow has damaged its header.
    expect_other();
    char* victim = opaque(static_cast<char*>(std::malloc(3000)));
    std::memset(victim - sizeof(void*), 'A', sizeof(void*));
    std::free(opaque(victim));
  }
}

int main(int, char** arguments) {
  exceptions(arguments[1]);
  innocent_exceptions(arguments[1]);
  frees(arguments[1]);
}
