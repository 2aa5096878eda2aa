// A call through C's table of functions, with the very instructions of a virtual call.
#include <stdlib.h>

struct thing;
struct operations {
  int (*open)(struct thing*);
  int (*run)(struct thing*);
};
struct thing {
  struct operations* operations;
};

__attribute__((noinline)) int drive(struct thing* thing) { return thing->operations->run(thing) + 1; }

int main(void) {
  struct thing* volatile thing = calloc(1, sizeof *thing);
  return drive(thing);
}
