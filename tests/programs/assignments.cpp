// Variables that no expression may change, and macros that would.
#define CLEARED (kept = 0)
#define CLEAR(pointer) (pointer = 0)
#define OUT_OF_BRACKETS ), kept = 0, (
#define CURRENT (all[1])
struct Widget { virtual ~Widget() {} };
template <class T> long count = 7;
Widget *kept = new Widget, *other = new Widget, *all[128] = {kept, other};
long seven = count<int>;
void stop() {}

int main() {
  all['='] = kept;
  stop();
}
