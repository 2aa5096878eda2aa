// Crashes whose cause is not where the program stopped. accident.h describes the output.
#include <signal.h>
#include <unistd.h>
#include <atomic>
#include <memory>
#include <new>
#include <thread>
#include <vector>
#include "accident.h"

struct Sink {
  APART virtual ~Sink() { opaque(this); }
  virtual long put() = 0;
  long lines = 0;
};

// The buffers give them a size of their own, so that no other allocation takes a freed block.
struct FileSink : Sink {
  long put() override { return 1; }
  char buffer[360] = {};
};
struct NetSink : Sink {
  long put() override { return 2; }
  char buffer[360] = {};
};

Sink* sound_sink() { return opaque<Sink>(new NetSink); }

APART void emit(Sink* sink) { result = sink->put(); }

Truth expect_put(const char* cause) {
  return expect(cause).slot(2, "Sink::put()").static_class("Sink");
}

// The wrong class

struct RollingSink : FileSink {
  virtual long roll() { return 3; }
};

APART void roll(RollingSink* sink) { result = sink->roll(); }

// The slot is past the table's end. g++ -O2 first compares it with the only roll() there is.
void bad_downcast() {
  // Debug info describes a class only if the program has its vtable.
  opaque(new RollingSink);
  Sink* sink = sound_sink();
  expect("virtual_call").object(sink, "type_mismatch").slot(3, "RollingSink::roll()")
      .static_class("RollingSink");
  roll(static_cast<RollingSink*>(sink));
}

struct Index {
  APART long lookup() { return *entries + 1; }
  long* entries = nullptr;
};

APART long search(Index* index) { return index->lookup() + 1; }

// Its slot 2 is not put(), and must not be called before there is an index.
struct Cache {
  virtual ~Cache() {}
  virtual long refresh() { return search(&index) + 1; }
  Index index;
};

struct MappedSink : FileSink {
  APART long first_byte() { return *mapping + 1; }
  char* mapping = buffer;
};

// The downcast is followed by no virtual call, only by a member that the real class lacks.
void downcast_member() {
  opaque(new MappedSink);
  void* storage = std::calloc(1, sizeof(MappedSink));
  Sink* sink = opaque<Sink>(new (opaque(storage)) FileSink);
  expect("broken_object").object(sink, "type_mismatch").static_class("MappedSink");
  result = static_cast<MappedSink*>(sink)->first_byte();
}

struct Timer {
  virtual ~Timer() {}
  virtual long fire() { return *ticks + 1; }
  long* ticks = nullptr;
};
struct TimedSink : Timer, FileSink {};

// A cast through void* skips the offset of the second base, so put() runs Timer::fire().
void skipped_offset() {
  void* context = opaque(new TimedSink);
  expect_put("virtual_call").object(context, "type_mismatch");
  emit(static_cast<Sink*>(context));
}

// Deletes a FileSink, and lets a T take its block.
template <class T> Sink* reused_by() {
  Sink* sink = freed<Sink>(new FileSink);
  void* block = opaque(::operator new(sizeof(FileSink)));
  require(block == opaque(sink), "malloc hands out the block that was freed last");
  opaque(new (block) T);
  return opaque(sink);
}

// Another class has taken the storage, and its method faults two frames further on.
void reused_deep_fault() {
  Sink* sink = reused_by<Cache>();
  expect_put("virtual_call").object(sink, "type_mismatch");
  emit(sink);
}

struct Label {
  virtual ~Label() {}
  virtual long length() { return std::strlen(text) + 1; }
  const char* text = nullptr;
};

// Another class has taken the storage, and its method faults in the C library.
void reused_library_fault() {
  Sink* sink = reused_by<Label>();
  expect_put("virtual_call").object(sink, "type_mismatch");
  emit(sink);
}

// Freed holders

struct Logger {
  APART void flush() { result = sink->put(); }
  Sink* sink = sound_sink();
  char prefix[150] = {};
};

// malloc's link has replaced the pointer, whose object is still sound.
void holder_raw() {
  Logger* logger = freed(new Logger);
  expect_put("virtual_call").holder(logger);
  logger->flush();
}

struct Owner {
  APART void flush() { result = sink->put(); }
  char prefix[152] = {};
  std::unique_ptr<Sink> sink{sound_sink()};
};

// The member lies past malloc's link. Its destructor has left it null or dangling.
void holder_unique() {
  Owner* owner = freed(new Owner);
  expect_put("virtual_call").holder(owner);
  owner->flush();
}

struct Widget {
  struct Private {
    long width = 1;
    long height = 2;
  };
  APART long height() { return d->height; }
  Private* d = new Private;
  char name[150] = {};
};

// The d-pointer is malloc's link. Neither class has a vptr.
void holder_pimpl() {
  Widget* widget = freed(new Widget);
  expect("broken_object").object(widget, "freed").static_class("Widget");
  result = widget->height();
}

struct Archive {
  APART void flush() { result = sink->put(); }
  long counts[2] = {};
  Sink* sink = sound_sink();
  char pages[4000] = {};
};

// A large block goes to the unsorted bin, where free() clears its third word: `this` is null.
void holder_unsorted() {
  // The neighbours keep the block from merging with other free memory.
  opaque(new Archive);
  Archive* archive = opaque(new Archive);
  opaque(new Archive);
  require(freed(archive)->sink == nullptr, "free() clears the size links of a large block");
  expect_put("virtual_call").holder(archive);
  archive->flush();
}

struct Service {
  APART void stop() {
    logger->flush();
    result = 1;
  }
  ~Service() { delete opaque(this)->logger; }
  char name[248] = {};
  Logger* logger = new Logger;
};

// A freed Service still leads to its freed Logger, which is where the bad pointer comes from.
void holder_two_deep() {
  Service* service = opaque(new Service);
  expect_put("virtual_call").holder(service->logger);
  freed(service)->stop();
}

APART void emit_all(Sink* const* first, Sink* const* last) {
  for (; first != last; ++first) result = (*first)->put();
}

// An iterator is kept while its vector moves, so the holder is a buffer with no class.
void holder_vector_buffer() {
  std::vector<Sink*> sinks(20, sound_sink());
  Sink** old_buffer = opaque(sinks.data());
  opaque(&sinks)->reserve(100);
  expect_put("virtual_call").holder(old_buffer);
  emit_all(opaque(old_buffer), old_buffer + sinks.size());
}

// Crash handlers

void crash_with_handler(void (*handler)(int), int flags) {
  struct sigaction action = {};
  action.sa_handler = handler;
  action.sa_flags = flags;
  sigaction(SIGSEGV, &action, nullptr);
  sigaction(SIGBUS, &action, nullptr);
  Sink* sink = freed<Sink>(new FileSink);
  expect_put("virtual_call").object(sink, "freed");
  emit(sink);
}

Sink* crash_log;

void log_crash(int) {
  emit(opaque(crash_log));
  result = 1;
}

// The handler makes a bad virtual call of its own, from the same call site.
void handler_crashes() {
  crash_log = filled(new NetSink, 0);
  crash_with_handler(log_crash, 0);
}

// The handler makes a pure call, so the program dies of SIGABRT with that message.
void handler_calls_pure() {
  crash_log = destroyed(sound_sink());
  crash_with_handler(log_crash, 0);
}

// The handler aborts.
void handler_aborts() {
  crash_with_handler([](int) { std::abort(); }, 0);
}

// The handler raises the signal again, and it is delivered before the handler returns.
void handler_raises() {
  crash_with_handler([](int number) { raise(number); }, SA_RESETHAND | SA_NODEFER);
}

// The handler crashes on a stack in the heap, far from the frames of the first fault.
void handler_on_other_stack() {
  stack_t stack = {};
  stack.ss_size = 64 * 1024;
  stack.ss_sp = std::malloc(stack.ss_size);
  require(sigaltstack(&stack, nullptr) == 0, "there is an alternate stack");
  crash_with_handler(log_crash, SA_ONSTACK);
}

APART Sink* local_sink() {
  NetSink local;
  return opaque<Sink>(&local);
}

APART void fill_stack() {
  char frame[4096];
  std::memset(opaque(frame), 'x', sizeof frame);
  opaque(frame);
}

// The handler's frames come to lie where the local was.
void handler_covers_local() {
  signal(SIGSEGV, [](int) { std::abort(); });
  signal(SIGBUS, [](int) { std::abort(); });
  Sink* sink = local_sink();
  expect_put("virtual_call").object(sink, "freed");
  fill_stack();
  emit(sink);
  result = 1;
}

// Pure calls

struct Cursor {
  APART long step() { return (*next++)->put(); }
  Sink** next;
};

// No register keeps `this`, and the cursor has moved on to a sound neighbour.
void pure_among_sound() {
  Sink* sinks[] = {sound_sink(), destroyed(sound_sink()), sound_sink()};
  expect("pure_virtual_call").object(sinks[1], "in_transition").slot(2);
  Cursor cursor{opaque(sinks)};
  for (int step = 0; step < 3; step++) result = opaque(&cursor)->step();
}

struct Pair {
  APART void emit_second() { result = second->put(); }
  Sink* first;
  Sink* second;
};

APART void emit_beside(Pair* pair, Sink* bystander) {
  pair->emit_second();
  bystander->lines++;
}

// Destroyed objects of the same class lie in the holder and in a saved register.
void pure_among_destroyed() {
  Sink* bystander = destroyed(sound_sink());
  Pair* pair = opaque(new Pair{destroyed(sound_sink()), destroyed(sound_sink())});
  expect_put("pure_virtual_call").object(pair->second, "in_transition");
  emit_beside(pair, bystander);
}

// It is abstract too, but the slot that is pure is not the one that put() has.
struct Codec {
  APART virtual ~Codec() { opaque(this); }
  virtual long version() { return 1; }
  virtual long encode() = 0;
};
struct ZipCodec : Codec {
  long encode() override { return 2; }
};

Sink* current_sink;

APART void emit_and_forget(Codec* codec) {
  Sink* sink = current_sink;
  current_sink = nullptr;
  result = sink->put();
  opaque(codec);
}

// The only pointer is cleared before the call, while a destroyed Codec stays in a register.
void pure_pointer_cleared() {
  Codec* codec = destroyed(opaque<Codec>(new ZipCodec));
  current_sink = destroyed(sound_sink());
  expect_put("pure_virtual_call").object(current_sink, "in_transition");
  emit_and_forget(codec);
}

std::atomic<bool> is_closing;

struct Worker {
  APART virtual ~Worker() {
    opaque(this);
    is_closing = true;
    for (;;) pause();
  }
  virtual long work() = 0;
};
struct Indexer : Worker {
  long work() override { return 1; }
};
struct Crawler : Worker {
  long work() override { return 2; }
};
struct IndexingCache : Cache, Indexer {};

APART void work(Worker* worker) { result = worker->work(); }

// Another thread is in the destructor of the object's second base.
void pure_second_base_race() {
  result = opaque<Worker>(new Crawler)->work();
  Worker* worker = opaque<Worker>(new IndexingCache);
  expect("pure_virtual_call").object(worker, "in_transition").slot(2, "Worker::work()")
      .static_class("Worker");
  std::thread([worker] { delete worker; }).detach();
  while (!is_closing) std::this_thread::yield();
  work(opaque(worker));
}

const std::initializer_list<Mode> MODES = {
    {"bad-downcast", bad_downcast},
    {"downcast-member", downcast_member, NEEDS_TYPES},
    {"skipped-offset", skipped_offset, NEEDS_TYPES},
    {"reused-deep-fault", reused_deep_fault, NEEDS_TYPES},
    {"reused-library-fault", reused_library_fault, NEEDS_TYPES},
    {"holder-raw", holder_raw},
    {"holder-unique", holder_unique},
    {"holder-pimpl", holder_pimpl},
    {"holder-unsorted", holder_unsorted},
    {"holder-two-deep", holder_two_deep},
    {"holder-vector-buffer", holder_vector_buffer},
    {"handler-crashes", handler_crashes},
    {"handler-calls-pure", handler_calls_pure},
    {"handler-aborts", handler_aborts},
    {"handler-raises", handler_raises},
    {"handler-on-other-stack", handler_on_other_stack},
    {"handler-covers-local", handler_covers_local},
    {"pure-among-sound", pure_among_sound},
    {"pure-among-destroyed", pure_among_destroyed},
    {"pure-pointer-cleared", pure_pointer_cleared},
    {"pure-second-base-race", pure_second_base_race},
};
