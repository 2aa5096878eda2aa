// Things that people have in hand and that are no objects: pointers to members, and a vptr.
#include <cstdio>
#include <cstdlib>

struct Reader {
  virtual ~Reader() {}
  virtual int read() { return 1; }
};
struct Writer {
  virtual ~Writer() {}
  virtual int flush() { return 2; }
  virtual int write() { return 3; }
  int count() { return written; }
  int written = 0;
};
namespace io {
struct Pipe : Reader, Writer {
  int write() override { return 4; }
  static Writer spare;
};
Writer Pipe::spare;
}  // namespace io

using Operation = int (io::Pipe::*)();

int (Writer::*virtual_member)() = &Writer::write;
int (Writer::*plain_member)() = &Writer::count;
int (Writer::*null_member)() = nullptr;
Operation converted = &Writer::write;
int Writer::*data_member = &Writer::written;
void *second_vptr;

int main() {
  io::Pipe *pipe = new io::Pipe;
  Writer *writer = pipe;
  second_vptr = *reinterpret_cast<void **>(writer);
  std::printf("size %zu\n", sizeof *pipe);
  std::printf("writer_offset %td\n", reinterpret_cast<char *>(writer) - reinterpret_cast<char *>(pipe));
  std::printf("second_vptr %p\n", second_vptr);
  std::fflush(stdout);
  std::abort();
}
