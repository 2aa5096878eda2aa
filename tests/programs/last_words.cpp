// Dies in the way that its argument names.
#include <csignal>
#include <cstdio>
#include <cstring>
#include <string>
#include <thread>
#include <unistd.h>

struct Task {
  virtual void run() {}
  char name[8];
};
Task tasks[2];
Task* volatile task;

int main(int, char** arguments) {
  std::string mode = arguments[1];
  if (mode == "trap") __builtin_trap();
  if (mode == "raise") raise(SIGSEGV);
  if (mode == "thread") std::thread([] { for (;;) pause(); }).detach();
  if (mode == "overrun") {
    printf("name %p\nvictim %p\n", tasks[0].name, &tasks[1]);
    fflush(stdout);
    char* volatile name = tasks[0].name;
    strcpy(name, "a name far too long");
    task = &tasks[1];
  }
  if (mode == "wild") task = (Task*)0x1238;
  task->run();
}
