// A virtual call on null, under a signal handler that aborts. `crash` finds the call only by
// unwinding through `abort`, the handler and the kernel's signal frame.
#include <csignal>
#include <cstdlib>
#include <cstring>

struct Task {
  virtual void first() {}
  virtual int run() { return 1; }
};
Task* volatile task;
volatile int depth;

[[gnu::noinline]] void give_up() {
  if (++depth) abort();
}
void plain_handler(int) { give_up(), --depth; }
void detailed_handler(int, siginfo_t*, void*) { give_up(), --depth; }

[[gnu::noinline]] int run(Task* task) { return task->run() + 1; }

int main(int, char** arguments) {
  struct sigaction action = {};
  if (strcmp(arguments[1], "detailed") == 0) {
    action.sa_sigaction = detailed_handler;
    action.sa_flags = SA_SIGINFO;
  } else {
    action.sa_handler = plain_handler;
  }
  sigaction(SIGSEGV, &action, nullptr);
  return run(task) + 1;
}
