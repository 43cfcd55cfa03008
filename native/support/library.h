#pragma once

#include <string>

namespace offload {

// A shared library opened at run time. One that loads is never closed: vendors' threads outlive us.
class Library {
 public:
  explicit Library(const std::string& file);

  // Empty while the library and every required symbol were found.
  const std::string& error() const { return error_; }

  // The file that the loader resolved, once a symbol has been found in it.
  const std::string& path() const { return path_; }

  // `symbol` is exact. A call's versions differ in ABI, so there is no fall-back between them.
  template <typename Function>
  void Bind(Function& function, const char* symbol, bool required = true) {
    function = reinterpret_cast<Function>(Find(symbol, required));
  }

 private:
  void* Find(const char* symbol, bool required);

  void* handle_;
  std::string path_;
  std::string error_;
};

}  // namespace offload
