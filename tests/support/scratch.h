#pragma once

#include <doctest/doctest.h>

#include <filesystem>
#include <fstream>
#include <sstream>

namespace nnsim::test {

// A temporary directory, which is removed with its contents on destruction.
class Scratch {
 public:
  Scratch() : path_(std::filesystem::temp_directory_path() / "nnsim-test-XXXXXX") {
    REQUIRE(mkdtemp(path_.data()) != nullptr);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { std::filesystem::remove_all(path_); }

  std::string operator/(const std::string& name) const {
    return std::filesystem::path(path_) / name;
  }
  void write(const std::string& name, const std::string& bytes) const {
    std::filesystem::create_directories(std::filesystem::path(*this / name).parent_path());
    std::ofstream(*this / name) << bytes;
  }
  std::string read(const std::string& name) const {
    return (std::ostringstream() << std::ifstream(*this / name).rdbuf()).str();
  }

 private:
  std::string path_;
};

}  // namespace nnsim::test
