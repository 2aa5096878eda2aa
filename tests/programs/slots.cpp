// Classes whose slots are easy to misname. Each comment says what the tests rely on.
#include "report.h"

// Only Root declares get(). Left inherits it, and Again declares it a second time.
struct Root { virtual int get() = 0; virtual int size() const = 0; virtual ~Root(); };
struct Left : Root { virtual int left(); };
struct Again : Root { int get() override = 0; virtual int again(); };
struct Leaf : Left { int get() override; int size() const override; virtual int leaf(); };
Root::~Root() {}
int Left::left() { return 11; }
int Again::again() { return 12; }
int Leaf::get() { return 13; }
int Leaf::size() const { return 14; }
int Leaf::leaf() { return 15; }

// Tag is empty, and so has no vtable to show that it lacks the slots of Reader and Writer.
struct Tag {};
struct Reader : Tag { virtual int read() = 0; virtual int close(); };
struct Writer : Tag { virtual int write(); };
struct File : Reader { int read() override; };
int Reader::close() { return 21; }
int Writer::write() { return 22; }
int File::read() { return 23; }

// These have the same code: Cat's ears() and eyes(), both legs(), and Dog's secret() and eyes().
struct Animal { virtual int ears(); virtual int eyes(); virtual int legs(); };
struct Cat : Animal { int ears() override; int eyes() override; int legs() override; };
struct Dog : Animal { int secret(); int eyes() override; };
int Animal::ears() { return 31; }
int Animal::eyes() { return 32; }
int Animal::legs() { return 4; }
int Cat::ears() { return 2; }
int Cat::eyes() { return 2; }
int Cat::legs() { return 4; }
int Dog::secret() { return 33; }
int Dog::eyes() { return 33; }

// Empty::next() returns null, so its covariant thunk has the same code.
struct First { virtual void first() {} };
struct Node { virtual void node() {} };
struct Tree : First, Node {};
struct Source { virtual Node* next(); };
struct Empty : Source { Tree* next() override; };
Node* Source::next() { return new Node; }
Tree* Empty::next() { return nullptr; }

// g++ records no mangled names for these, and spells their arguments in its own way.
namespace {
template <class, char> struct Spelt { virtual void run() { print("ran", this); } };
}
struct Runner : Spelt<unsigned long, 'x'> { long count; };

int main() {
  print("leaf", new Leaf);
  print("file", new File);
  print("writer", new Writer);
  print("animal", new Animal);
  print("cat", new Cat);
  print("dog", new Dog);
  print("empty", new Empty);
  print("runner", new Runner);
  finish();
}
