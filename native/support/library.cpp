#include "support/library.h"

#include <dlfcn.h>

namespace offload {

Library::Library(const std::string& file) : handle_(dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) error_ = dlerror();
}

void* Library::Find(const char* symbol, bool required) {
  if (handle_ == nullptr) return nullptr;
  void* address = dlsym(handle_, symbol);
  Dl_info where;
  if (address != nullptr && path_.empty() && dladdr(address, &where) != 0) path_ = where.dli_fname;
  if (address == nullptr && required && error_.empty()) error_ = std::string("it has no symbol ") + symbol;
  return address;
}

}  // namespace offload
