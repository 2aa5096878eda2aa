// With an argument, writes two objects out. Without, reads them back from another run of itself.
#include <string>
#include "report.h"

struct Login { virtual ~Login() {} char user[160] = "guest"; };
struct Reader { virtual void read() {} };
struct Pipe : Login, Reader {};

int main(int argc, char** argv) {
  auto login = opaque(new Login);
  auto pipe = opaque(new Pipe);
  if (argc > 1) {
    std::fwrite((void*)login, sizeof *login, 1, stdout);
    std::fwrite((void*)pipe, sizeof *pipe, 1, stdout);
    return 0;
  }
  FILE* saved = popen((std::string(argv[0]) + " save").c_str(), "r");
  std::fread((void*)print("login", login), sizeof *login, 1, saved);
  std::fread((void*)print("pipe", pipe), sizeof *pipe, 1, saved);
  pclose(saved);

  // The low bits of a vptr, but far from where any run is loaded.
  auto stray = print("stray", new Login);
  *(unsigned long*)stray = 0x123456789000 | (*(unsigned long*)stray & 0xfff);
  finish();
}
