// `malloc_states MODE [wait]` puts malloc into some state, and prints "live ADDRESS" or "freed
// ADDRESS" for each object. It needs nothing but libc, so that it links with any version of that.
#include <malloc.h>
#include <pthread.h>
#include <sys/wait.h>
#include <atomic>
#include <cstring>
#include <initializer_list>
#include <new>
#include "report.h"

// Its vptr is past the links that free() writes.
struct Widget { virtual int id() { return 1; } };
const size_t kWidgetOffset = 32;

char output[1 << 16];
void say(const char* state, char* block) { print(state, block + kWidgetOffset); }
char* make(size_t size) {
  char* block = opaque((char*)malloc(size));
  opaque(new (block + kWidgetOffset) Widget);
  return block;
}

// Nothing is freed until all has been allocated, so that no freed block is handed out again.
thread_local char* doomed[100];
thread_local int doomed_count;

// Enough to fill a class of the tcache, so that the rest go to a fast bin or a bin.
void doom_every_other(size_t size, int count = 40) {
  for (int i = 0; i < count; i++) {
    char* block = make(size);
    say(i % 2 ? "live" : "freed", block);
    if (i % 2 == 0) doomed[doomed_count++] = block;
  }
}
void free_doomed() {
  for (int i = 0; i < doomed_count; i++) free(doomed[i]);
}

std::atomic<int> started, may_free, yet_to_free;
void* wait_forever(void*) {
  started = 1;
  for (;;) pause();
}
void start(void* (*function)(void*), const pthread_attr_t* attributes = nullptr) {
  pthread_t thread;
  started = 0;
  pthread_create(&thread, attributes, function, nullptr);
  while (!started) usleep(1000);
}
void* free_when_told(void*) {
  free(opaque(malloc(1)));  // From glibc 2.43 this makes the tcache.
  doom_every_other(56);
  doom_every_other(400);
  yet_to_free++;
  started = 1;
  while (!may_free) usleep(1000);
  free_doomed();
  yet_to_free--;
  return wait_forever(nullptr);
}
void let_threads_free() {
  may_free = 1;
  while (yet_to_free) usleep(1000);
}
void* only_allocate(void*) {
  say("live", make(56));
  return wait_forever(nullptr);
}
// Leaves its arena with no cache at the start, for the next thread to inherit.
void* use_and_end(void*) {
  opaque(malloc(2000));
  free(opaque(malloc(100)));
  return opaque(malloc(5000));
}

// A table of pointers that is laid out as the tcache of glibc 2.30 to 2.41.
struct Lookalike { unsigned short counts[64]; void* entries[64]; };
thread_local Lookalike* lookalike;
void make_lookalike() {
  lookalike = (Lookalike*)calloc(1, sizeof(Lookalike));
  char* block = make(56);
  memset(block, 0, kWidgetOffset);
  lookalike->counts[2] = 1;
  opaque(lookalike)->entries[2] = block;
  say("live", block);
}

void threads() {
  // Stacks without guards share a mapping. lldb also leaves a mapping with a guard out of its dump.
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 256 << 10);
  pthread_attr_setguardsize(&attributes, 0);

  pthread_t first;
  pthread_create(&first, &attributes, use_and_end, nullptr);
  pthread_join(first, nullptr);
  for (auto function : {free_when_told, free_when_told, only_allocate, wait_forever})
    start(function, &attributes);

  // From glibc 2.43 this thread has no cache yet, and gets a remainder that is a little too large.
  void* buffer = opaque(malloc(4096));
  void* small = opaque(malloc(1));
  free(buffer);
  opaque(malloc(3320));
  free(small);

  make_lookalike();
  say("live", make(300000));
  for (size_t size : {70000, 3000}) doom_every_other(size, 4);
  for (size_t size : {970, 200, 56}) doom_every_other(size);
  let_threads_free();
  free_doomed();
}

// The child has only the thread that forked, and the other one's cache is left behind.
void forked() {
  start(free_when_told);
  let_threads_free();
  fflush(stdout);
  if (fork() == 0) return;
  wait(nullptr);
  _exit(0);
}

// Frees many blocks in an order that hops all over the heap.
void long_lists() {
  const int count = 10000, stride = 7919;
  static char* blocks[count];
  for (auto& block : blocks) block = make(56), opaque(malloc(56));
  say("live", make(500));
  for (long i = 0; i < count; i++) free(blocks[i * stride % count]);
  for (int i = 0; i < count; i += count / 4) say("freed", blocks[i]);
}

// The middle of one bin is further from both of its ends than a live process is made to wait for.
void vast_bin() {
  const int count = 600000;
  static void* blocks[count];
  mallopt(M_MXFAST, 0);
  for (int i = 0; i < count; i++) {
    // All have one size, since glibc 2.41 puts small chunks straight into the bin of theirs.
    blocks[i] = i == count / 2 ? make(56) : malloc(56);
    opaque(malloc(8));
    if (i == count - 100) say("live", make(56));
  }
  for (void* block : blocks) free(block);
  say("freed", (char*)blocks[count / 2]);
}

int main(int argc, char** argv) {
  setvbuf(stdout, output, _IOFBF, sizeof output);
  if (!strcmp(argv[1], "threads")) threads();
  if (!strcmp(argv[1], "forked")) forked();
  if (!strcmp(argv[1], "long")) long_lists();
  if (!strcmp(argv[1], "vast")) vast_bin();
  finish(argc - 1);
}
