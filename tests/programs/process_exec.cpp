// Replaces itself without end, from a thread that is not the main one.
#include <thread>
#include "report.h"
int main(int argc, char** argv) {
  if (argc == 1) std::puts("ready"), std::fflush(stdout);
  for (int i = 0; i < 3; i++) std::thread([] { for (;;) pause(); }).detach();
  std::thread([=] { usleep(300); execl(argv[0], argv[0], "again", nullptr); }).join();
}
