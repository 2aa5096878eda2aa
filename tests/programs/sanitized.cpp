// For AddressSanitizer: prints the addresses of objects in each kind of storage. Then it waits if
// its argument is "wait", and otherwise aborts.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>

struct Widget {
  virtual int run() { return 1; }
  Widget* next = nullptr;
  Widget* other = nullptr;
};

Widget* volatile escaped;

[[gnu::noinline]] Widget* print(const char* label, Widget* widget) {
  std::printf("%s %p\n", label, static_cast<void*>(widget));
  return escaped = widget;
}

[[gnu::noinline]] void leave_frame() {
  Widget local;
  print("returned", &local);
}

int main(int count, char** arguments) {
  const char* mode = count > 1 ? arguments[1] : "";
  Widget* live = print("live", new Widget);
  print("holder", new Widget)->other = live;
  print("large", new Widget[20000] + 19999);
  // Often right next to the large block.
  void* pool = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  print("mapped", new (pool) Widget);
  print("redzone", live + 1);

  Widget* array = new Widget[3];
  print("freed", array + 1)->other = live;
  delete[] array;

  Widget local;
  print("local", &local);
  {
    Widget scoped;
    print("scoped", &scoped);
  }
  leave_frame();

  std::puts("ready");
  std::fflush(stdout);
  if (!std::strcmp(mode, "wait")) return read(0, pool, 1) < 0;
  std::abort();
}
