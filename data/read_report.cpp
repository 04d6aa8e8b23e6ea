#include "data/read_report.h"

namespace nnsim {

void ReadReport::add(const ReadReport& other) {
  document_count += other.document_count;
  if (bad.count == 0) first_error = other.first_error;
  for (const auto kind : kOccurrenceKinds) {
    const Occurrences& added = other.*kind;
    Occurrences& total = this->*kind;
    const int64_t count = total.count + added.count;
    for (const Location& location : added.locations) total.add(location.path, location.line);
    total.count = count;
  }
  file_schemas.append_range(other.file_schemas);
  bad_messages += other.bad_messages;
  backlog_messages += other.backlog_messages;
  unfiled_messages += other.unfiled_messages;
  for (const auto& [folder, count] : other.unlearned_folders) unlearned_folders[folder] += count;
  matched_folders.insert_range(other.matched_folders);
  unmatched_folders.insert_range(other.unmatched_folders);
  for (const std::string& pattern : matched_folders) unmatched_folders.erase(pattern);
}

}  // namespace nnsim
