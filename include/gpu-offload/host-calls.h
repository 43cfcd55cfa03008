// Lets a kernel call the JavaScript functions given to serveHostCalls. It needs C++11 and sm_70, from
// which on a thread that waits cannot starve the others of its warp.
//
//   auto price = gpu_offload::call<float>("price", item);
//   if (!price.ok) return;
//   total += price.value;
#pragma once

struct __half;
struct __nv_bfloat16;

// Word 0 is the mailbox's address, and each of the others locks one slot. The locks are here because atomics
// on host memory are not portable. Relocatable units must share one, and nvlink merges only inline variables.
// clang-format off
extern "C" {
#if defined(__CUDACC_RDC__) && __cplusplus >= 201703L
inline
#endif
__device__ unsigned long long gpu_offload_host_calls[65] = {0};
}
// clang-format on

namespace gpu_offload {

// If `ok` is false the launch has failed, `value` is zero, and the kernel should return.
template <class T>
class Result {
 public:
  bool ok;
  T value;
};

template <>
class Result<void> {
 public:
  bool ok;
};

template <class T>
class Array {
 public:
  T* data;
  size_t length;
};

// Elements in any memory, which the handler gets as a typed array. Unless const, they are copied back.
template <class T>
__device__ inline Array<T> array(T* data, size_t length) {
  return {data, length};
}

// The layout and the codes are shared with the library's JavaScript side.
namespace detail {

using Word = unsigned long long;

constexpr unsigned kSlots = 64;
constexpr unsigned kSlotWords = 512;
constexpr unsigned kShortestNap = 256;  // nanoseconds
constexpr unsigned kLongestNap = 65536;

enum : unsigned { kAsked = 1, kAnswered = 3 };
enum : unsigned { kServing = 0, kGaveUp = 2 };
enum : unsigned { kF16 = 8, kBf16, kF32, kF64, kBool, kVoid, kText, kArray = 0x100, kWritable = 0x200 };

// Pinned host memory.
class Mailbox {
 public:
  unsigned status;  // once it is not kServing, it stays so until the launch has ended
  unsigned pulse;   // changes while JavaScript is responsive
  Word patience;    // clock cycles to wait without a pulse
  unsigned states[kSlots];
  // The item count and the result's type, the result, then each item's size and type followed by its bytes.
  Word slots[kSlots][kSlotWords];
};

template <class T>
class Type {
  static_assert(sizeof(T) == 0, "a host call takes numbers, bools, strings and gpu_offload::array()");
};

#define GPU_OFFLOAD_TYPE(T, value)          \
  template <>                               \
  class Type<T> {                           \
   public:                                  \
    static constexpr unsigned code = value; \
  };
#define GPU_OFFLOAD_INTEGER(T) \
  GPU_OFFLOAD_TYPE(T, (sizeof(T) == 8 ? 6 : sizeof(T) / 2 * 2) + (static_cast<T>(-1) > 0))
GPU_OFFLOAD_INTEGER(char)
GPU_OFFLOAD_INTEGER(signed char)
GPU_OFFLOAD_INTEGER(unsigned char)
GPU_OFFLOAD_INTEGER(short)
GPU_OFFLOAD_INTEGER(unsigned short)
GPU_OFFLOAD_INTEGER(int)
GPU_OFFLOAD_INTEGER(unsigned)
GPU_OFFLOAD_INTEGER(long)
GPU_OFFLOAD_INTEGER(unsigned long)
GPU_OFFLOAD_INTEGER(long long)
GPU_OFFLOAD_INTEGER(unsigned long long)
GPU_OFFLOAD_TYPE(__half, kF16)
GPU_OFFLOAD_TYPE(__nv_bfloat16, kBf16)
GPU_OFFLOAD_TYPE(float, kF32)
GPU_OFFLOAD_TYPE(double, kF64)
GPU_OFFLOAD_TYPE(bool, kBool)
GPU_OFFLOAD_TYPE(void, kVoid)
#undef GPU_OFFLOAD_INTEGER
#undef GPU_OFFLOAD_TYPE

class Item {
 public:
  const void* data;
  size_t bytes;
  unsigned type;
};

template <class T>
__device__ inline Item item(const T& value) {
  return {&value, sizeof(T), Type<T>::code};
}

template <class T>
__device__ inline Item item(const Array<T>& elements) {
  return {elements.data, elements.length * sizeof(T), Type<T>::code | kArray | kWritable};
}

template <class T>
__device__ inline Item item(const Array<const T>& elements) {
  return {elements.data, elements.length * sizeof(T), Type<T>::code | kArray};
}

__device__ inline Item item(const char* text) {
  size_t length = 0;
  while (text != nullptr && text[length] != 0) ++length;
  return {text, length, kText};
}

__device__ inline Item item(char* text) { return item(static_cast<const char*>(text)); }

// Whole words cross the bus, since each access to host memory is a transaction of its own.
__device__ inline void store(volatile Word* target, const void* source, size_t bytes) {
  const unsigned char* from = static_cast<const unsigned char*>(source);
  for (size_t at = 0; at < bytes; at += 8) {
    Word word = 0;
    for (unsigned i = 0; i < 8 && at + i < bytes; ++i) word |= Word{from[at + i]} << (8 * i);
    target[at / 8] = word;
  }
}

__device__ inline void load(const void* target, const volatile Word* source, size_t bytes) {
  unsigned char* to = static_cast<unsigned char*>(const_cast<void*>(target));
  for (size_t at = 0; at < bytes; at += 8) {
    const Word word = source[at / 8];
    for (unsigned i = 0; i < 8 && at + i < bytes; ++i)
      to[at + i] = static_cast<unsigned char>(word >> (8 * i));
  }
}

// Items that do not fit are left out, and the host then fails the call.
__device__ inline void write_request(volatile Word* slot, const Item* items, unsigned count,
                                     unsigned result) {
  slot[0] = count | Word{result} << 32;
  size_t at = 2;
  for (unsigned i = 0; i < count && at < kSlotWords; ++i) {
    const bool fits = items[i].bytes <= (kSlotWords - at - 1) * 8;
    slot[at++] = (fits ? items[i].bytes : kSlotWords * 8) | Word{items[i].type} << 32;
    if (!fits) return;
    store(slot + at, items[i].data, items[i].bytes);
    at += (items[i].bytes + 7) / 8;
  }
}

__device__ inline void read_answer(const volatile Word* slot, const Item* items, unsigned count,
                                   Item result) {
  load(result.data, slot + 1, result.bytes);
  size_t at = 2;
  for (unsigned i = 0; i < count; ++i) {
    if (items[i].type & kWritable) load(items[i].data, slot + at + 1, items[i].bytes);
    at += 1 + (items[i].bytes + 7) / 8;
  }
}

__device__ inline void nap(unsigned& nanoseconds, unsigned longest) {
  __nanosleep(nanoseconds);
  if (nanoseconds < longest) nanoseconds *= 2;
}

// The device keeps its own deadline because JavaScript may be stuck in a driver call that waits for this
// kernel.
__device__ inline bool await_answer(volatile Mailbox* mailbox, unsigned slot) {
  unsigned pulse = 0;
  unsigned nanoseconds = kShortestNap;
  Word silence = 0;
  long long before = clock64();
  while (mailbox->states[slot] != kAnswered) {
    nap(nanoseconds, kLongestNap / 8);
    const long long now = clock64();
    const Word elapsed = static_cast<Word>(now - before);
    before = now;
    // A block that was preempted may resume under another multiprocessor's clock.
    if (elapsed < (Word{1} << 30)) silence += elapsed;
    if (nanoseconds < kLongestNap / 8) continue;

    if (mailbox->status != kServing) return false;
    const unsigned latest = mailbox->pulse;
    if (latest != pulse) {
      pulse = latest;
      silence = 0;
    } else if (silence > mailbox->patience) {
      mailbox->status = kGaveUp;
      return false;
    }
  }
  return true;
}

// The caller holds the slot's lock.
__device__ inline bool converse(volatile Mailbox* mailbox, unsigned slot, const Item* items, unsigned count,
                                Item result) {
  // After a failure, the host may still be reading what the slot's last holder left.
  if (mailbox->status != kServing) return false;
  write_request(mailbox->slots[slot], items, count, result.type);
  __threadfence_system();
  mailbox->states[slot] = kAsked;
  __threadfence_system();
  if (!await_answer(mailbox, slot)) return false;
  __threadfence_system();
  read_answer(mailbox->slots[slot], items, count, result);
  return true;
}

__device__ __noinline__ inline bool exchange(const Item* items, unsigned count, Item result) {
  volatile Word* shared = gpu_offload_host_calls;
  volatile Mailbox* mailbox = reinterpret_cast<volatile Mailbox*>(shared[0]);
  // Only another runtime can get here: this one launches nothing of a module that has no mailbox.
  if (mailbox == nullptr) __trap();
  if (mailbox->status != kServing) return false;

  const unsigned thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
  unsigned slot = thread + 33 * (blockIdx.x + blockIdx.y + blockIdx.z);
  unsigned nanoseconds = kShortestNap;
  bool ok = false;
  // A lock's holder waits only for the host, never for another thread.
  for (bool done = false; !done; ++slot) {
    slot %= kSlots;
    Word* lock = gpu_offload_host_calls + 1 + slot;
    if (shared[1 + slot] == 0 && atomicCAS(lock, Word{0}, Word{1}) == 0) {
      __threadfence_system();
      ok = converse(mailbox, slot, items, count, result);
      __threadfence_system();
      atomicExch(lock, Word{0});
      done = true;
    } else {
      nap(nanoseconds, kLongestNap);
    }
  }
  return ok;
}

template <class T>
__device__ inline Item room(Result<T>& result) {
  return item(result.value);
}

__device__ inline Item room(Result<void>&) { return {nullptr, 0, kVoid}; }

}  // namespace detail

// Calls the handler of that name and waits for it. Any thread may call at any time, diverged or not.
template <class T = void, class... Arguments>
__device__ inline Result<T> call(const char* name, Arguments... arguments) {
  const detail::Item items[] = {detail::item(name), detail::item(arguments)...};
  Result<T> result{};
  result.ok = detail::exchange(items, 1 + sizeof...(Arguments), detail::room(result));
  return result;
}

}  // namespace gpu_offload
