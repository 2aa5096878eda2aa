// Prints "label address verdict" for objects that are dead though their vptrs are intact, and for
// live ones that look just like them. A label ends in "+g" if only debug info can tell.
#include <sys/mman.h>
#include <cstring>
#include <memory>
#include <optional>
#include <thread>
#include <variant>
#include "report.h"

void expect(const char* label, const void* object, const char* verdict) {
  std::printf("%s 0x%lx %s\n", label, (unsigned long)opaque(object), verdict);
}

// Without a destructor, its vptr outlives it at any optimisation.
struct Job { virtual int run() { return 1; } long id = 1; };
struct Other { virtual int stop() { return 2; } long id = 2; };
struct Both : Job, Other {};
template <int Alignment> struct alignas(Alignment) Aligned : Job {};
struct Window { long size[600] = {}; Job on_close; };

template <class T> std::shared_ptr<T>& weakly_held(std::shared_ptr<T>&& shared) {
  opaque(new std::weak_ptr<T>(shared));
  return *opaque(new std::shared_ptr<T>(std::move(shared)));
}

// Hands out neighbouring pieces of one malloc block.
char* pool_next = (char*)std::aligned_alloc(64, 1024);
template <class T> struct Pool {
  using value_type = T;
  Pool() = default;
  template <class U> Pool(const Pool<U>&) {}
  T* allocate(size_t count) { return (T*)((pool_next += count * sizeof(T)) - count * sizeof(T)); }
  void deallocate(T*, size_t) {}
  template <class U> bool operator==(const Pool<U>&) const { return true; }
};

template <class T> void expire(const char* label) {
  auto& shared = weakly_held(std::make_shared<T>());
  expect(label, shared.get(), "freed");
  shared.reset();
  expect("owned", weakly_held(std::make_shared<T>()).get(), "valid");
}

void shared_blocks() {
  expire<Job>("expired");
  expire<Aligned<64>>("expired-64");
  expire<Aligned<8192>>("expired-8192");

  auto& both = weakly_held(std::make_shared<Both>());
  expect("base-of-expired", static_cast<Other*>(both.get()), "freed");
  both.reset();
  auto& window = weakly_held(std::make_shared<Window>());
  expect("member-of-expired", &window->on_close, "freed");
  window.reset();

  auto& unbounded = weakly_held(std::make_shared<Job[]>(900));
  expect("first-of-expired-array", &unbounded[0], "freed");
  expect("last-of-expired-array", &unbounded[899], "freed");
  unbounded.reset();
  auto& bounded = weakly_held(std::make_shared<Job[3]>());
  expect("element-of-expired-array", &bounded[2], "freed");
  bounded.reset();
  expect("element-of-owned-array", &weakly_held(std::make_shared<Job[]>(3))[2], "valid");

  auto& pooled = weakly_held(std::allocate_shared<Job>(Pool<Job>()));
  expect("expired-in-pool", pooled.get(), "freed");
  expect("neighbour-in-pool", new (Pool<Job>().allocate(1)) Job, "valid");
  pooled.reset();

#ifdef __GLIBCXX__
  auto locked = std::__make_shared<Job, __gnu_cxx::_S_mutex>();
  opaque(new std::__weak_ptr<Job, __gnu_cxx::_S_mutex>(locked));
  expect("expired-with-mutex", locked.get(), "freed");
#endif
}

struct Slots {
  virtual void use() {}
  std::optional<Job> emptied, full;
  std::variant<std::monostate, int, Job> changed, kept;
} global_slots;
std::optional<Job> optionals[3];

void fill(Slots& slots) {
  expect("emptied-optional+g", &slots.emptied.emplace(), "freed");
  expect("full-optional", &slots.full.emplace(), "valid");
  expect("changed-variant+g", &slots.changed.emplace<Job>(), "freed");
  expect("kept-variant", &slots.kept.emplace<Job>(), "valid");

  // Compilers may clear the payload too, but need not.
  auto* dropped = opaque(&std::get<Job>(slots.changed));
  slots.emptied.reset();
  slots.changed.emplace<std::monostate>();
  new (opaque(dropped)) Job;
}

struct Log { virtual ~Log(); long lines = 1; };
[[gnu::noinline]] Log::~Log() { opaque(this); }
struct FileLog : Log {};
struct Logs { long count; Log plain; FileLog files[2]; } logs;

void declarations() {
  fill(global_slots);
  fill(*opaque(new Slots));
  expect("emptied-element+g", &optionals[2].emplace(), "freed");
  optionals[2].reset();

  expect("plain-member", &logs.plain, "valid");
  expect("derived-element", &logs.files[0], "valid");
  expect("destroyed-element+g", &logs.files[1], "in_transition");
  opaque(&logs.files[1])->~FileLog();
}

struct Large : Job { char more[160]; };
struct Owner { long id[4]; Job job; };
struct Successor { virtual void use() {} long first, second, third, unset, last; Successor() {} };

void blocks() {
  void* copy = opaque(std::malloc(sizeof(Job)));
  std::memcpy(copy, (void*)opaque(new Large), sizeof(Job));
  expect("larger-than-its-block+g", copy, "type_mismatch");

  Owner* owner = opaque(new Owner);
  expect("in-reused-block+g", &owner->job, "freed");
  opaque(new (opaque(owner)) Successor);

  void* pages = mmap(nullptr, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  expect("placed-in-pages", new (pages) Large, "valid");
  expect("protected", new ((char*)pages + 4096) Job, "unmapped");
  mprotect((char*)pages + 4096, 4096, PROT_NONE);
}

void* escaped;
[[gnu::noinline]] void leak_local() { Job local; escaped = opaque(&local); }
[[gnu::noinline]] void call_deeply() { char frame[32768]; opaque(frame); leak_local(); opaque(frame); }
thread_local Job per_thread;

int main() {
  shared_blocks();
  declarations();
  blocks();

  Job local;
  expect("local", &local, "valid");
  expect("thread-local", &per_thread, "valid");
  std::thread([] { expect("ended-thread-local", &per_thread, "freed"); }).join();
  call_deeply();
  expect("returned-local", escaped, "freed");
  finish();
}
