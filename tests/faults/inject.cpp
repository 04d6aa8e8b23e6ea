// Preloaded into nnsim by the tests. It numbers the calls that change files, and at call
// NN_FAULT_AT does what NN_FAULT says: "kill" the process, with half of a write done; or have the
// disk "full" from then on; or "stop" the process until it is continued. With "no-flags", renameat2
// behaves as on NFS. At exit, the number of calls is written to the file NN_FAULT_COUNT.
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace {

std::atomic<long> calls = 0;

std::string_view setting(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// Whether the call fails for want of space. `half` is the part of it that a fault lets through.
template <class Half>
bool fails(const Half& half) {
  const long call = ++calls;
  const long at = std::strtol(setting("NN_FAULT_AT").data(), nullptr, 10);
  if (at == 0 || call < at) return false;
  if (setting("NN_FAULT") == "stop") {
    if (call == at) std::raise(SIGSTOP);
    return false;
  }
  if (call == at) half();
  if (setting("NN_FAULT") == "kill") std::raise(SIGKILL);
  errno = ENOSPC;
  return true;
}

bool fails() {
  return fails([] {});
}

[[gnu::destructor]] void write_count() {
  if (std::FILE* file = std::fopen(setting("NN_FAULT_COUNT").data(), "w")) {
    std::fprintf(file, "%ld\n", calls.load());
    std::fclose(file);
  }
}

}  // namespace

extern "C" {

ssize_t write(int file, const void* bytes, size_t size) {
  struct stat status{};
  const bool on_disk = fstat(file, &status) == 0 && S_ISREG(status.st_mode);
  if (on_disk && fails([&] { syscall(SYS_write, file, bytes, size / 2); })) return -1;
  return syscall(SYS_write, file, bytes, size);
}

// Killing a process loses nothing that it has written, so the tests need not wait for the disk.
int fsync(int /*file*/) { return fails() ? -1 : 0; }
int fdatasync(int /*file*/) { return fails() ? -1 : 0; }

int mkdir(const char* path, mode_t mode) noexcept {
  if (access(path, F_OK) != 0 && fails()) return -1;
  return static_cast<int>(syscall(SYS_mkdir, path, mode));
}

int renameat2(int from_folder, const char* from, int to_folder, const char* to,
              unsigned flags) noexcept {
  if (setting("NN_FAULT") == "no-flags") {
    errno = EINVAL;
    return -1;
  }
  if (fails()) return -1;
  return static_cast<int>(syscall(SYS_renameat2, from_folder, from, to_folder, to, flags));
}
}
