// Leaves objects in every place where tcmalloc keeps memory, prints which are live and which are
// freed, and aborts. With "wait" it waits instead, and with "damage" it overwrites a link first.
#include <malloc.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <thread>

struct Widget {
  virtual int id() { return 1; }
};

// Past the link, so that a freed Widget keeps its vptr and only the lists can tell.
constexpr size_t kWidgetOffset = 16;
constexpr int kMaxEntries = 40000;
constexpr int kPrinted = 600;

struct Entry {
  char* block;
  bool is_live;
};
Entry entries[kMaxEntries];
int count;
std::atomic<int> step;

void add(void* block) {
  new (static_cast<char*>(block) + kWidgetOffset) Widget;
  entries[count++] = {static_cast<char*>(block), true};
}

void release(int first, int stride) {
  for (int index = first; index < count; index += stride) {
    if (entries[index].is_live) free(entries[index].block);
    entries[index].is_live = false;
  }
}

void await(int wanted) {
  while (step < wanted) usleep(500);
}

// Leaves old entries in the page map, and deleted spans.
void churn() {
  static void* blocks[2000];
  for (int round = 0; round < 30000; round++) {
    void*& block = blocks[rand() % 2000];
    free(block);
    block = malloc(rand() % (round % 200 ? 3000 : 600000));
  }
  for (void* block : blocks) free(block);
}

void print(const Entry& entry) {
  printf("%s %p\n", entry.is_live ? "live" : "freed", entry.block + kWidgetOffset);
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  static char buffer[1 << 16];
  setvbuf(stdout, buffer, _IOFBF, sizeof buffer);

  // Both start first, so that nothing is allocated once blocks have been freed.
  std::thread ending([] { free(malloc(1)), await(1), release(1, 7); });
  std::thread staying([] { free(malloc(1)), await(2), release(2, 7), step = 3, await(4); });
  churn();

  for (size_t size = 32; size < 400000; size += size / 9) {
    for (int copy = 0; copy < 2; copy++) add(malloc(size));
  }
  for (size_t alignment = 32; alignment <= 1 << 20; alignment *= 2) add(memalign(alignment, 100));
  for (size_t size = 100; size < 3000000; size *= 4) add(realloc(malloc(8), size));
  for (int copy = 0; copy < 4; copy++) add(malloc(3 << 20));
  int varied = count;
  while (count < kMaxEntries) add(malloc(48));

  step = 1;
  ending.join();
  step = 2;
  await(3);
  release(0, 3);

  if (!strcmp(mode, "damage")) {
    // The list now leads from its first block to a live one.
    Entry &freed = entries[count - 2], &live = entries[count - 3];
    if (!freed.is_live || !live.is_live) return 1;
    void* volatile block = freed.block;
    free(block);
    *static_cast<char* volatile*>(block) = live.block;
    freed.is_live = false;
    print(freed), print(live);
  } else {
    int live_count = 0;
    for (int index = 0; index < count; index++) {
      live_count += entries[index].is_live;
      if (index < varied || index % (kMaxEntries / kPrinted + 1) == 0) print(entries[index]);
    }
    printf("count %d\n", live_count);
  }
  puts("ready");
  fflush(stdout);
  if (!strcmp(mode, "wait")) await(4);
  abort();
}
