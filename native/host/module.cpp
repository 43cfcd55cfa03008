#include "host/module.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <stdexcept>

namespace offload::host {

Module::Module(const std::string& bytes) : file_(memfd_create("gpu-offload", MFD_CLOEXEC)) {
  if (file_ < 0) throw std::runtime_error(std::string("memfd_create: ") + std::strerror(errno));
  for (size_t done = 0; done < bytes.size();) {
    ssize_t written = write(file_, bytes.data() + done, bytes.size() - done);
    if (written < 0 && errno != EINTR) Refuse(std::string("write: ") + std::strerror(errno));
    if (written > 0) done += written;
  }
  handle_ = dlopen(Path().c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle_ == nullptr) Refuse(dlerror());
  exports_ = static_cast<const abi::Module*>(dlsym(handle_, "__gpu_offload_module"));
  if (exports_ == nullptr) Refuse(dlerror());
}

Module::~Module() { Close(); }

void Module::Refuse(const std::string& reason) {
  Close();
  throw std::runtime_error(reason);
}

// The loader knows a library by its path, so the descriptor's number stays taken while the library is loaded.
void Module::Close() {
  if (handle_ != nullptr) dlclose(handle_);
  if (dlopen(Path().c_str(), RTLD_NOW | RTLD_NOLOAD) == nullptr) close(file_);
}

std::string Module::Path() const { return "/proc/self/fd/" + std::to_string(file_); }

}  // namespace offload::host
