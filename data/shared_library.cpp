#include "data/shared_library.h"

#include <dlfcn.h>

#include "common/base/error.h"

namespace nnsim {
namespace {

[[noreturn]] void throw_load_error(const char* package) {
  throw Error(std::string("a library that this input needs cannot be loaded: ") + dlerror(),
              std::string("Install the package ") + package + ".");
}

}  // namespace

SharedLibrary::SharedLibrary(const char* file, const char* package)
    : package_(package), handle_(dlopen(file, RTLD_LAZY | RTLD_LOCAL)) {
  if (handle_ == nullptr) throw_load_error(package_);
}

void* SharedLibrary::find_symbol(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) throw_load_error(package_);
  return address;
}

}  // namespace nnsim
