// Puts objects on stacks of every kind, prints "label address", and dies in the way that the first
// argument names. Every Local is on a stack. A label that starts with "dead" is of a leftover.
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <atomic>
#include <cstring>
#include <string>
#include <thread>
#include "report.h"

struct Local { virtual int down(int depth); long padding[20] = {}; };
struct PerThread { virtual int id() { return 1; } };
thread_local PerThread per_thread;

// Far enough down that later calls leave the object as it is.
constexpr size_t deep = 100000;
[[gnu::noinline]] void leave_local(const char* label) { Local local; print(label, &local); }
// Nothing is called after it, so its object survives right below the caller's frame.
void* volatile just_left;
[[gnu::noinline]] void leave_nearest_local() { PerThread local; just_left = opaque(&local); }
[[gnu::noinline]] void leave_deep_local(const char* label) {
  char frame[deep];
  opaque(frame);
  leave_local(label);
  opaque(frame);
}

int Local::down(int depth) { Local next; return opaque(&next)->down(depth + 1) + 1; }
[[noreturn]] void overflow() {
  Local outer;
  print("outer", &outer);
  std::fflush(stdout);
  std::exit(opaque(&outer)->down(0));
}

void abort_on_own_stack(char* stack, size_t size) {
  stack_t alternate{};
  alternate.ss_sp = stack;
  alternate.ss_size = size;
  struct sigaction action{};
  action.sa_handler = [](int) { Local local; print("in_handler", &local); finish(); };
  action.sa_flags = SA_ONSTACK;
  sigaltstack(&alternate, nullptr);
  sigaction(SIGSEGV, &action, nullptr);
}
[[gnu::noinline]] void fault() {
  Local local;
  print("interrupted", &local);
  leave_deep_local("dead_below_interrupted");
  raise(SIGSEGV);
  opaque(&local);
}

ucontext_t scheduler, fibres[2];
constexpr size_t fibre_size = 65536;
void suspend_fibre() { Local local; print("suspended_fibre", &local); swapcontext(&fibres[1], &scheduler); }
void die_on_fibre() { Local local; print("running_fibre", &local); finish(); }
void switch_to(ucontext_t& fibre, char* stack, void (*function)()) {
  getcontext(&fibre);
  fibre.uc_stack.ss_sp = stack;
  fibre.uc_stack.ss_size = fibre_size;
  makecontext(&fibre, function, 0);
  swapcontext(&scheduler, &fibre);
}
// The suspended fibre's stack is below the running one's, and so is this function's frame.
[[gnu::noinline]] void run_fibres(char* stacks) {
  Local local;
  print("scheduler", &local);
  switch_to(fibres[1], stacks, suspend_fibre);
  switch_to(fibres[0], stacks + fibre_size, die_on_fibre);
  opaque(&local);
}
void run_fibres_in_frame() { char stacks[2 * fibre_size]; run_fibres(opaque(stacks)); }

std::atomic<int> waiting;
void* wait_in_thread(void*) {
  Local local;
  print("waiting", &local);
  print("thread_local", &per_thread);
  leave_deep_local("dead_in_thread");
  ++waiting;
  for (;;) pause();
}
void* end_thread(void*) {
  print("dead_thread_local", &per_thread);
  leave_deep_local("dead_of_ended");
  return nullptr;
}
pthread_t start(void* (*function)(void*), size_t size, size_t guard, void* own_stack = nullptr) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, size);
  pthread_attr_setguardsize(&attributes, guard);
  if (own_stack) pthread_attr_setstack(&attributes, own_stack, size);
  pthread_t thread;
  if (pthread_create(&thread, &attributes, function, nullptr)) std::exit(1);
  return thread;
}
// Stacks with no guard share one mapping. One is of an odd size, and some are the program's own.
void make_threads() {
  constexpr size_t size = 1 << 20;
  int started = 0;
  auto add = [&](size_t size, size_t guard, void* own_stack) {
    start(wait_in_thread, size, guard, own_stack);
    for (++started; waiting < started;) usleep(100);
  };
  add(size, 0, nullptr);
  add(size + 12288, 0, nullptr);
  add(size, 1 << 17, nullptr);
  add(size, 0, mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  static char global_stack[size];
  add(size, 0, global_stack);
  add(size, 0, std::malloc(size));
  mallopt(M_MMAP_MAX, 0);
  add(size, 0, std::malloc(size));
  pthread_join(start(end_thread, size, 0), nullptr);
}

int main(int argc, char** argv) {
  std::string mode = argv[1];
  static char global_stacks[2 * fibre_size];
  char stack_in_frame[fibre_size];
  Local local;
  print("in_main", &local);

  if (mode == "threads") make_threads(), leave_deep_local("dead_in_main"), finish(argc - 1);
  if (mode == "overflow") overflow();
  if (mode == "thread-overflow") std::thread(overflow).join();
  if (mode == "handler-overflow") abort_on_own_stack(global_stacks, fibre_size), overflow();
  if (mode == "handler") abort_on_own_stack(global_stacks, fibre_size), fault();
  if (mode == "handler-in-frame") abort_on_own_stack(stack_in_frame, fibre_size), fault();
  if (mode == "fibres-global") run_fibres(global_stacks);
  if (mode == "fibres-heap") run_fibres(new char[2 * fibre_size]);
  if (mode == "fibres-in-frame") run_fibres_in_frame();
  if (mode == "fibres-in-thread") std::thread(run_fibres_in_frame).join();
  if (mode == "just-returned") {
    leave_nearest_local();
    print("dead_just_below", just_left);
    std::fflush(stdout);
    leave_nearest_local();
    __builtin_trap();
  }
}
