// Objects in places that a count could get wrong. The argument chooses the place.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <thread>
#include <vector>

struct Row {
  virtual ~Row() {}
  long id = 1;
};
// With no destructor, nothing overwrites its vptr.
struct Job {
  virtual void run() {}
  long id = 1;
};
struct Local {
  virtual ~Local() {}
};
struct Table {
  virtual ~Table() {}
  Row rows[100000];
};
struct Big {
  virtual void run() {}
  char before[4000];
  Job member;
  char after[1 << 20];
};

constexpr size_t PAGE = 4096, POOL = 1 << 20, VAST = size_t{1} << 30;
constexpr int ROWS = 100;

// Volatile, so that the optimiser keeps them.
void *volatile kept, *volatile last;
alignas(PAGE) char global_pool[3 * POOL];
std::optional<Job> emptied;
thread_local Local local;

// Guards on both sides keep the kernel from joining it to a neighbour.
char *map(size_t size, int flags = MAP_PRIVATE) {
  const int plain = MAP_ANONYMOUS | MAP_NORESERVE;
  auto room = static_cast<char *>(mmap(nullptr, size + 2 * PAGE, 0, MAP_PRIVATE | plain, -1, 0));
  kept = mmap(room + PAGE, size, PROT_READ | PROT_WRITE, flags | plain | MAP_FIXED, -1, 0);
  return room + PAGE;
}

char *fill(char *pool) {
  for (int index = 0; index < ROWS; index++) last = new (pool + index * sizeof(Row)) Row;
  return pool;
}

// Deep enough that no later call overwrites it.
__attribute__((noinline)) void leave_job_on_stack() {
  alignas(Job) char frame[32 << 10];
  last = new (frame) Job;
  asm volatile("" ::: "memory");
}

int main(int, char **arguments) {
  const std::string place = arguments[1];
  std::weak_ptr<Big> weak;
  std::vector<Job> jobs;
  last = new long;

  if (place == "excluded") madvise(fill(map(POOL)), POOL, MADV_DONTDUMP);
  if (place == "excluded_vast") madvise(fill(map(VAST) + POOL * 7) - POOL * 7, VAST, MADV_DONTDUMP);
  if (place == "excluded_shared") madvise(fill(map(POOL, MAP_SHARED)), POOL, MADV_DONTDUMP);
  if (place == "excluded_global") madvise(fill(global_pool + POOL), POOL, MADV_DONTDUMP);
  if (place == "untouched") map(VAST);
  if (place == "sparse") fill(map(VAST) + VAST / 2);
  if (place == "shared") fill(map(POOL, MAP_SHARED));
  if (place == "frozen") mprotect(fill(map(POOL)), POOL, PROT_READ);
  if (place == "forbidden") mprotect(fill(map(POOL)), POOL, PROT_NONE);
  if (place == "nested") {
    kept = new Table;
    last = new Row;
  }
  if (place == "expired") weak = std::make_shared<Big>();
  if (place == "returned") leave_job_on_stack();
  if (place == "thread_local") {
    last = &local;
    std::thread([] {
      last = &local;
      std::abort();
    }).join();
  }
  if (place == "owned") {
    static auto owned = std::make_shared<Job>();
    static auto wrapper = std::make_shared<std::optional<Job>>(std::in_place);
    wrapper->reset();
    std::printf("sound %p\n", owned.get());
  }
  if (place == "stale") {
    kept = new Job;
    jobs.resize(20);
    jobs.clear();
    emptied.emplace();
    emptied.reset();
    std::printf("sound %p\n", kept);
  }

  std::puts("ready");
  std::fflush(stdout);
  if (arguments[2]) std::getchar();
  std::abort();
}
