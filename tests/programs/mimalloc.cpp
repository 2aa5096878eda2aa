// Leaves objects in each state that mimalloc has, and prints which are live and which are freed.
#include <dlfcn.h>
#include <atomic>
#include <cstring>
#include <new>
#include <thread>
#include "report.h"

struct Widget { virtual void draw() {} };

// The object lies past the link of a free block, so that it outlasts `free`.
constexpr size_t kWidgetOffset = 16;
constexpr size_t kMiB = 1 << 20;
struct Block { char* start; bool is_freed; };
Block blocks[20000];
std::atomic<int> count;

int adopt(void* start) {
  opaque(new ((char*)start + kWidgetOffset) Widget);
  int index = count++;
  blocks[index] = {(char*)start, false};
  return index;
}
int make(size_t size) { return adopt(std::malloc(size)); }
void release(int index) {
  std::free(opaque(blocks[index].start));
  blocks[index].is_freed = true;
}
void make_each_size() {
  for (size_t size = 32; size < 300000; size += size / 5) {
    for (int copy = 0; copy < 3; copy++) make(size);
  }
}
template <class Function> Function* mi(const char* name) { return (Function*)dlsym(RTLD_DEFAULT, name); }

int main(int argc, char** argv) {
  std::puts("started");  // Allocates the buffer now, as nothing may be allocated after the frees.
  for (int round = 0; round < 20000; round++) std::free(opaque(std::malloc(round * 37 % 70000)));
  make_each_size();
  // These fill their pages, so the first that another thread frees in each is a delayed free.
  for (int copy = 0; copy < 60; copy++) make(4096);
  for (size_t alignment = 64; alignment <= 65536; alignment *= 4) {
    for (int copy = 0; copy < 3; copy++) adopt(aligned_alloc(alignment, alignment));
  }
  for (int copy = 0; copy < 3; copy++) {
    adopt(std::realloc(opaque(std::malloc(40)), 5000));
    make(3 * kMiB);
  }
  void* own_heap = mi<void*()>("mi_heap_new")();
  for (int copy = 0; copy < 6; copy++) adopt(mi<void*(void*, size_t)>("mi_heap_malloc")(own_heap, 48));

  static std::atomic<int> stage;
  static int total;
  std::thread([] {
    make_each_size();
    stage = 1;
    while (stage != 2) usleep(100);
    for (int index = 1; index < total; index += 3) release(index);
    stage = 3;
    for (;;) pause();
  }).detach();
  while (stage != 1) usleep(100);
  std::thread(make_each_size).join();  // Abandons its segment.
  total = count;
  make(17 * kMiB);
  // A whole span, which is merged with its free neighbours.
  int large = make(kMiB);
  if (argc > 1 && std::strcmp(argv[1], "wait") == 0) {
    make(2100 * kMiB);
    adopt(aligned_alloc(64 * kMiB, 64 * kMiB));
    // The later ones fill whole segments, which then go to the cache.
    int first = count;
    for (int copy = 0; copy < 8; copy++) make(15 * kMiB);
    for (int index = first; index < count; index++) release(index);
  }

  for (int index = 0; index < total; index += 3) release(index);
  release(large);
  stage = 2;
  while (stage != 3) usleep(100);

  if (argc > 1 && std::strcmp(argv[1], "damage") == 0) {
    // Links some free blocks to themselves, and others to a live neighbour.
    for (int index = 0; index + 2 < total; index += 3) {
      // A neighbour that began with null would make a list that is sound in every way.
      std::strcpy(blocks[index + 2].start, "in use");
      *(char**)blocks[index].start = blocks[index % 2 ? index : index + 2].start;
    }
    argc = 1;
  }
  for (int index = 0; index < count; index++) {
    print(blocks[index].is_freed ? "freed" : "live", blocks[index].start + kWidgetOffset);
  }
  finish(argc);
}
