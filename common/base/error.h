#pragma once

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>

namespace nnsim {

// A failed job. The message has the cause, and a remedy on its second line.
class Error : public std::runtime_error {
 public:
  Error(const std::string& cause, const std::string& hint)
      : std::runtime_error(cause + "\n  " + hint) {}
};

// An option that is invalid for any input.
class UsageError : public Error {
 public:
  using Error::Error;
};

// The job needs more memory than its device has free.
class DeviceOutOfMemoryError : public Error {
 public:
  using Error::Error;
};

// A value in a stored file is invalid. Its reader adds the file's name and rethrows an InputError.
class CorruptFieldError : public std::runtime_error {
 public:
  CorruptFieldError(const std::string& name, const std::string& value, const std::string& expected)
      : std::runtime_error(name + " is " + value + "; expected " + expected) {}
};

inline void require_range(std::string_view name, int64_t value, int64_t min, int64_t max) {
  if (value >= min && value <= max) return;
  throw CorruptFieldError(std::string(name), std::to_string(value),
                          std::to_string(min) + " to " + std::to_string(max));
}

// A position in a file. Line 0 denotes the file as a whole.
struct Location {
  std::string path;
  int64_t line = 0;
};

class InputError : public Error {
 public:
  InputError(const Location& location, const std::string& cause, const std::string& hint)
      : Error((location.line > 0 ? location.path + ":" + std::to_string(location.line)
                                 : location.path) +
                  ": " + cause,
              hint) {}
};

class SystemError : public InputError {
 public:
  SystemError(int code, const std::string& path, const char* action, const char* hint)
      : InputError({path}, std::string("cannot ") + action + ": " + std::strerror(code), hint),
        error_number(code) {}

  int error_number;  // errno
};

// Throws the errno of the system call that has just failed.
[[noreturn]] inline void throw_errno(const std::string& path, const char* action,
                                     const char* hint) {
  throw SystemError(errno, path, action, hint);
}

}  // namespace nnsim
