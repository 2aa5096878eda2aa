// Memory that a careless reader would commit, or wait for.
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <new>
#include "report.h"
struct Own { virtual ~Own() {} };
struct Foreign { virtual ~Foreign() {} };

constexpr long SIZE = 64 << 20;
constexpr int INSTALL_GUARD = 102;  // MADV_GUARD_INSTALL

char* map(long size, int flags, int file = -1) {
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, file, 0);
  if (memory == MAP_FAILED) std::perror("mmap"), std::exit(1);
  return static_cast<char*>(memory);
}

int memory_file() {
  int file = memfd_create("pool", 0);
  ftruncate(file, SIZE);
  return file;
}

// One object that this process wrote, and one whose page only another process has mapped in.
void fill(const char* label, char* memory) {
  opaque(new (memory) Own);
  if (fork() == 0) opaque(new (memory + SIZE / 2) Foreign), _exit(0);
  wait(nullptr);
  print(label, memory + SIZE / 2);
  print("untouched", memory + SIZE / 4);
}

// Nothing ever answers a fault in this memory.
void leave_to_handler(char* memory, unsigned long mode) {
  int handler = syscall(SYS_userfaultfd, 0);
  if (handler < 0) handler = syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
  uffdio_api api{UFFD_API};
  uffdio_register range{{(unsigned long)memory, SIZE}, mode};
  if (ioctl(handler, UFFDIO_API, &api) || ioctl(handler, UFFDIO_REGISTER, &range))
    std::perror("the tests need userfaultfd"), std::exit(1);
  print("awaited", memory + SIZE / 2);
}

int main(int, char** argv) {
  if (argv[1][0] == 's') {
    fill("in_memfd", map(SIZE, MAP_SHARED, memory_file()));
    fill("nameless", map(SIZE, MAP_SHARED | MAP_ANONYMOUS));
    int segment = shmget(IPC_PRIVATE, SIZE, 0600);
    fill("nameless", static_cast<char*>(shmat(segment, nullptr, 0)));
    shmctl(segment, IPC_RMID, nullptr);

    print("zeros", map(SIZE, MAP_PRIVATE, memory_file()) + SIZE / 2);
    char* vast = map(16L << 30, MAP_PRIVATE | MAP_ANONYMOUS);
    opaque(new (vast + (12L << 30)) Own);
    print("zeros", vast + (4L << 30));
    // Before Linux 6.13 a guard is a mapping of its own.
    if (madvise(vast, 1 << 16, INSTALL_GUARD)) mprotect(vast, 1 << 16, PROT_NONE);
    print("guarded", vast + 4096);
  } else {
    char* lazy = map(SIZE, MAP_PRIVATE | MAP_ANONYMOUS);
    opaque(new (lazy) Own);
    leave_to_handler(lazy, UFFDIO_REGISTER_MODE_MISSING);
    leave_to_handler(map(SIZE, MAP_SHARED, memory_file()), UFFDIO_REGISTER_MODE_MISSING);
    int file = memory_file();
    pwrite(file, "stale", 5, SIZE / 2);
    leave_to_handler(map(SIZE, MAP_SHARED, file), UFFDIO_REGISTER_MODE_MINOR);
  }
  finish(2);
}
