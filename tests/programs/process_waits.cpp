// Sleeps in each kind of call that a stop makes fail with EINTR. It answers each line on its
// standard input with how often something has happened, and the calls that have returned.
#include <linux/aio_abi.h>
#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <mutex>
#include <string>
#include <thread>
#include "report.h"
struct Worker { virtual ~Worker() {} };

std::mutex lock;
std::string returned;
std::atomic<long> handled, interrupted, ticks;
epoll_event event;
char byte;

template <class Call> void sleep_in(const char* name, Call call) {
  std::thread([=] {
    const char* outcome = call() < 0 ? std::strerror(errno) : "success";
    std::lock_guard<std::mutex> guard(lock);
    returned += std::string(" ") + name + ": " + outcome + ";";
  }).detach();
}

int with_timeouts(int socket) {
  timeval timeout{999, 0};
  setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
  return socket;
}

int connected() {
  int pair[2];
  socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
  return with_timeouts(pair[0]);
}

// On a port of the loopback interface, with room for one connection.
int listening(sockaddr_in& address) {
  int server = socket(AF_INET, SOCK_STREAM, 0);
  address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  bind(server, (sockaddr*)&address, size);
  getsockname(server, (sockaddr*)&address, &size);
  listen(server, 0);
  return with_timeouts(server);
}

sigset_t only(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  return set;
}

void sleep_in_each_call(int semaphore) {
  sleep_in("epoll_wait", [] { return epoll_wait(epoll_create1(0), &event, 1, -1); });
  sleep_in("sigtimedwait", [] {
    sigset_t awaited = only(SIGUSR2);
    timespec timeout{999, 0};
    return sigtimedwait(&awaited, nullptr, &timeout);
  });
  sleep_in("semop", [=] {
    sembuf take{0, -1, 0};
    return semop(semaphore, &take, 1);
  });
  sleep_in("io_getevents", [] {
    aio_context_t context = 0;
    io_event done;
    syscall(SYS_io_setup, 1, &context);
    return syscall(SYS_io_getevents, context, 1, 1, &done, nullptr);
  });
  sleep_in("recv", [] { return recv(connected(), &byte, 1, 0); });
  sleep_in("read", [] { return read(connected(), &byte, 1); });
  sleep_in("send", [] {
    int socket = connected();
    while (send(socket, &byte, 1, MSG_DONTWAIT) == 1) {}
    return send(socket, &byte, 1, 0);
  });
  sleep_in("accept", [] {
    sockaddr_in address;
    return accept(listening(address), nullptr, nullptr);
  });
  sleep_in("connect", [] {
    sockaddr_in address;
    listening(address);
    // Once the server's queue is full, a connection waits.
    while (connect(with_timeouts(socket(AF_INET, SOCK_STREAM, 0)), (sockaddr*)&address, sizeof address) == 0) {}
    return -1;
  });
}

int main() {
  // Only one thread takes SIGUSR1, and only while it waits. So each must interrupt that wait.
  std::signal(SIGUSR1, [](int) { handled++; });
  sigset_t blocked = only(SIGUSR1);
  sigaddset(&blocked, SIGUSR2);
  sigprocmask(SIG_BLOCK, &blocked, nullptr);
  std::thread([] {
    sigset_t others = only(SIGUSR2);
    for (int epoll = epoll_create1(0); epoll_pwait(epoll, &event, 1, -1, &others) < 0;) interrupted++;
  }).detach();
  std::thread([] {
    for (int epoll = epoll_create1(0); epoll_wait(epoll, &event, 1, 120) == 0;) ticks++;
  }).detach();
  int semaphore = semget(IPC_PRIVATE, 1, 0600);
  sleep_in_each_call(semaphore);

  print("worker", new Worker);
  std::printf("semaphore %d\nready\n", semaphore);
  for (char line[8]; std::fflush(stdout), std::fgets(line, sizeof line, stdin);) {
    std::lock_guard<std::mutex> guard(lock);
    std::printf("handled %ld\ninterrupted %ld\nticks %ld\n", handled.load(), interrupted.load(), ticks.load());
    std::printf("returned%s\nend\n", returned.c_str());
  }
}
