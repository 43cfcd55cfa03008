#pragma once

#include <setjmp.h>

#include <memory>

namespace offload::host {

// One native thread's fiber stacks, and the switch for processors that kernels have no assembly for.
class Fibers {
 public:
  ~Fibers();

  // Mapped on first use. Null when out of memory.
  char* Stacks();
  void Switch(unsigned from, unsigned to, void (*entry)());

 private:
  void Start(unsigned index, void (*entry)());

  char* stacks_ = nullptr;
  std::unique_ptr<jmp_buf[]> contexts_;
};

}  // namespace offload::host
