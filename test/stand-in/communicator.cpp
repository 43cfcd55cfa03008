// The same file stands in for libnccl.so.2, for one rank, as far as the addon's waits need it. Every call is
// in progress for a few polls. A broadcast then fails, and an all-reduce stays so for ever. An abort prints a
// line.
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace stand_in::nccl {

constexpr int kInvalidArgument = 4, kRemoteError = 6, kInProgress = 7;

struct Id {
  unsigned char bytes[128];
};

struct Config {
  size_t size;
  unsigned magic, version;
  int blocking;
};

struct Communicator {
  int polls_left = 3;
  int status = 0;
};

thread_local int depth = 0;

int Start(Communicator* communicator, int status) {
  if (depth != 1) return kInvalidArgument;
  *communicator = {3, status};
  return 0;
}

#pragma GCC visibility push(default)
extern "C" {

int ncclGetUniqueId(Id* id) {
  for (size_t i = 0; i < sizeof id->bytes; ++i) id->bytes[i] = i;
  return 0;
}

int ncclCommInitRankConfig(Communicator** communicator, int size, Id id, int rank, const Config* config) {
  Id made;
  ncclGetUniqueId(&made);
  const char* interface = std::getenv("NCCL_SOCKET_IFNAME");
  if (std::memcmp(&id, &made, sizeof id) != 0 || size != 1 || rank != 0 || config->magic != 0xcafebeef ||
      config->blocking != 0 || !interface || std::strcmp(interface, "=lo") != 0 ||
      std::getenv("NCCL_COMM_ID"))
    return kInvalidArgument;
  *communicator = new Communicator;
  return kInProgress;
}

int ncclCommGetAsyncError(Communicator* communicator, int* status) {
  *status = communicator->polls_left > 0 ? kInProgress : communicator->status;
  if (communicator->polls_left > 0) --communicator->polls_left;
  return 0;
}

const char* ncclGetLastError(Communicator*) { return "the last error"; }

int ncclCommAbort(Communicator* communicator) {
  delete communicator;
  std::puts("aborted");
  return std::fflush(stdout);
}

int ncclGroupStart() { return ++depth, 0; }
int ncclGroupEnd() { return --depth, kInProgress; }

int ncclAllGather(void*, void*, size_t, int, Communicator* communicator) { return Start(communicator, 0); }
int ncclBroadcast(void*, void*, size_t, int, int, Communicator* communicator) {
  return Start(communicator, kRemoteError);
}
int ncclAllReduce(void*, void*, size_t, int, int, Communicator* communicator) {
  return Start(communicator, kInProgress);
}
int ncclReduce() { return kInvalidArgument; }
int ncclReduceScatter() { return kInvalidArgument; }
int ncclSend() { return kInvalidArgument; }
int ncclRecv() { return kInvalidArgument; }
}
#pragma GCC visibility pop

}  // namespace stand_in::nccl
