// Classes whose tables whole-program optimisation tears apart. Left and Right have groups of their
// own, and construction groups in Join and in Last.
#include "report.h"
#define KEPT [[gnu::noinline]]

struct Node { virtual int visit() { return 1; } KEPT virtual ~Node() { opaque(this); } long n; };
struct Side { virtual int unused() { return 2; } virtual int idle() { return 3; }
              virtual int spare() { return 4; } virtual int side() { return rand(); } long s; };
struct Data { long d[2]; };
struct Left : virtual Node, virtual Data {
  KEPT Left() { opaque(this); }
  int visit() override { return 4; }
  long l;
};
struct Right : Side, virtual Node { KEPT Right() { opaque(this); } long r; };
struct Join : Left, Right { KEPT Join() { opaque(this); } int side() override { return 7; } long j; };
struct Last : Join { long k; };
struct Uncalled { virtual void never() {} };

template <class Class> Class* make(const char* name) {
  Class* object = new Class;
  std::printf("object %s %p %p\n", name, (void*)object, (void*)static_cast<Node*>(object));
  return opaque(object);
}

void* kept[6];
int main() {
  Left* left = make<Left>("Left");
  Right* right = make<Right>("Right");
  Join* join = make<Join>("Join");
  Last* last = make<Last>("Last");
  Node* nodes[] = {left, right, join, last};
  for (int index = 0; index < 4; index++) {
    kept[index] = opaque(nodes[index]);
    srand(opaque(nodes[index])->visit());
  }
  srand(print<Side>("side", last)->side());
  kept[4] = print("uncalled", new Uncalled);
  opaque(kept);
  finish();
}
