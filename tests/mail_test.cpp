// Raw mail through whole jobs, and the parts of reading it that no command shows.
#include <fmt/format.h>

#include <filesystem>
#include <fstream>

#include "data/mail/listing.h"
#include "data/mail/message.h"
#include "jobs/mail/sort.h"
#include "jobs/train/train.h"
#include "jobs/verify/verify.h"
#include "tests/support/backends.h"
#include "tests/support/scratch.h"

namespace nnsim::test {
namespace {

namespace fs = std::filesystem;

// Each folder shows in another part of a message.
constexpr std::pair<const char*, const char*> kFolders[] = {
    {"html", "Content-Type: text/html\n\n<p>caf&eacute; <b>menu</b></p>"},
    {"list", "List-Id: <talk.lists.example>\n\nhello"},
    {"scan", "Content-Type: application/pdf; name=scan.pdf\n\n%PDF"}};

void train_verify_and_sort(DeviceChoice device) {
  constexpr int kFiled = 8;
  const Scratch scratch;
  for (const auto& [folder, rest] : kFolders) {
    for (int n = 0; n <= kFiled; ++n) {
      scratch.write(n < kFiled ? fmt::format("mail/.{}/cur/{}:2,S", folder, n)
                               : fmt::format("mail/cur/{}:2,", folder),
                    fmt::format("From: u{0}@example.org\nSubject: note {0}\n{1}\n", n, rest));
    }
  }
  const Job job{.inputs = {scratch / "mail"}, .device_options = {device, 2}};
  const std::string model = scratch / "mail.nnsim";
  TrainJob training{job, model};
  training.options.epoch_count = 10;
  training.options.batch_size = 12;
  CHECK(run_train(training).read_report.document_count == 3 * kFiled);
  CHECK(run_verify({job, model}).scores.precision_at[0] == 1);

  const SortReport report = run_sort({job, model, 0.0, true});
  CHECK(report.device.starts_with("cpu") == (device == DeviceChoice::kCpu));
  for (const auto& [folder, rest] : kFolders)
    CHECK(fs::exists(scratch / fmt::format("mail/.{0}/cur/{0}:2,", folder)));
  CHECK(fs::is_empty(scratch / "mail/cur"));
}

TEST_CASE("raw mail goes through train, verify and sort [cpu]" * doctest::test_suite("cpu")) {
  train_verify_and_sort(DeviceChoice::kCpu);
}

TEST_CASE("raw mail goes through train, verify and sort [gpu]" * doctest::test_suite("gpu")) {
  train_verify_and_sort(DeviceChoice::kGpu);
}

TEST_CASE("a message's time is when it was received, or else its date") {
  const auto time_of = [](const std::string& fields) {
    return decode_message(RawMessage(fields + "From: a@b\n\ntext")).time;
  };
  const std::string date = "Date: Thu, 1 Jan 1970 02:00:00 +0100\n";
  CHECK(time_of(date) == 3600);
  CHECK(time_of("Received: by a;\n 2 Jan 1970 00:00:00 +0000\nReceived: by b; 3 Jan 1970 00:00:00 "
                "+0000\n" +
                date) == 86400);
  CHECK(time_of("Received: by a\n" + date) == 3600);
  CHECK(time_of("Date: soon\n") == 0);
}

TEST_CASE("a folder that is listed in windows gives each message once, while flags change") {
  const Scratch scratch;
  std::vector<std::string> expected;
  for (int n = 10; n < 60; ++n) scratch.write(expected.emplace_back(std::to_string(n)) + ":2,", "");
  for (const size_t window : {1, 7, 50, 51}) {
    SortedFiles files(scratch / "", window);
    std::vector<std::string> listed;
    while (const std::optional<std::string> name = files.read_next()) {
      listed.push_back(name->substr(0, 2));
      fs::rename(scratch / *name, scratch / (*name + 'S'));
    }
    CHECK(listed == expected);
  }
}

}  // namespace
}  // namespace nnsim::test
