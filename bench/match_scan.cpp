// Times nnsim's matcher on lines that are in memory, and prints a JSON object of seconds.
// Usage: match-scan LEXICON TEXT words|substrings cpu|gpu THREADS [BYTES]
// With BYTES, it also times the device alone, on folded copies of the text of about that size.
#include <fmt/format.h>

#include "bench/timing.h"
#include "common/match/matcher.h"
#include "jobs/match/lexicon.h"

namespace nnsim {
namespace {

void time_device(Backend& backend, Scanner& scanner, Matcher::Texts lines, int64_t size_bytes) {
  FoldedText folded;
  int64_t copies = 0;
  for (; copies == 0 || folded.size() < size_bytes; ++copies) {
    for (const std::string_view line : lines) folded.append(line, {});
  }
  const int64_t size = folded.size();
  const std::span bytes(folded.view().bytes, size + kScanPaddingBytes);
  const Array<uint8_t> staged(
      scanner.get_pinned_memory() != nullptr ? *scanner.get_pinned_memory() : get_host_memory(),
      bytes);
  Array<uint8_t> resident(backend.get_device_memory(), bytes);
  int64_t from_host = 0;
  int64_t from_device = 0;
  const double copy = measure_min_seconds(
      [&] { backend.get_device_memory().upload(resident.data(), staged.data(), size); });
  const double pinned =
      measure_min_seconds([&] { from_host = scanner.count({staged.data(), size}, 0); });
  const double alone =
      measure_min_seconds([&] { from_device = scanner.count_resident({resident.data(), size}); });
  fmt::print(
      R"("bytes": {}, "copies": {}, "copy": {}, "pinned": {}, "resident": {}, "counts": [{}, {}], )",
      size, copies, copy, pinned, alone, from_host, from_device);
}

void run(std::span<const std::string> arguments) {
  ExecutionContext context = create_context(arguments[3], arguments[4]);
  const std::string text = read_file(arguments[1]);
  const std::vector<std::string_view> lines = split_lines(text);

  const Stopwatch building;
  const OpenedLexicon lexicon = open_lexicon({arguments[0]}, {false, arguments[2] == "substrings"});
  Matcher matcher(context.get_backend(), context.get_pool(), lexicon.table, false);
  const double build = building.get_seconds();
  int64_t count = 0;
  const double scan = measure_min_seconds([&] { count = matcher.count(lines); });
  fmt::print("{{");
  if (arguments.size() > 5)
    time_device(context.get_backend(), matcher.get_scanner(), lines, std::stoll(arguments[5]));
  fmt::print("\"build\": {}, \"scan\": {}, \"count\": {}}}\n", build, scan, count);
}

}  // namespace
}  // namespace nnsim

int main(int count, char** values) {
  return nnsim::run_benchmark(count, values, 5,
                              "match-scan LEXICON TEXT words|substrings cpu|gpu THREADS [BYTES]",
                              nnsim::run);
}
