// Containers, wrappers and locals. Each line that it prints is an expression that is typed, and
// then the expression, address and class of one object that must be reported for it.
#include <array>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <deque>
#include <forward_list>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <stdexcept>
#include <string>
#include <system_error>
#include <unordered_map>
#include <vector>

struct Shape { virtual ~Shape() {} long id = 0; };
struct Circle : Shape {};
struct alignas(32) Square : Shape {};
struct Scene { int number; Circle own; Shape* other; };
struct Handle { int generation; Shape* shape; };
struct Counts { virtual ~Counts() {} int strong = 0, weak = 1; };
template <class T> struct Weak { Counts* counts; T* object; };
template <class T> struct Maybe { bool initialized; alignas(T) char bytes[sizeof(T)]; };
template <class T> struct Hidden { void* items; int count; };
struct Bag { void* items; int count; };  // only a pretty-printer knows what it holds

FILE* expected = std::fopen("expected", "w");
void expect(const char* typed, const char* expression, const void* address, const char* what) {
  std::fprintf(expected, "%s %s 0x%lx %s\n", typed, expression, (unsigned long)address, what);
}
void expect(const char* typed, const void* address, const char* what) {
  expect(typed, typed, address, what);
}
void stop() {}

void frame(Shape* argument, int number) {
  Square square;
  std::vector<Shape*> some{argument, argument, &square};
  Shape* twice = argument;
  {
    Shape* twice = &square;
    stop();
  }
  Shape* later = argument;
  std::list<Shape*> later_list{later};
}

int main(int argc, char**) {
  Circle circle;
  Square square;
  Shape* array[2] = {&circle, &square};
  Shape** first = array;
  expect("array", "array[0]", &circle, "Circle");
  expect("array", "array[1]", &square, "Square");
  expect("*first@2", "(*first@2)[0]", &circle, "Circle");
  expect("*first@2", "(*first@2)[1]", &square, "Square");
  std::vector<std::unique_ptr<Shape>> shapes;
  shapes.emplace_back(new Circle);
  shapes.emplace_back();
  expect("shapes", "shapes[0]", shapes[0].get(), "Circle");
  expect("shapes", "shapes[1]", nullptr, "null");
  expect("shapes[0].get()", shapes[0].get(), "Circle");
  std::deque<Circle> deque(600);
  deque.erase(deque.begin(), deque.begin() + 70);
  expect("deque[500]", &deque[500], "Circle");
  std::list<Square> list(2);
  expect("list", "list[0]", &list.front(), "Square");
  expect("list", "list[1]", &list.back(), "Square");
  std::forward_list<Shape*> forward{&square};
  expect("forward", "forward[0]", &square, "Square");
  std::set<Shape*> set{&circle};
  expect("set", "set[0]", &circle, "Circle");
  std::map<std::string, std::shared_ptr<Shape>> named;
  named["k"] = std::make_shared<Circle>();
  named["long_enough_to_be_on_the_heap"] = std::make_shared<Square>();
  expect("named", "named[\"k\"]", named["k"].get(), "Circle");
  expect("named", "named[\"long_enough_to_be_on_the_heap\"]", named.rbegin()->second.get(), "Square");
  expect("named[\"k\"]", named["k"].get(), "Circle");
  std::unordered_map<int, std::vector<Shape*>> nested{{-3, {&square}}};
  expect("nested", "nested[-3][0]", &square, "Square");
  expect("nested[-3][0]", &square, "Square");
  std::map<Shape*, int> keyed{{&circle, 1}};
  expect("keyed", "keyed[#0].first", &circle, "Circle");
  expect("keyed[#0].first", &circle, "Circle");
  std::array<Shape*, 1> fixed{&square};
  expect("fixed", "fixed[0]", &square, "Square");
  std::span<Shape*> span(array + 1, 1);
  expect("span", "span[0]", &square, "Square");

  auto in_vector = shapes.begin();
  expect("in_vector", shapes[0].get(), "Circle");
  expect("*in_vector", shapes[0].get(), "Circle");
  auto in_list = list.cbegin();
  expect("*in_list", &list.front(), "Square");
  auto in_deque = deque.begin() + 3;
  expect("in_deque", &deque[3], "Circle");
  auto in_map = named.begin(), map_end = named.end();
  expect("in_map", "in_map->second", named["k"].get(), "Circle");
  expect("in_map->second", named["k"].get(), "Circle");
  auto in_hash = nested.begin();
  expect("in_hash->second[0]", &square, "Square");

  std::atomic<Shape*> atomic{&circle};
  expect("atomic", &circle, "Circle");
  std::reference_wrapper<Shape> reference{square};
  expect("reference", &square, "Square");
  std::exception_ptr thrown;
  try { throw Circle(); } catch (Shape& caught) {
    thrown = std::current_exception();
    expect("thrown", &caught, "Circle");
  }
  Handle handle{1, &square};
  expect("handle", "handle.shape", &square, "Square");
  Scene scene{1, {}, &square};
  expect("&scene", "(&scene)->own", &scene.own, "Circle");
  expect("&scene", "(&scene)->other", &square, "Square");
  Counts no_owners;
  Weak<Shape> dead{&no_owners, &circle};
  expect("dead", &circle, "freed");
  Maybe<Shape*> full{true}, emptied{false};
  std::memcpy(full.bytes, array, sizeof(Shape*));
  std::memcpy(emptied.bytes, array, sizeof(Shape*));
  expect("full", &circle, "Circle");
  expect("emptied", &emptied, "not_a_vptr");
  std::error_code code = std::make_error_code(std::errc::io_error);
  auto number = std::make_shared<int>(0);
  Hidden<Shape*> hidden{array, 2};
  Bag bag{array, 2};

  std::vector<Shape*> none, hundred, million;
  std::list<Shape*> long_list;
  std::map<int, Shape*> long_map;
  for (int index = 0; index < (argc > 1 ? 1000000 : 1000); index++) {
    million.push_back(new Circle);
    long_list.push_back(million.back());
    long_map[index] = million.back();
  }
  hundred.assign(million.begin(), million.begin() + 100);
  alignas(16) char garbage[64];
  for (int index = 0; index < 64; index++) garbage[index] = 100 - index;
  auto& absurd = *reinterpret_cast<std::vector<Shape*>*>(garbage);
  void* loop[2] = {loop, &circle};
  void* head = loop;
  auto& cyclic = *reinterpret_cast<std::forward_list<Shape*>*>(&head);
  std::fclose(expected);
  frame(&circle, 1);
}
