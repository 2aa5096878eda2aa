// Leaves objects in every place where jemalloc keeps blocks, and prints which are live or freed.
#include <jemalloc/jemalloc.h>
#include <atomic>
#include <cstring>
#include <new>
#include <random>
#include <thread>
#include <vector>
#include "report.h"

struct Widget { virtual int id() { return 1; } };
struct Block { char* start; size_t size; bool is_freed; };

// Nothing here allocates, so that recording a block cannot reuse a freed one.
constexpr int kMaxBlocks = 4096;
Block blocks[kMaxBlocks];
int count;
std::atomic<int> step;

Block& widget_in(void* memory) {
  opaque(new (memory) Widget);
  return blocks[count++] = {(char*)memory, malloc_usable_size(memory), false};
}
void release(Block& block) { free(opaque(block.start)); block.is_freed = true; }
void await(int wanted) { while (step < wanted) usleep(100); }

void churn() {
  std::mt19937 random(1);
  static void* slots[2000];
  for (int round = 0; round < 100000; round++) {
    void*& slot = slots[random() % 2000];
    free(slot);
    slot = malloc(8 + random() % (8 << random() % 15));
  }
}

// The thread's cache follows its counters of bytes. This overwrites the top of its first stack.
void damage_cache() {
  uint64_t* counters;
  size_t size = sizeof counters;
  if (mallctl("thread.allocatedp", &counters, &size, nullptr, 0)) exit(1);
  counters[5] += 3;
}

int main(int argc, char**) {
  churn();
  unsigned arena, cache;
  size_t size = sizeof(unsigned);
  if (mallctl("arenas.create", &arena, &size, nullptr, 0)) return 1;
  if (mallctl("tcache.create", &cache, &size, nullptr, 0)) return 1;

  // All is allocated before anything is freed. Each kind of block comes three times.
  std::thread ending([] {
    for (int i = 0; i < 30; i++) widget_in(malloc(200));
    step = 1;
    await(3);
    for (int i = 0; i < 30; i += 3) release(blocks[i]);
  });
  await(1);
  std::thread([] {
    free(opaque(malloc(1)));
    step = 2;
    await(4);
    for (int i = 1; i < count; i += 3) release(blocks[i]);
    step = 5;
    for (;;) pause();
  }).detach();
  await(2);
  for (size_t size = 8; size <= 20 << 20; size = nallocx(size + 1 + size / 8, 0))
    for (int i = 0; i < 3; i++) widget_in(malloc(size));
  for (size_t alignment = 64; alignment <= 4 << 20; alignment *= 4)
    for (int i = 0; i < 3; i++) widget_in(aligned_alloc(alignment, 100));
  for (size_t size : {10, 3000, 50000, 900000})
    for (int i = 0; i < 3; i++) widget_in(realloc(malloc(100000), size));
  // More than a cache holds.
  for (int i = 0; i < 900; i++) widget_in(malloc(48));
  int in_own_arena = count;
  for (int i = 0; i < 30; i++) widget_in(mallocx(72, MALLOCX_ARENA(arena) | MALLOCX_TCACHE(cache)));

  step = 3;
  ending.join();
  step = 4;
  await(5);
  for (int i = 30; i < in_own_arena; i += 3) release(blocks[i]);
  for (int i = in_own_arena; i < count; i += 3) {
    dallocx(blocks[i].start, MALLOCX_TCACHE(cache));
    blocks[i].is_freed = true;
  }

  static char buffer[BUFSIZ];
  setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
  for (int i = 0; i < count; i++) {
    const Block& block = blocks[i];
    print(block.is_freed ? "freed" : "live", block.start);
    if (block.size > 4096) print(block.is_freed ? "in-freed" : "in-live", block.start + block.size / 2);
  }
  if (getenv("DAMAGE")) damage_cache();
  if (getenv("BAD_FREE")) fflush(stdout), free(opaque((char*)4096));
  finish(argc);
}
