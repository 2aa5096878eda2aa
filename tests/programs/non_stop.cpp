// One thread keeps running while the main one stops, and then crashes.
#include <thread>
#include <unistd.h>
struct Job { virtual void run() {} };
Job* job = new Job;
void stop() {}
int main() {
  std::thread([] { for (;;) pause(); }).detach();
  stop();
  job = nullptr;
  job->run();
}
