// Objects that each kind of root holds, and objects that are lost in each way. With "exit" it ends
// normally, for a leak checker. With "sound" it loses nothing.
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

constexpr int SESSIONS = 20;
constexpr int BUFFER_SIZE = 16000;
constexpr int ORPHANS = 7;
constexpr int IMAGE_SIZE = 1 << 20;
constexpr int CHAIN_LENGTH = 5000;

struct Object {
  virtual ~Object() {}
};
struct Entry : Object {};
struct Image : Object {
  std::vector<char> pixels = std::vector<char>(IMAGE_SIZE);
};
struct Link : Object {
  Link* next = nullptr;
};
struct Server : Object {
  std::map<int, std::unique_ptr<Entry>> cache;
  std::unique_ptr<Image> logo = std::make_unique<Image>();
};
struct Timer : Object {
  std::function<void()> callback;
};
struct Session : Object {
  std::shared_ptr<Timer> timer = std::make_shared<Timer>();
  std::vector<char> buffer = std::vector<char>(BUFFER_SIZE);
};
// The nodes of its list point back at it, which makes no cycle of owners.
struct Orphan : Object {
  std::list<int> numbers{1, 2, 3};
};
struct Stray : Object {};
// Its pointers look just like a full vector, if its entries are neighbours.
struct Cursor : Object {
  Entry *first, *current, *last;
};

Server* server;
struct {
  long version;
  Entry* fallback;
} settings;
Link* chain;
Cursor* cursors[50];
Entry whole_global;
thread_local Entry* per_thread;
std::atomic<int> parked;

void print(const char* label, const void* address) { std::printf("%s %p\n", label, address); }

void hold() {
  server = new Server;
  for (int key = 0; key < 200; key++) server->cache[key] = std::make_unique<Entry>();
  print("cached", server->cache[77].get());
  print("fallback", settings.fallback = new Entry);
  print("whole_global", &whole_global);

  print("end_of_chain", chain = new Link);
  for (int count = 1; count < CHAIN_LENGTH; count++) {
    Link* link = new Link;
    link->next = chain;
    chain = link;
  }
  for (Cursor*& cursor : cursors) {
    cursor = new Cursor;
    cursor->first = new Entry;
    cursor->current = cursor->last = new Entry;
  }
  auto** pool = (Entry**)mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  print("pooled", pool[3] = new Entry);
}

void lose() {
  for (int count = 0; count < SESSIONS; count++) {
    auto session = std::make_shared<Session>();
    session->timer->callback = [session] {};
    print("session", session.get());
  }
  for (int count = 0; count < ORPHANS; count++) print("orphan", new Orphan);

  // Only freed memory points at this one.
  void* volatile* holder = new void*[100];
  holder[50] = new Stray;
  print("stray", holder[50]);
  delete[] holder;
}

void park() {
  Entry* volatile waiting = new Entry;
  print("waiting", waiting);
  print("per_thread", per_thread = new Entry);
  for (parked = 1; waiting;) pause();
}

int main(int, char** argv) {
  std::string mode = argv[1];
  std::thread(park).detach();
  while (!parked) usleep(100);
  // The stack of a thread that has ended holds nothing.
  std::thread([&] {
    hold();
    if (mode != "sound") lose();
  }).join();
  std::printf("sessions %d\norphans %d\nbuffer %d\nimage %d\n", SESSIONS, ORPHANS, BUFFER_SIZE, IMAGE_SIZE);
  std::fflush(stdout);
  if (mode != "exit") std::abort();
}
