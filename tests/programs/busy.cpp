// Starts threads without end, and counts real-time signals. It answers each line on its standard
// input with the count.
#include <atomic>
#include <csignal>
#include <thread>
#include "report.h"
struct Worker { virtual ~Worker() {} };
std::atomic<long> received;
int main() {
  std::signal(SIGRTMIN, [](int) { received++; });
  std::thread([] { for (;;) std::thread([] { delete opaque(new Worker); }).join(); }).detach();
  print("worker", new Worker);
  std::puts("ready");
  for (char line[8]; std::fflush(stdout), std::fgets(line, sizeof line, stdin);) std::printf("%ld\n", received.load());
}
