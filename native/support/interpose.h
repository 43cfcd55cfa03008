#pragma once

#include <type_traits>

namespace offload {

template <auto& kFunction, typename Wrapper, typename = std::remove_reference_t<decltype(kFunction)>>
struct Interposer;

template <auto& kFunction, typename Wrapper, typename Returned, typename... Parameters>
struct Interposer<kFunction, Wrapper, Returned (*)(Parameters...)> {
  static inline Returned (*original)(Parameters...);
  static inline const Wrapper* wrapper;

  static Returned Call(Parameters... arguments) { return (*wrapper)(original, arguments...); }
};

// From now on, calls through the pointer `kFunction` go to `wrapper(original, arguments...)`. It is done
// once, before anybody calls it. A function that the library lacks stays null.
template <auto& kFunction, typename Wrapper>
void Interpose(Wrapper wrapper) {
  using Slot = Interposer<kFunction, Wrapper>;
  if (kFunction == nullptr) return;
  static const Wrapper kept = wrapper;
  Slot::original = kFunction;
  Slot::wrapper = &kept;
  kFunction = Slot::Call;
}

}  // namespace offload
