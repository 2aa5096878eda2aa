// Linked into a program, this shows how long that is kept from running. It answers each line on
// standard input with the longest gap, in seconds, that its thread has seen since the last.
#include <atomic>
#include <chrono>
#include <thread>
#include "report.h"
namespace {
using Clock = std::chrono::steady_clock;
std::atomic<double> longest;

void watch() {
  for (auto last = Clock::now();;) {
    usleep(50);
    auto now = Clock::now();
    double gap = std::chrono::duration<double>(now - last).count();
    if (gap > longest) longest = gap;
    last = now;
  }
}

void answer() {
  for (char byte; read(STDIN_FILENO, &byte, 1) == 1;) dprintf(STDOUT_FILENO, "%f\n", longest.exchange(0));
}

[[gnu::constructor]] void start() {
  std::thread(watch).detach();
  std::thread(answer).detach();
}
}
