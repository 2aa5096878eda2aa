// Objects in small blocks, in a large one, in each other and outside the heap. It prints the bytes
// of those in the heap, and of its plain buffers, and then dies.
#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <new>

struct Part {
  virtual void run() {}
  long data[3];
};
struct Whole {
  virtual void run() {}
  Part parts[2];
};

Whole global;
std::ofstream own_stream;
void* volatile kept;

int main() {
  const size_t small = 1000, in_array = 30000, buffer = 5 << 20;
  for (size_t index = 0; index < small; ++index) kept = new Whole;
  kept = new Whole[in_array];
  kept = std::malloc(buffer);
  void* pool = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  kept = new (pool) Whole;
  std::cout << "objects " << (small + in_array) * sizeof(Whole) << "\nbuffers " << buffer << std::endl;
  std::abort();
}
