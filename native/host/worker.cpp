// A fortified longjmp refuses to jump between stacks.
#undef _FORTIFY_SOURCE

#include "host/worker.h"

#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdarg>
#include <cstdio>
#include <memory>
#include <thread>

#include "host/fibers.h"

namespace offload::host {

namespace {

constexpr int kFaultSignals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
// Interruptions borrow a signal that is handled anyway, so that none is taken from the application.
constexpr int kInterruptSignal = SIGILL;
constexpr size_t kSignalStackBytes = 128 * 1024;
constexpr unsigned kLongestSleepNanoseconds = 1'000'000;

enum Ending { kReturned, kFailed, kSignalled, kInterrupted };

// A key, since a signal handler cannot use an addon's thread_local: its first use on a thread allocates.
pthread_key_t worker_key;
struct sigaction earlier_handlers[NSIG];

}  // namespace

struct Worker {
  Worker();
  ~Worker();

  jmp_buf exit;
  // Set while the module's own code runs, which can be abandoned at any point.
  std::atomic<bool> is_in_kernel = false;
  const std::atomic<bool>* is_stopped = nullptr;
  Heap* heap = nullptr;
  GridBarrier* grid = nullptr;
  const std::function<void()>* on_spin = nullptr;
  abi::FaultSite site{};
  int signal = 0;
  void* address = nullptr;
  Fibers fibers;
  // A handler needs it when the kernel has run out of stack.
  std::unique_ptr<char[]> signal_stack{new char[kSignalStackBytes]};
};

namespace {

Worker* ThisWorker() { return static_cast<Worker*>(pthread_getspecific(worker_key)); }

// Node handles SIGSEGV itself, for WebAssembly's bounds checks.
void PassOn(int signal, siginfo_t* info, void* context) {
  const struct sigaction& earlier = earlier_handlers[signal];
  if (earlier.sa_handler == SIG_DFL || earlier.sa_handler == SIG_IGN) {
    sigaction(signal, &earlier, nullptr);
    // A real fault repeats when the handler returns.
    if (info->si_code <= 0) raise(signal);
  } else if (earlier.sa_flags & SA_SIGINFO) {
    earlier.sa_sigaction(signal, info, context);
  } else {
    earlier.sa_handler(signal);
  }
}

void OnSignal(int signal, siginfo_t* info, void* context) {
  Worker* worker = ThisWorker();
  if (worker != nullptr && signal == kInterruptSignal && info->si_code == SI_TKILL) {
    if (worker->is_in_kernel && *worker->is_stopped) _longjmp(worker->exit, kInterrupted);
  } else if (worker != nullptr && worker->is_in_kernel && info->si_code > 0) {
    worker->signal = signal;
    worker->address = info->si_addr;
    _longjmp(worker->exit, kSignalled);
  } else {
    PassOn(signal, info, context);
  }
}

void InstallHandlers() {
  pthread_key_create(&worker_key, nullptr);
  struct sigaction action = {};
  action.sa_sigaction = OnSignal;
  // With SA_NODEFER, jumping out of the handler leaves no signal blocked.
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART;
  for (int signal : kFaultSignals) {
    sigaction(signal, nullptr, &earlier_handlers[signal]);
    sigaction(signal, &action, nullptr);
  }
}

Worker& OwnWorker() {
  thread_local Worker worker;
  return worker;
}

void Fail(const abi::FaultSite& site) {
  Worker* worker = ThisWorker();
  worker->site = site;
  _longjmp(worker->exit, kFailed);
}

// Node makes a piped stdout non-blocking.
void WriteToStdout(const std::string& text, const std::atomic<bool>& is_stopped) {
  for (size_t done = 0; done < text.size() && !is_stopped;) {
    ssize_t written = write(STDOUT_FILENO, text.data() + done, text.size() - done);
    pollfd out = {STDOUT_FILENO, POLLOUT, 0};
    if (written >= 0) {
      done += written;
    } else if (errno == EAGAIN) {
      poll(&out, 1, -1);
    } else if (errno != EINTR) {
      return;
    }
  }
}

int Print(const char* format, va_list arguments) {
  // Measuring takes no lock, and meets any bad pointer while it still counts as the kernel's fault.
  va_list measured;
  va_copy(measured, arguments);
  int length = format == nullptr ? -1 : std::vsnprintf(nullptr, 0, format, measured);
  va_end(measured);
  if (length <= 0) return length;
  OutsideKernel outside;
  std::string text(length, '\0');
  std::vsnprintf(text.data(), text.size() + 1, format, arguments);
  WriteToStdout(text, *outside.worker.is_stopped);
  return length;
}

void* Allocate(unsigned long bytes) { return OutsideKernel().worker.heap->Allocate(bytes); }

bool Free(void* pointer) { return OutsideKernel().worker.heap->Free(pointer); }

long long Nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void Sleep(unsigned nanoseconds) {
  std::this_thread::sleep_for(std::chrono::nanoseconds(std::min(nanoseconds, kLongestSleepNanoseconds)));
}

char* FiberStacks() {
  char* stacks = OutsideKernel().worker.fibers.Stacks();
  if (stacks == nullptr) Fail({abi::FaultKind::kNoMemory, {}, nullptr, 0, nullptr});
  return stacks;
}

void SwitchFiber(unsigned from, unsigned to, void (*entry)()) {
  ThisWorker()->fibers.Switch(from, to, entry);
}

bool WaitForGrid() {
  Worker* worker = ThisWorker();
  if (worker->grid == nullptr) return false;
  const GridBarrier::Outcome outcome = OutsideKernel().worker.grid->Wait();
  if (outcome == GridBarrier::Outcome::kStopped) _longjmp(worker->exit, kInterrupted);
  return outcome == GridBarrier::Outcome::kPassed;
}

void Spin() {
  OutsideKernel outside;
  (*outside.worker.on_spin)();
  std::this_thread::yield();
}

Fault ReportedFault(const abi::FaultSite& site) {
  Fault fault;
  fault.kind = site.kind;
  fault.thread = site.thread;
  fault.file = site.file == nullptr ? "" : site.file;
  fault.line = site.line;
  fault.text = site.text == nullptr ? "" : site.text;
  return fault;
}

Fault SignalledFault(int signal, void* address) {
  Fault fault;
  fault.kind = signal == SIGFPE   ? abi::FaultKind::kBadArithmetic
               : signal == SIGILL ? abi::FaultKind::kBadInstruction
                                  : abi::FaultKind::kBadAddress;
  fault.position = reinterpret_cast<intptr_t>(address);
  return fault;
}

Ending Attempt(Worker& worker, const std::function<void()>& body) {
  switch (_setjmp(worker.exit)) {
    case kFailed:
      return kFailed;
    case kSignalled:
      return kSignalled;
    case kInterrupted:
      return kInterrupted;
  }
  worker.is_in_kernel = true;
  body();
  return kReturned;
}

}  // namespace

Worker::Worker() {
  static std::once_flag installed;
  std::call_once(installed, InstallHandlers);
  stack_t stack = {};
  stack.ss_sp = signal_stack.get();
  stack.ss_size = kSignalStackBytes;
  sigaltstack(&stack, nullptr);
  pthread_setspecific(worker_key, this);
}

Worker::~Worker() {
  pthread_setspecific(worker_key, nullptr);
  stack_t stack = {};
  stack.ss_flags = SS_DISABLE;
  sigaltstack(&stack, nullptr);
}

OutsideKernel::OutsideKernel() : worker(*ThisWorker()) { worker.is_in_kernel = false; }

OutsideKernel::~OutsideKernel() { worker.is_in_kernel = true; }

const abi::Services& KernelServices() {
  static constexpr abi::Services services = {Fail,  Print,       Allocate,    Free,        Nanoseconds,
                                             Sleep, FiberStacks, SwitchFiber, WaitForGrid, Spin};
  return services;
}

std::optional<Fault> RunKernelCode(Heap& heap, const std::atomic<bool>& is_stopped, GridBarrier* grid,
                                   const std::function<void()>& on_spin, const std::function<void()>& body) {
  Worker& worker = OwnWorker();
  worker.on_spin = &on_spin;
  worker.heap = &heap;
  worker.grid = grid;
  worker.is_stopped = &is_stopped;
  Ending ending = Attempt(worker, body);
  worker.is_in_kernel = false;
  if (ending == kFailed) return ReportedFault(worker.site);
  if (ending == kSignalled) return SignalledFault(worker.signal, worker.address);
  return std::nullopt;
}

pthread_t InterruptibleThread() {
  OwnWorker();
  return pthread_self();
}

void Interrupt(pthread_t thread) { pthread_kill(thread, kInterruptSignal); }

}  // namespace offload::host
