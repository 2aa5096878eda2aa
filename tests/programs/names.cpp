// Classes whose names are hard to demangle. Every one of them derives from Job.
#include <memory>

struct Job { virtual void run() {} };
struct Server { void poll(); int port(char) const { return 0; } };
template <class...> struct Of : Job {};
template <auto> struct Value : Job {};
struct Filter : Job { virtual void put(_Complex float, int (&)[2][3]) {} };

template <class... Arguments> Job* defer(const Arguments&...) { struct Call : Job {}; return new Call; }
template <class F, class... Rest> Job* spawn(F&&, Rest&&...) { struct Call : Job {}; return new Call; }
template <class T> std::enable_if_t<(sizeof(T) > 1), Job*> guarded(T*) { struct Call : Job {}; return new Call; }

int main() {
  new Filter;
  new Of<void (Server::*(Server*))(int), int (*)[3], void() const&&>;
  new Of<Of<int>, Of<>>;
  new Value<&Server::port>;
  new Value<'x'>;
  new Value<-3L>;
  defer(1, 'c', Server());
  spawn(1);
  spawn([](int, char) {}, 2.0);
  guarded((long*)nullptr);
}
