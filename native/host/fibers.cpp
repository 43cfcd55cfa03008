// A fortified longjmp refuses to jump between stacks.
#undef _FORTIFY_SOURCE

#include "host/fibers.h"

#include <sys/mman.h>
#include <ucontext.h>

#include "host/fault.h"

namespace offload::host {

namespace {

constexpr size_t kAllStackBytes = abi::kMostThreads * abi::kFiberStackBytes;

}  // namespace

Fibers::~Fibers() {
  if (stacks_ != nullptr) munmap(stacks_, kAllStackBytes);
}

// One mapping: a guard page for each stack would pass the system's limit on mappings on a large machine.
char* Fibers::Stacks() {
  if (stacks_ != nullptr) return stacks_;
  void* start = mmap(nullptr, kAllStackBytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return nullptr;
  // Only the top of each stack is touched, and huge pages would make all of it resident.
  madvise(start, kAllStackBytes, MADV_NOHUGEPAGE);
  contexts_.reset(new jmp_buf[abi::kMostThreads]);
  return stacks_ = static_cast<char*>(start);
}

// swapcontext makes a system call each time, so a context is used only to enter a new stack.
void Fibers::Switch(unsigned from, unsigned to, void (*entry)()) {
  if (_setjmp(contexts_[from]) != 0) return;
  if (entry != nullptr) Start(to, entry);
  _longjmp(contexts_[to], 1);
}

void Fibers::Start(unsigned index, void (*entry)()) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = stacks_ + index * abi::kFiberStackBytes;
  context.uc_stack.ss_size = abi::kFiberStackBytes;
  context.uc_link = nullptr;
  makecontext(&context, entry, 0);
  setcontext(&context);
}

}  // namespace offload::host
