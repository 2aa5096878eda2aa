// Calls and writes to stop at. Each step first sets `step`, which tells where a stop came from.
#include <new>
#include "report.h"
#define APART __attribute__((noinline))

extern "C" { volatile int step; }
volatile long sink;

struct Big { long words[5]; };
struct Reader {
  long position = 1;
  virtual long read(long count) { return position + count; }
  virtual ~Reader() { opaque(this); }
};
struct Writer {
  long written = 2;
  virtual long write(long count) = 0;
  virtual Big status(long seed) = 0;
  virtual bool equals(Writer* other) = 0;
  virtual Writer* self() = 0;
  virtual ~Writer() { opaque(this); }
};
struct Pipe : Reader, Writer {
  long write(long count) override { return written += count; }
  Big status(long seed) override { return Big{{seed, written, position, seed, 7}}; }
  bool equals(Writer* other) override { return other->written == written; }
  Pipe* self() override { sink = 5; return this; }
};
struct File : Writer {
  long write(long count) override { return written -= count; }
  Big status(long seed) override { return Big{{seed}}; }
  bool equals(Writer* other) override { return other == this; }
  File* self() override { sink = 6; return this; }
};
struct Unrelated { virtual long write(long count) { return count * 3; } };
template <int N> struct Part { virtual long part() { return N; } };
struct Wide : Part<1>, Part<2>, Part<3>, Part<4>, Part<5>, Part<6> {};

struct Shared { long uses = 0; virtual Shared& take(Shared& from) = 0; };
struct Left : virtual Shared {};
struct Joined : Reader, Left {
  Joined& take(Shared& from) override { uses += from.uses + position; return *this; }
};

// Exported, so that a stripped program has them too.
Writer *mine, *other, *file, *gone;
Shared *joined, *twin;
Wide* wide;
Unrelated* unrelated;

extern "C" APART void ready() { sink = 0; }
APART void scribble(void* place) { *(volatile long*)place = 0x41414141; }
// The optimiser must not guess the class, and inline the call.
template <class Method> APART Method hidden(Method method) { return *opaque(&method); }
#define CALL(object, method) (opaque(object)->*hidden(&method))

int main() {
  Pipe* pipe = opaque(new Pipe);
  mine = pipe;
  other = new Pipe;
  file = new File;
  joined = new Joined;
  twin = new Joined;
  wide = new Wide;
  unrelated = new Unrelated;
  gone = opaque(new File);
  delete gone;
  ready();
  step = 1; CALL(other, Writer::write)(10);
  step = 2; CALL(mine, Writer::write)(42);
  step = 3; CALL(pipe, Pipe::write)(43);
  step = 4; CALL(file, Writer::write)(11);
  step = 5; CALL(unrelated, Unrelated::write)(12);
  step = 6; CALL(other, Writer::status)(13);
  step = 7; CALL(mine, Writer::status)(44);
  step = 8; CALL(other, Writer::equals)(mine);
  step = 9; CALL(mine, Writer::equals)(other);
  step = 10; CALL(mine, Writer::self)();
  step = 11; CALL(pipe, Reader::read)(45);
  step = 12; delete opaque(file);
  step = 13; scribble(other);
  step = 14; new (opaque(dynamic_cast<void*>(mine))) File; opaque(mine);
  step = 15; CALL(twin, Shared::take)(*joined);
  step = 16; CALL(joined, Shared::take)(*twin);
  step = 99; ready();
}
