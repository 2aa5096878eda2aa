// The example of the README and the guide. `scripts/demo` shows it in gdb.
#include <cstdio>
#include <memory>
#include <string>

struct Reader {
  virtual ~Reader() {}
  virtual int read() { return 1; }
  long position = 0;
};
struct Writer {
  virtual ~Writer() {}
  virtual int write() { return 2; }
  int close() { return 3; }
  long written = 0;
};
struct Pipe : Reader, Writer {
  ~Pipe() override {}
  int write() override { return 4; }
  std::string name = "pipe";
};

// A diamond: both sides share one Node.
struct Node {
  Node() { std::printf("building a %s\n", kind()); }
  virtual ~Node() {}
  virtual const char* kind() const { return "node"; }
  virtual Node* copy() const { return new Node; }
  int id = 1;
};
struct Left : virtual Node { bool is_red : 1; };
struct Right : virtual Node { Right(); short weight = 2; };
struct Join : Left, Right {
  const char* kind() const override { return "join"; }
  Join* copy() const override { return new Join; }
};

[[gnu::noinline]] void look() { asm volatile("" ::: "memory"); }
Right::Right() { look(); }

int main() {
  auto pipe = std::make_unique<Pipe>();
  Writer* writer = pipe.get();
  Writer sliced = *writer;
  auto join = std::make_shared<Join>();
  Node* node = join.get();
  Writer* parts[] = {writer, &sliced, nullptr};
  return writer->write() + writer->close() + sliced.write() + node->id;  // the demo stops here
}
