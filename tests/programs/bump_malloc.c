// A malloc whose state nothing can read. It never uses a block twice.
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>

enum { kAlignment = 16 };
enum { kPoolSize = 1 << 20 };
static char* pool;
static size_t used;

void* malloc(size_t size) {
  if (!pool) pool = mmap(NULL, kPoolSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  size_t whole = (size + 2 * kAlignment - 1) / kAlignment * kAlignment;
  size_t offset = __atomic_fetch_add(&used, whole, __ATOMIC_RELAXED);
  if (size > kPoolSize || offset + whole > kPoolSize) return NULL;
  *(size_t*)(pool + offset) = size;
  return pool + offset + kAlignment;
}
void free(void* block) {}
void* calloc(size_t count, size_t size) { return malloc(count * size); }
void* realloc(void* block, size_t size) {
  void* moved = malloc(size);
  if (!block || !moved) return moved;
  size_t old_size = *(size_t*)((char*)block - kAlignment);
  return memcpy(moved, block, old_size < size ? old_size : size);
}
