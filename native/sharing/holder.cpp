#include "sharing/holder.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstring>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "support/background.h"
#include "support/thread_resources.h"

namespace offload::sharing {

namespace {

constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;
constexpr size_t kLongestMessage = 128;
constexpr std::chrono::milliseconds kRestWhenShort{10};

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) : number_(other.Take()) {}
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  operator int() const { return number_; }
  int Take() { return std::exchange(number_, -1); }

 private:
  int number_;
};

// Some bytes, with the memory's descriptor and the listener's.
struct Answer {
  Answer(char* bytes, size_t size) : part{bytes, size} {
    header.msg_iov = &part;
    header.msg_iovlen = 1;
    header.msg_control = control;
    header.msg_controllen = sizeof control;
  }

  iovec part;
  alignas(cmsghdr) char control[CMSG_SPACE(2 * sizeof(int))] = {};
  msghdr header = {};
};

// `reach` is bind or connect.
template <typename Reach>
int AtName(Reach reach, int socket, const std::string& name) {
  sockaddr_un address = {AF_UNIX, {}};
  const size_t length = name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  return reach(socket, reinterpret_cast<sockaddr*>(&address), offsetof(sockaddr_un, sun_path) + 1 + length);
}

// An abstract name has no permissions, so both ends check.
bool IsOwnUser(int socket) {
  ucred peer;
  socklen_t size = sizeof peer;
  return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

// Its time does not depend on where they differ.
bool IsSecret(const std::string& secret, const char* bytes, size_t size) {
  if (size != secret.size()) return false;
  char difference = 0;
  for (size_t i = 0; i < size; ++i) difference |= secret[i] ^ bytes[i];
  return difference == 0;
}

// One thread answers for the whole process, so a busy event loop delays nobody.
class Server {
 public:
  static Server& Get() {
    static auto* server = new Server;  // Leaked, since its thread runs on during exit.
    return *server;
  }

  int Add(int memory, Descriptor listener, const std::string& secret, const std::string& key) {
    std::lock_guard lock(mutex_);
    if (events_ < 0) {
      Descriptor events(epoll_create1(EPOLL_CLOEXEC));
      if (events < 0) return errno;
      if (!StartThread([this, number = int{events}] { Run(number); })) return ENOMEM;
      events_ = events.Take();
    }
    return Watch({std::move(listener), true, memory, secret, key});
  }

  void Remove(int memory) {
    std::lock_guard lock(mutex_);
    for (auto entry = sockets_.begin(); entry != sockets_.end();)
      entry = entry->second.memory == memory ? Drop(entry) : std::next(entry);
  }

 private:
  struct Socket {
    Descriptor number;
    // Otherwise it is a visitor's connection.
    bool is_listener;
    int memory;
    std::string secret, key;
    int listener = number;
  };
  using Sockets = std::map<int, Socket>;

  int Watch(Socket socket) {
    const int number = socket.number;
    epoll_event event = {};
    event.events = EPOLLIN;
    event.data.fd = number;
    if (epoll_ctl(events_, EPOLL_CTL_ADD, number, &event) != 0) return errno;
    sockets_.emplace(number, std::move(socket));
    return 0;
  }

  // Closing alone would leave it watched, for as long as another process has the socket.
  Sockets::iterator Drop(Sockets::iterator entry) {
    epoll_ctl(events_, EPOLL_CTL_DEL, entry->first, nullptr);
    return sockets_.erase(entry);
  }

  void Run(int events) {
    for (epoll_event event;;)
      if (epoll_wait(events, &event, 1, -1) == 1 && !Attend(event.data.fd))
        std::this_thread::sleep_for(kRestWhenShort);
  }

  // The event may be stale, so nothing here blocks. False if the process has no descriptor to spare.
  bool Attend(int number) {
    std::lock_guard lock(mutex_);
    auto entry = sockets_.find(number);
    if (entry == sockets_.end()) return true;
    Socket& socket = entry->second;
    if (socket.is_listener) {
      Descriptor visitor(accept4(number, nullptr, nullptr, kSocketFlags));
      if (visitor < 0) return errno == EAGAIN;
      if (IsOwnUser(visitor))
        Watch({std::move(visitor), false, socket.memory, socket.secret, socket.key, number});
      return true;
    }
    char request[kLongestMessage];
    const ssize_t size = recv(number, request, sizeof request, 0);
    if (size < 0 && errno == EAGAIN) return true;
    if (size > 0 && IsSecret(socket.secret, request, size)) Send(socket);
    Drop(entry);
    return true;
  }

  static void Send(Socket& visitor) {
    const int descriptors[] = {visitor.memory, visitor.listener};
    Answer answer(visitor.key.data(), visitor.key.size());
    cmsghdr* rights = CMSG_FIRSTHDR(&answer.header);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(sizeof descriptors);
    std::memcpy(CMSG_DATA(rights), descriptors, sizeof descriptors);
    sendmsg(visitor.number, &answer.header, MSG_NOSIGNAL);
  }

  std::mutex mutex_;
  int events_ = -1;
  Sockets sockets_;
};

// No address, and no other kind of handle, has this bit.
uint64_t ResourceKey(int memory) { return uint64_t{1} << 62 | memory; }

}  // namespace

void Own(int memory) {
  ThreadResources::Add(ResourceKey(memory), {ResourceKind::kDeviceMemory, [memory] { Close(memory); }});
}

void Withdraw(int memory) { Server::Get().Remove(memory); }

void Close(int memory) {
  ThreadResources::Remove(ResourceKey(memory));
  Withdraw(memory);
  close(memory);
}

int Serve(int memory, const std::string& name, const std::string& secret, const std::string& key) {
  Descriptor listener(socket(AF_UNIX, SOCK_SEQPACKET | kSocketFlags, 0));
  if (listener < 0 || AtName(bind, listener, name) != 0 || listen(listener, SOMAXCONN) != 0) return errno;
  return Server::Get().Add(memory, std::move(listener), secret, key);
}

int Fetch(const std::string& name, const std::string& secret, int wait_ms, int* memory, std::string* key) {
  Descriptor holder(socket(AF_UNIX, SOCK_SEQPACKET | kSocketFlags, 0));
  if (holder < 0 || AtName(connect, holder, name) != 0) return errno;
  if (!IsOwnUser(holder)) return EACCES;
  pollfd arrival = {holder, POLLIN, 0};
  if (send(holder, secret.data(), secret.size(), MSG_NOSIGNAL) < 0 || poll(&arrival, 1, wait_ms) != 1)
    return EAGAIN;

  char bytes[kLongestMessage];
  Answer answer(bytes, sizeof bytes);
  const ssize_t size = recvmsg(holder, &answer.header, MSG_CMSG_CLOEXEC);
  if (size <= 0) return EAGAIN;
  int numbers[] = {-1, -1};
  cmsghdr* rights = CMSG_FIRSTHDR(&answer.header);
  if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS)
    std::memcpy(numbers, CMSG_DATA(rights), std::min(sizeof numbers, rights->cmsg_len - CMSG_LEN(0)));
  Descriptor received(numbers[0]), listener(numbers[1]);
  // The kernel leaves out those that the process has no room for.
  if (listener < 0) return EMFILE;
  key->assign(bytes, size);
  if (int error = Server::Get().Add(received, std::move(listener), secret, *key)) return error;
  Own(*memory = received.Take());
  return 0;
}

}  // namespace offload::sharing
