// What the code generated for each kernel is made of. That code follows the user's macros, so the names that
// it uses are reserved ones.
#pragma once

#include "module.h"

namespace __gpu_offload {

// Arguments are packed in order, each at its own alignment.
template <class... Parameters>
constexpr unsigned long OffsetOf(unsigned index) {
  const unsigned long sizes[] = {sizeof(Parameters)..., 0}, alignments[] = {alignof(Parameters)..., 1};
  unsigned long offset = 0;
  for (unsigned i = 0;; offset += sizes[i++]) {
    offset = (offset + alignments[i] - 1) / alignments[i] * alignments[i];
    if (i == index) return offset;
  }
}

template <unsigned...>
struct Indexes {};
template <unsigned kCount, unsigned... kRest>
struct CountTo : CountTo<kCount - 1, kCount - 1, kRest...> {};
template <unsigned... kAll>
struct CountTo<0, kAll...> {
  using Type = Indexes<kAll...>;
};

#ifdef __GPU_OFFLOAD_CHECKED__

// A call of its own keeps the compiler from merging threads' accesses.
template <auto kKernel, class... Parameters>
[[gnu::noinline, gnu::flatten]] void RunThread(Parameters... arguments) {
  kKernel(arguments...);
}

template <auto kKernel, class... Parameters>
[[gnu::noinline, gnu::no_sanitize_thread]] void LoopOverThreads(unsigned first, unsigned end,
                                                                Parameters... arguments) {
  if (first == 0) threadIdx = {0, 0, 0};
  for (Checker* const own = checker;;) {
    own->StartTrail(first, __GPU_OFFLOAD_FRAME);
    own->SwitchThread(first);
    RunThread<kKernel, Parameters...>(arguments...);
    if (has_fibers || ++first == end) return;
    if (++threadIdx.x < blockDim.x) continue;
    threadIdx.x = 0;
    if (++threadIdx.y == blockDim.y) threadIdx = {0, 0, threadIdx.z + 1};
  }
}

#else

template <auto kKernel, class... Parameters>
[[gnu::always_inline]] inline void LoopOverThreads(unsigned first, unsigned end, Parameters... arguments) {
  const unsigned width = blockDim.x, origin = blockIdx.x * blockDim.x;
  uint3 at = {first, 0, 0};
  if (first >= width) at = {first % width, first / width % blockDim.y, first / width / blockDim.y};
  for (unsigned left = end - first; left != 0;) {
    // The loop counts the usual `int i = blockIdx.x * blockDim.x + threadIdx.x`. The compiler then cancels
    // the origin, and sees an index that cannot wrap, which it needs in order to vectorise.
    const int start = origin + at.x;
    unsigned count = width - at.x < left ? width - at.x : left;
    if (start > 0 && count - 1 > unsigned(__INT_MAX__ - start)) count = __INT_MAX__ - start + 1;
    const int last = start + int(count - 1);
    threadIdx.y = at.y;
    threadIdx.z = at.z;
    for (int i = start;; ++i) {
      threadIdx.x = unsigned(i) - origin;
      kKernel(arguments...);
      if (has_fibers) return;
      if (i >= last) break;
    }
    left -= count;
    if ((at.x += count) < width) continue;
    at.x = 0;
    if (++at.y == blockDim.y) at = {0, 0, at.z + 1};
  }
}

#endif

// Its instances do nothing; their mangled names carry the numbers out of the object file.
template <unsigned long...>
[[gnu::used]] void __numbers() {}
template <class Signature, unsigned kKernelIndex>
[[gnu::used]] void __types() {}

// The C++ ABI passes such a class as the address of a copy, which its constructor makes.
template <class T>
constexpr bool IsPassedByAddress() {
  if (!__is_class(T) && !__is_union(T)) return false;
  const bool copies = __is_constructible(T, const T&), moves = __is_constructible(T, T &&);
  return (copies && !__is_trivially_constructible(T, const T&)) ||
         (moves && !__is_trivially_constructible(T, T &&)) || !(copies || moves);
}

// How a parameter is stored among the arguments, held by the thread loop, and given to the kernel.
template <class Parameter, bool = IsPassedByAddress<Parameter>()>
struct Passed {
  using Stored = Parameter;
  using Held = Parameter;
  using Given = Parameter;
  static Held& From(const char* argument) { return *(Held*)argument; }
};
template <class Referred>
struct Passed<Referred&, false> {
  using Stored = Referred*;
  using Held = Referred&;
  using Given = Referred&;
  static Held From(const char* argument) { return **(Stored*)argument; }
};
// A GPU copies its bytes, and runs neither its constructor nor its destructor.
template <class Class>
struct Passed<Class, true> {
  struct alignas(Class) Stored {
    char bytes[sizeof(Class)];
  };
  using Held = Stored;
  using Given = Stored&;
  static Held& From(const char* argument) { return *(Held*)argument; }
};

template <auto kKernel, class... Parameters>
void CallWithBytes(typename Passed<Parameters>::Held... arguments) {
  // Unless it is hidden, Clang takes a call through another type for one that is never made.
  auto* kernel = (void (*)(typename Passed<Parameters>::Given...))kKernel;
  __asm__("" : "+r"(kernel));
  kernel(arguments...);
}

template <auto kKernel, class Order, class... Parameters>
struct Entry;

template <auto kKernel, unsigned... kIndex, class... Parameters>
struct Entry<kKernel, Indexes<kIndex...>, Parameters...> {
  template <unsigned kAt>
  static constexpr unsigned long kOffset = OffsetOf<typename Passed<Parameters>::Stored...>(kAt);

  [[gnu::flatten]] static void __run([[maybe_unused]] const char* arguments, unsigned first, unsigned end) {
    constexpr auto kCalled = [] {
      if constexpr ((IsPassedByAddress<Parameters>() || ...))
        return &CallWithBytes<kKernel, Parameters...>;
      else
        return kKernel;
    }();
    LoopOverThreads<kCalled, typename Passed<Parameters>::Held...>(
        first, end, Passed<Parameters>::From(arguments + kOffset<kIndex>)...);
  }

  template <unsigned kKernelIndex>
  static constexpr auto __layout =
      &__numbers<kKernelIndex, kOffset<kIndex>..., sizeof(typename Passed<Parameters>::Stored)...>;
};

template <auto kKernel, class... Parameters>
Entry<kKernel, typename CountTo<sizeof...(Parameters)>::Type, Parameters...> EntryFor(
    void (*)(Parameters...));

template <auto kKernel>
using __entry = decltype(EntryFor<kKernel>(kKernel));

using __module = Module;
constexpr Module __module_with(void* const* addresses) { return {EnterModule, RunModuleBlock, addresses}; }

}  // namespace __gpu_offload
