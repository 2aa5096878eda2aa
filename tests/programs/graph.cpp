// `graph SEED COUNT` links COUNT objects at random, frees a fifth of them, keeps some of the rest
// reachable, and aborts. It prints "live N", "lost N", and some addresses that are "held" or "freed".
#include <malloc.h>
#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <thread>
#include <vector>

// Leftovers of a block's earlier owner would keep things alive, and spoil the count.
bool has_started;  // tcmalloc cannot tell a block's size before that
void* operator new(size_t size) {
  void* block = std::malloc(size);
  asm volatile("" : "+r"(block));
  return std::memset(block, 0, has_started ? malloc_usable_size(block) : size);
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t) noexcept { std::free(block); }

struct Tagged {
  virtual ~Tagged() {}
  long tags[2] = {3, 5};
};
// A second base, so that every link points into the middle of a block.
struct Vertex {
  virtual ~Vertex() {}
  std::vector<Vertex*> links;
};
template <size_t Size>
struct Item : Tagged, Vertex {
  char data[Size] = {7};
};

enum class Fate : char { lost, held, freed };
struct Plan {
  Vertex* vertex;
  unsigned links[2];
  unsigned char link_count;
  Fate fate;
};

constexpr size_t SAMPLES = 40;
constexpr size_t ROOT_SPACING = 100;
std::vector<Vertex*> anchors;

Vertex* make(unsigned in_a_million) {
  if (in_a_million < 600'000) return new Item<8>;
  if (in_a_million < 930'000) return new Item<40>;
  if (in_a_million < 999'000) return new Item<200>;
  if (in_a_million < 999'980) return new Item<3000>;
  return new Item<300'000>;
}

void link(Plan* plans, size_t count, std::mt19937& random) {
  for (size_t index = 0; index < count; index++) {
    Plan& plan = plans[index];
    for (size_t wish : {random() % count, (index + random() % 50) % count}) {
      if (random() % 4 != 0 && plans[wish].fate != Fate::freed) plan.links[plan.link_count++] = wish;
    }
    plan.vertex->links.reserve(plan.link_count);
    for (int link = 0; link < plan.link_count; link++) {
      plan.vertex->links.push_back(plans[plan.links[link]].vertex);
    }
  }
}

void anchor(Plan* plans, size_t count) {
  std::vector<unsigned> pending;
  for (size_t index = 0; index < count; index += ROOT_SPACING) {
    if (plans[index].fate == Fate::freed) continue;
    anchors.push_back(plans[index].vertex);
    pending.push_back(index);
  }
  while (!pending.empty()) {
    Plan& plan = plans[pending.back()];
    pending.pop_back();
    if (plan.fate != Fate::lost) continue;
    plan.fate = Fate::held;
    pending.insert(pending.end(), plan.links, plan.links + plan.link_count);
  }
}

void tell_and_free(const Plan* plans, size_t count) {
  size_t live = 0, lost = 0;
  for (size_t index = 0; index < count; index++) {
    const Plan& plan = plans[index];
    live += plan.fate != Fate::freed;
    lost += plan.fate == Fate::lost;
    if (index % (count / SAMPLES + 1) == 0 && plan.fate != Fate::lost) {
      std::printf("%s %p\n", plan.fate == Fate::held ? "held" : "freed", (void*)plan.vertex);
    }
  }
  std::printf("live %zu\nlost %zu\n", live, lost);
  std::fflush(stdout);
  for (size_t index = 0; index < count; index++) {
    if (plans[index].fate == Fate::freed) delete plans[index].vertex;
  }
}

void run(unsigned seed, size_t count) {
  // The plans point at everything, so they are kept out of the heap and are gone from the dump.
  size_t bytes = count * sizeof(Plan);
  auto* plans = (Plan*)mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::mt19937 random(seed);
  for (size_t index = 0; index < count; index++) {
    plans[index].vertex = make(random() % 1'000'000);
    plans[index].fate = random() % 5 == 0 ? Fate::freed : Fate::lost;
  }
  link(plans, count, random);
  anchor(plans, count);
  tell_and_free(plans, count);
  munmap(plans, bytes);
}

int main(int, char** argv) {
  has_started = true;
  // The stack of a thread that has ended holds nothing.
  std::thread(run, std::atoi(argv[1]), std::atol(argv[2])).join();
  std::abort();
}
