// Moves one object from page to page without end. At any moment one or two copies of it exist.
#include <sys/mman.h>
#include <cstring>
#include <new>
#include <thread>
#include "report.h"
struct Token { virtual ~Token() {} };
constexpr long PAGE = 4096;
int main(int, char** argv) {
  const long pages = std::atol(argv[1]);
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;
  char* memory = static_cast<char*>(mmap(nullptr, pages * PAGE, PROT_READ | PROT_WRITE, flags, -1, 0));
  opaque(new (memory) Token);
  std::thread([=] {
    for (long page = 0;;) {
      long next = (page + 37) % pages;
      opaque(new (memory + next * PAGE) Token);
      opaque(std::memset(memory + page * PAGE, 0, sizeof(Token)));
      page = next;
      usleep(1);
    }
  }).detach();
  finish(2);
}
