// Overwrites the link from one free block to the next, so that malloc's list cannot be followed.
#include "report.h"
struct Item { virtual ~Item() {} long key = 1; };
int main() {
  print("live", new Item);
  Item* older = print("older", new Item);
  Item* newer = print("newer", new Item);
  delete older;
  delete newer;
  *(long*)opaque(newer) = 0x4141414141414141;
  finish();
}
