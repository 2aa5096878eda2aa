// `churn SEED` allocates and frees at random in several threads, which stay alive with their
// caches. It prints "live ADDRESS" and "freed ADDRESS" for objects, and "count CLASS N".
#include <algorithm>
#include <atomic>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <thread>
#include <vector>
#include "report.h"

enum { kinds = 9, threads = 4, steps = 1500 };
std::atomic<long> alive[kinds];
struct Base { virtual ~Base() {} virtual size_t size() const = 0; long key = 1; };
struct Side { virtual ~Side() {} long side = 2; };
template <int Kind, int Words, class... More> struct Thing : Base, More... {
  Thing() { alive[Kind]++; }
  Thing(const Thing&) = delete;
  ~Thing() { alive[Kind]--; }
  size_t size() const override { return sizeof *this; }
  long words[Words] = {};
};
struct Record { long numbers[2]; Thing<8, 2> member; };

struct Span { char* start; size_t size; };
std::mutex lock;
Base* pool[threads * steps];
Span freed[threads * steps];
size_t pooled, released;
std::atomic<int> started, done;
std::list<Thing<5, 1>> list;
std::map<int, Thing<6, 3>> map;
std::vector<std::shared_ptr<Base>> shared;

Base* make(unsigned choice) {
  switch (choice % 5) {
    case 0: return new Thing<0, 1>;
    case 1: return new Thing<1, 9, Side>;
    case 2: return new Thing<2, 40>;
    case 3: return new Thing<3, 200, Side>;
    default: return new Thing<4, 4>;
  }
}

void work(unsigned seed) {
  std::mt19937 random(seed);
  // Starting a thread allocates too, which must be over before anything is freed.
  delete opaque(new char);
  for (started++; started <= threads;) usleep(100);
  for (int step = 0; step < steps; step++) {
    std::lock_guard<std::mutex> guard(lock);
    // Frees come to outweigh allocations, so that all kinds of bin fill up.
    if (pooled == 0 || random() % steps > step * 0.8) {
      pool[pooled++] = make(random());
    } else {
      std::swap(pool[random() % pooled], pool[pooled - 1]);
      Base* victim = pool[--pooled];
      freed[released++] = {(char*)victim, victim->size()};
      delete victim;
    }
  }
  done++;
  for (;;) pause();
}

int main(int argc, char** argv) {
  unsigned seed = std::atoi(argv[1]);
  std::puts("started");  // allocates the buffer of stdout now
  std::mt19937 random(seed);
  shared.reserve(300);
  for (int i = 0; i < 300; i++) {
    list.emplace_back();
    map[random() % 200];
    shared.push_back(std::make_shared<Thing<7, 5>>());
  }
  // Members that look like malloc's own headers must not hide the object after them.
  auto* records = opaque(new Record[3000]);
  for (long i = 0; i < 3000; i++) records[i].numbers[0] = 64, records[i].numbers[1] = i * 7;
  for (unsigned thread = 0; thread < threads; thread++) std::thread(work, seed * 10 + thread).detach();
  started++;
  while (done < threads) usleep(1000);
  for (int i = 0; i < 100; i++) list.pop_front(), map.erase(random() % 200), shared[random() % 300].reset();

  for (size_t i = 0; i < pooled; i++) print("live", pool[i]);
  for (size_t i = 0; i < released; i++) {
    // A block has a header before it, and may have spare room after.
    auto reuses = [&](Base* live) {
      return freed[i].start >= (char*)live - 16 && freed[i].start < (char*)live + live->size() + 32;
    };
    if (std::none_of(pool, pool + pooled, reuses)) print("freed", freed[i].start);
  }
  for (int kind = 0; kind < kinds; kind++) std::printf("count Thing<%d, %ld\n", kind, alive[kind].load());
  finish(argc - 1);
}
