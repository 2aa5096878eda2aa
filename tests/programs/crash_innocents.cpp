// Crashes that no object is to blame for, although dead ones lie about in registers, locals and
// callers' frames. accident.h describes the output.
#include <pthread.h>
#include <signal.h>
#include <unistd.h>
#include <atomic>
#include <new>
#include <thread>
#include <vector>
#include "accident.h"

struct Sink {
  APART virtual ~Sink() { opaque(this); }
  virtual long put() = 0;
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

long* volatile nowhere;

APART void emit(Sink* sink) { result = sink->put(); }

// The dead objects are arguments of the crashing function, and its caller keeps them too.
using Bug = void (*)(Sink* freed_sink, Sink* destroyed_sink);

template <Bug bug> void among_the_dead() {
  Sink* destroyed_sink = destroyed<Sink>(new NetSink);
  Sink* freed_sink = opaque<Sink>(new FileSink);
  emit(freed_sink);
  freed(freed_sink);
  expect("other");
  opaque(bug)(freed_sink, destroyed_sink);
  opaque(freed_sink);
  opaque(destroyed_sink);
}

// Null pointers

struct Request {
  virtual ~Request() {}
  virtual void finish() {
    delete opaque(this);
    *nowhere = 1;
  }
  char body[200] = {};
};

// The method's `this` is freed, legally, and the store has nothing to do with it.
void after_delete_this(Sink*, Sink*) {
  opaque(new Request)->finish();
  result = 1;
}

struct Options {
  long flags[4] = {};
  long* limit = nullptr;
};

APART void consume(Options* options) {
  long* limit = options->limit;
  delete opaque(options);
  result = *limit;
  opaque(options);
}

// The pointer was null all along, and was read while its holder was alive.
void read_before_free(Sink*, Sink*) { consume(opaque(new Options)); }

APART void use_last(const std::vector<Sink*>& sinks) { opaque(sinks.back()); }

// It loads a null pointer from an object and reads the word below it, as typeid does.
void empty_back(Sink*, Sink*) {
  std::vector<Sink*> sinks;
  use_last(*opaque(&sinks));
}

// The fault address is that of a type_info pointer behind a zeroed vptr.
void minus_one(Sink*, Sink*) { result = nowhere[-1]; }

// The fault address is that of a virtual base's offset behind a zeroed vptr.
void minus_three(Sink*, Sink*) { result = nowhere[-3]; }

struct Meter : Sink {
  long put() override { return *reading; }
  long* reading = nullptr;
};

// A sound virtual call reaches the right method, which follows a null member.
void null_member(Sink*, Sink*) { emit(opaque(new Meter)); }

struct Link {
  Link* next;
  long value;
};

APART void read_next(Link* link) { result = link->next->value; }

// The first word of a null plain struct is read, as a vptr would be.
void null_struct(Sink*, Sink*) { read_next(opaque<Link>(nullptr)); }

// A null first word is followed at a small offset, as a zeroed vptr would be.
void null_first_member(Sink*, Sink*) { read_next(opaque(new Link{})); }

// The storage legally holds another class by now, and the call through the new pointer is right.
void class_changed(Sink*, Sink*) {
  Sink* old_sink = opaque<Sink>(new (::operator new(sizeof(FileSink))) FileSink);
  emit(old_sink);
  emit(opaque(new (destroyed(old_sink)) Meter));
  opaque(old_sink);
}

// Constructors and destructors

struct Sized {
  APART explicit Sized(long size) : size(size) {}
  virtual ~Sized() {}
  long size;
};

struct EarlyBug : Sized {
  APART EarlyBug() : Sized(*nowhere) {}
};

// The constructor faults before any vptr is set, so `this` looks zeroed.
void before_vptr(Sink*, Sink*) { opaque(new (opaque(std::calloc(1, sizeof(EarlyBug)))) EarlyBug); }

struct LateBug : Sink {
  APART LateBug() { result = *opaque(this)->setting; }
  long* setting = nullptr;
};
struct LateSink : LateBug {
  long put() override { return 3; }
};

// An abstract base's constructor follows a null member while its own vptr is in place.
void in_constructor(Sink*, Sink*) { opaque(new LateSink); }

struct ClosingBug : Sink {
  APART ~ClosingBug() override { *opaque(this)->open_count = 0; }
  long* open_count = nullptr;
};
struct ClosingSink : ClosingBug {
  long put() override { return 4; }
};

// An abstract base's destructor follows a null member, below a sound virtual delete.
void in_destructor(Sink*, Sink*) {
  delete opaque<Sink>(new ClosingSink);
  result = 1;
}

// Calls that are not virtual

struct Device;
struct Operations {
  long (*open)(Device*);
  long (*read)(Device*);
  long (*close)(Device*);
};
struct Device {
  const Operations* operations;
};

long succeed(Device*) { return 0; }

APART void close_device(Device* device) { result = device->operations->close(device); }

// The instructions are those of a virtual call, but the table is a plain struct with a null entry.
void operation_missing(Sink*, Sink*) {
  static const Operations operations = {succeed, succeed, nullptr};
  close_device(opaque(new Device{&operations}));
}

// The same, but the pointer to the table is null.
void operations_null(Sink*, Sink*) { close_device(opaque(new Device{nullptr})); }

void (*volatile callback)(Sink*);

// A dead object is the first argument of a call to address 0.
void null_callback(Sink* freed_sink, Sink*) {
  callback(freed_sink);
  result = 1;
}

// A dead object is the first argument of a tail call to an address made of text.
void garbage_callback(Sink*, Sink* destroyed_sink) {
  callback = reinterpret_cast<void (*)(Sink*)>(0x70707070);
  callback(destroyed_sink);
}

// Other faults and signals

struct Echo : Sink {
  long put() override {
    result = opaque<Sink>(this)->put();
    return 0;
  }
};

// Sound virtual calls use up the stack. It is a thread's, so that no resource limit matters.
void stack_overflow(Sink*, Sink*) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 256 * 1024);
  auto recurse = [](void*) -> void* {
    emit(opaque(new Echo));
    return nullptr;
  };
  pthread_t thread;
  require(pthread_create(&thread, &attributes, recurse, nullptr) == 0, "a thread starts");
  pthread_join(thread, nullptr);
}

struct Average : Sink {
  long put() override { return total / count; }
  long total = 10;
  long count = 0;
};

// A method divides by a member that is 0.
void division_by_zero(Sink*, Sink*) {
  emit(opaque(new Average));
  // AArch64 does not trap on it.
  raise(SIGFPE);
}

// The trap is the one that clang puts in an abstract class's destructor, and its argument fits.
void trap(Sink*, Sink*) { __builtin_trap(); }

struct Title : Sink {
  long put() override { return *text = 'T'; }
  char* text = const_cast<char*>("title");
};

// A method writes through a member to a string literal.
void write_to_literal(Sink*, Sink*) { emit(opaque(new Title)); }

struct Quitter : Sink {
  long put() override { return raise(SIGSEGV) + 1; }
};

// A method sends SIGSEGV to itself, so there is no fault address.
void raised(Sink*, Sink*) { emit(opaque(new Quitter)); }

// Makes sound virtual calls until another thread interrupts them with a signal.
void interrupt_calls(int signal_number) {
  static std::atomic<bool> is_calling;
  // On the stack, it leaves the freed block as it is.
  NetSink sink;
  std::thread([signal_number, caller = pthread_self()] {
    while (!is_calling) std::this_thread::yield();
    pthread_kill(caller, signal_number);
  }).detach();
  for (;;) {
    emit(opaque(&sink));
    is_calling.store(true, std::memory_order_relaxed);
  }
}

// SIGSEGV arrives from outside, at any instruction of a sound virtual call.
void killed(Sink*, Sink*) { interrupt_calls(SIGSEGV); }

// The handler has a bug of its own, and the call that it interrupted is sound.
void alarm_handler(Sink*, Sink*) {
  signal(SIGALRM, [](int) { *nowhere = 1; });
  interrupt_calls(SIGALRM);
}

const std::initializer_list<Mode> MODES = {
    {"after-delete-this", among_the_dead<after_delete_this>},
    {"read-before-free", among_the_dead<read_before_free>},
    {"empty-back", among_the_dead<empty_back>},
    {"minus-one", among_the_dead<minus_one>},
    {"minus-three", among_the_dead<minus_three>},
    {"null-member", among_the_dead<null_member>},
    {"null-struct", among_the_dead<null_struct>},
    {"null-first-member", among_the_dead<null_first_member>},
    {"class-changed", among_the_dead<class_changed>},
    {"before-vptr", among_the_dead<before_vptr>},
    {"in-constructor", among_the_dead<in_constructor>},
    {"in-destructor", among_the_dead<in_destructor>},
    {"operation-missing", among_the_dead<operation_missing>, NEEDS_TYPES},
    {"operations-null", among_the_dead<operations_null>, NEEDS_TYPES},
    {"null-callback", among_the_dead<null_callback>},
    {"garbage-callback", among_the_dead<garbage_callback>},
    {"stack-overflow", among_the_dead<stack_overflow>},
    {"division-by-zero", among_the_dead<division_by_zero>},
    {"trap", among_the_dead<trap>},
    {"write-to-literal", among_the_dead<write_to_literal>},
    {"raised", among_the_dead<raised>},
    {"killed", among_the_dead<killed>},
    {"alarm-handler", among_the_dead<alarm_handler>},
};
