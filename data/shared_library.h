// A shared library that is loaded on first use, so that it adds nothing to the start-up time.
#pragma once

namespace nnsim {

// The library stays loaded until the process exits.
class SharedLibrary {
 public:
  SharedLibrary(const char* file, const char* package);

 protected:
  void* find_symbol(const char* symbol) const;

 private:
  const char* package_;
  void* handle_;
};

// Declares a member that has the name and type of a library function, and points to it.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define NN_IMPORT(function) \
  decltype(&::function) function = reinterpret_cast<decltype(&::function)>(find_symbol(#function))
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace nnsim
