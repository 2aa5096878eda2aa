// Crashes in every kind of use of a broken object. accident.h describes the output.
#include <alloca.h>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <typeinfo>
#include <vector>
#include "accident.h"

// Too large for registers: a hidden pointer to it comes before `this` on x86.
struct Totals {
  long counts[8];
};

struct Sink {
  APART virtual ~Sink() { opaque(this); }
  virtual long put(long) = 0;
  virtual Totals totals() const = 0;
  virtual long record(long, long, long, long, long, long, long, long, long, Sink*) = 0;
  // Nothing overrides it, so g++ -O2 compares the slot with it and inlines it.
  virtual long level() { return lines + 1; }
  long lines = 0;
};

template <int Id> struct SinkOf : Sink {
  long put(long value) override { return value + Id; }
  Totals totals() const override { return {{lines, Id}}; }
  long record(long first, long, long, long, long, long, long, long, long, Sink*) override {
    return first + Id;
  }
  // Gives it a size of its own, so that no other allocation takes its freed block.
  char buffer[360] = {};
};

// With two classes to choose from, no compiler guesses the target of a call.
using FileSink = SinkOf<1>;
using NetSink = SinkOf<2>;

Sink* sound_sink() { return opaque<Sink>(new NetSink); }
Sink* freed_sink() { return freed<Sink>(new FileSink); }

// Returns a freed Sink, and says that put() will be called on it.
Sink* freed_for_put() {
  Sink* sink = freed_sink();
  expect("virtual_call").object(sink, "freed").slot(2, "Sink::put(long)").static_class("Sink");
  return sink;
}

// Calls in complex functions

using Routes = std::map<std::string, std::vector<Sink*>>;

APART void broadcast(const Routes& routes) {
  std::vector<long> answers;
  for (const auto& [topic, sinks] : routes) {
    for (Sink* sink : sinks) {
      for (char letter : topic) answers.push_back(sink->put(letter));
    }
  }
  result = answers.back();
}

// The call is three loops deep, and has succeeded on other objects before.
void nested_loops() {
  Sink* sound = sound_sink();
  Routes routes{{"audit", {sound, sound}}, {"errors", {sound, freed_for_put(), sound}}};
  broadcast(*opaque(&routes));
}

APART void dispatch(long command, Sink* first, Sink* second) {
  switch (command) {
    case 0: result = first->put(7); break;
    case 1: result = first->totals().counts[1]; break;
    case 2: std::puts("idle"); break;
    case 3: result = second->put(first->put(3)); break;
    case 4: result = second->level(); break;
    case 5: delete first; break;
    case 6: second->lines = first->lines; break;
  }
  result = command;
}

// Only a jump table leads to the call, and its neighbours call other slots and objects.
void switch_table() {
  result = 3;
  Sink* sound = sound_sink();
  dispatch(result, sound, freed_for_put());
}

APART void fail() { throw 7L; }

APART void report_failure(Sink* sink) {
  try {
    fail();
  } catch (long code) {
    result = sink->put(code);
  }
}

// Only the unwinder leads to the call, which g++ moves to the function's cold part.
void catch_block() { report_failure(freed_for_put()); }

struct Farewell {
  ~Farewell() { result = sink->put(0); }
  Sink* sink;
};

APART void fail_politely(Sink* sink) {
  Farewell farewell{sink};
  fail();
}

// A destructor makes the call while an exception is in flight. The exception is not the cause.
void unwinding() {
  try {
    fail_politely(freed_for_put());
  } catch (long) {
  }
}

APART void put_with_scratch(Sink* sink, long size) {
  alignas(64) char aligned[64] = {};
  char* scratch = opaque(static_cast<char*>(alloca(size)));
  std::memset(scratch, *opaque(aligned), size);
  result = sink->put(*scratch);
}

// The frame is realigned, and its size is known only at run time.
void after_alloca() {
  result = 200;
  put_with_scratch(freed_for_put(), result);
}

APART void count_totals(const Sink* sink) { result = sink->totals().counts[0]; }

// The first argument is the place for the result, and not `this`.
void returns_class() {
  Sink* sink = filled(new FileSink, 0);
  expect("virtual_call").object(sink, "zeroed_vptr").slot(3, "Sink::totals() const")
      .static_class("Sink");
  count_totals(sink);
}

APART void record_all(long a, long b, long c, long d, long e, long f, long g, Sink* other,
                      Sink* sink) {
  result = sink->record(g, f, e, d, c, b, a, a + b, c + d, other);
}

// The object arrives on the stack, and a sound one is among the call's stack arguments.
void stack_arguments() {
  Sink* other = sound_sink();
  Sink* sink = freed_sink();
  expect("virtual_call").object(sink, "freed").static_class("Sink")
      .slot(4, "Sink::record(long, long, long, long, long, long, long, long, long, Sink*)");
  record_all(result, result, result, result, result, result, result, other, sink);
}

APART void ask_level(Sink* sink) { result = sink->level(); }

// With g++ -O2 the slot is loaded to be compared, and the call is far from the load.
void speculated() {
  Sink* sink = freed_sink();
  expect("virtual_call").object(sink, "freed").slot(5, "Sink::level()").static_class("Sink");
  ask_level(sink);
}

APART long put_last(long value, Sink* sink) { return sink->put(value); }
APART long put_swapped(Sink* sink, long value) { return put_last(value + 1, sink); }
APART long put_second(Sink** sinks) { return put_swapped(sinks[1], sinks[0]->lines); }

// Three tail calls leave no frame, and the last one jumps to address 0 through a sound load.
void tail_calls() {
  static void* empty_table[8];
  Sink* sinks[] = {sound_sink(), opaque(new FileSink)};
  *opaque(reinterpret_cast<void***>(sinks[1])) = empty_table;
  expect("virtual_call").object(sinks[1], "not_a_vptr").slot(2);
  result = put_second(opaque(sinks));
}

// Pointers to members

struct Source {
  virtual long get() { return 1; }
  long position[3] = {};
};
struct Pipe : Source, FileSink {};

APART void call_member(Pipe* pipe, long (Pipe::*method)(long)) { result = (pipe->*method)(1); }

// The pointer to member adds the offset of the second base to `this`.
void member_of_second_base() {
  Pipe* pipe = opaque(new Pipe);
  Sink* sink = pipe;
  long (Pipe::*method)(long) = &Sink::put;
  expect("virtual_call").object(sink, "zeroed_vptr").slot(2);
  call_member(filled(pipe, 0), *opaque(&method));
}

// std::mem_fn makes the call, several inlined or real frames down.
void mem_fn() {
  Sink* sink = freed_sink();
  auto put = std::mem_fn(&Sink::put);
  expect("virtual_call").object(sink, "freed").slot(2);
  result = (*opaque(&put))(sink, 1);
}

// A std::function holds a std::bind of a method that returns a class.
void bound_function() {
  Sink* sink = opaque(new FileSink);
  std::function<Totals()> totals = std::bind(&Sink::totals, sink);
  expect("virtual_call").object(freed(sink), "freed").slot(3);
  result = (*opaque(&totals))().counts[0];
}

// The call is the first thing that a new thread does.
void thread_member() {
  Sink* sink = freed_sink();
  expect("virtual_call").object(sink, "freed").slot(2);
  std::thread(&Sink::put, sink, 1).join();
}

// Deleting

APART void discard(Sink* sink) {
  delete sink;
  result = 1;
}

// Text has run over the object before it is deleted.
void delete_overwritten() {
  Sink* sink = filled(new FileSink, 'q');
  expect("virtual_call").object(sink, "not_a_vptr").slot(1, "Sink::~Sink()").static_class("Sink");
  discard(sink);
}

// A vector of unique_ptrs still owns an object that was deleted by hand.
void unique_owner() {
  std::vector<std::unique_ptr<Sink>> sinks;
  sinks.emplace_back(opaque(new Pipe));
  sinks.emplace_back(opaque(new FileSink));
  expect("virtual_call").object(freed(sinks[1].get()), "freed").slot(1, "Sink::~Sink()")
      .static_class("Sink");
  opaque(&sinks)->clear();
}

// The sound virtual call on a shared_ptr's control block leads to the bad one.
void shared_owner() {
  std::shared_ptr<Sink> owner(opaque<Sink>(new FileSink));
  expect("virtual_call").object(freed(owner.get()), "freed").slot(1, "Sink::~Sink()")
      .static_class("Sink");
  opaque(&owner)->reset();
}

// Reading the vptr without a call

APART void find_source(Sink* sink) { result = dynamic_cast<Source*>(sink) != nullptr; }

// The fault is in the C++ runtime, which has no debug info.
void cast_to_class() {
  Sink* sink = freed_sink();
  expect("vptr_read").object(sink, "freed").static_class("Sink");
  find_source(sink);
}

APART void find_whole(Sink* sink) { opaque(dynamic_cast<void*>(sink)); }

// The offset to top is read inline, so the fault address is just below 0.
void cast_to_void() {
  Sink* sink = filled(new FileSink, 0);
  expect("vptr_read").object(sink, "zeroed_vptr").static_class("Sink");
  find_whole(sink);
}

APART void compare_types(Sink* left, Sink* right) { result = typeid(*left) == typeid(*right); }

// Two vptrs are read side by side, and only the second is broken.
void typeid_equal() {
  Sink* sound = sound_sink();
  Sink* sink = freed_sink();
  expect("vptr_read").object(sink, "freed").static_class("Sink");
  compare_types(sound, sink);
}

struct Counted {
  long references = 1;
};
struct Channel : virtual Counted {
  char name[200] = {};
};

APART void retain(Channel* channel) { channel->references++; }

// The class has no virtual function: its vptr only leads to the virtual base.
void virtual_base() {
  Channel* channel = freed(new Channel);
  expect("vptr_read").object(channel, "freed").static_class("Channel");
  retain(channel);
}

// Plain methods that follow a member

struct Document {
  virtual ~Document() {}
  APART long first_page() { return *pages + 1; }
  APART long title_length() { return std::strlen(title) + 1; }
  APART long copy_title(char* to, long size) {
    std::memcpy(to, title, size);
    return *to;
  }
  APART long is_by(const std::string& name) { return author.compare(0, name.size(), name) + 1; }
  APART long last_mark() { return marks.back() + 1; }

  long* pages = new long(1);
  const char* title = "title";
  std::string author = "author";
  std::vector<long> marks = {1, 2};
};

// Returns a Document that text has run over, and says that a member of it will be followed.
Document* overwritten_document() {
  Document* document = filled(new Document, 'q');
  expect("broken_object").object(document, "not_a_vptr").static_class("Document");
  return document;
}

// The method itself follows the member.
void member_direct() { result = overwritten_document()->first_page(); }

// The fault is in strlen, which never saw the object.
void member_strlen() { result = overwritten_document()->title_length(); }

// The fault is in memcpy, and the member is its second argument.
void member_memcpy() {
  char copy[64];
  result = sizeof copy;
  result = overwritten_document()->copy_title(opaque(copy), result);
}

// The fault is in memcmp below std::string, whose `this` is inside the object.
void member_string() {
  std::string name = "somebody";
  result = overwritten_document()->is_by(*opaque(&name));
}

// The pointer passes through a vector's iterators.
void member_vector() { result = overwritten_document()->last_mark(); }

APART void put_either(bool is_left, Sink* left, Sink* right) {
  result = (is_left ? left : right)->put(1);
}

// Unoptimised, the choice is made once for the vptr and once more for `this`.
void either() {
  Sink* sound = sound_sink();
  Sink* sink = freed_sink();
  expect("virtual_call").object(sink, "freed").slot(2);
  put_either(opaque(sink) == nullptr, sound, sink);
}

APART void put_element(FileSink* sinks, int index) { result = sinks[index].put(1); }

// So is the element's offset worked out twice.
void element() {
  FileSink* sinks = opaque(new FileSink[3]);
  expect("virtual_call").object(filled(sinks + 2, 0), "zeroed_vptr").slot(2);
  put_element(sinks, 2);
}

// Thunks

struct Listener {
  virtual long notify() = 0;
};

// It has no destructor, so its second vptr outlives it.
struct Relay : Source, Listener {
  long notify() override { return opaque<Source>(this)->get() + 1; }
  char buffer[200] = {};
};

APART void notify(Listener* listener) { result = listener->notify(); }

// The call through the second vptr and its thunk works. The next one, through the first, does not.
void after_thunk() {
  Relay* relay = opaque(new Relay);
  Listener* listener = relay;
  expect("virtual_call").object(freed(relay), "freed").slot(0);
  notify(opaque(listener));
}

const std::initializer_list<Mode> MODES = {
    {"nested-loops", nested_loops},
    {"switch-table", switch_table},
    {"catch-block", catch_block},
    {"unwinding", unwinding},
    {"after-alloca", after_alloca},
    {"returns-class", returns_class},
    {"stack-arguments", stack_arguments},
    {"speculated", speculated},
    {"tail-calls", tail_calls},
    {"member-of-second-base", member_of_second_base},
    {"mem-fn", mem_fn},
    {"bound-function", bound_function},
    {"thread-member", thread_member},
    {"delete-overwritten", delete_overwritten},
    {"unique-owner", unique_owner},
    {"shared-owner", shared_owner},
    {"cast-to-class", cast_to_class},
    {"cast-to-void", cast_to_void},
    {"typeid-equal", typeid_equal},
    {"virtual-base", virtual_base},
    {"member-direct", member_direct, NEEDS_TYPES},
    {"member-strlen", member_strlen, NEEDS_TYPES},
    {"member-memcpy", member_memcpy, NEEDS_TYPES},
    {"member-string", member_string, NEEDS_TYPES},
    {"member-vector", member_vector, NEEDS_TYPES},
    {"either", either},
    {"element", element},
    {"after-thunk", after_thunk},
};
