// Counts of the records that reading skipped or altered.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "data/parse_error.h"
#include "data/record_batch.h"

namespace nnsim {

// The number of records of one kind, and the locations of the first kMaxLocations.
struct Occurrences {
  static constexpr int64_t kMaxLocations = 5;

  int64_t count = 0;
  std::vector<Location> locations;

  void add(const std::string& path, int64_t line, int64_t added_count = 1) {
    if (added_count > 0 && std::ssize(locations) < kMaxLocations) locations.push_back({path, line});
    count += added_count;
  }
};

// Nothing is dropped silently: every record that does not become a document is counted here.
struct ReadReport {
  int64_t document_count = 0;
  Occurrences blank;             // skipped
  Occurrences repeated_headers;  // skipped
  Occurrences unlabelled;        // skipped
  Occurrences bad;               // skipped, or replaced by an empty document
  ParseError first_error;
  Occurrences empty_documents;  // labelled documents without content, which are used
  Occurrences missing_values;   // in numeric features
  Occurrences empty_files;
  Occurrences ignored_files;
  Occurrences skipped_files;  // in class directories that --folder or --skip-folder excludes
  std::vector<FileSchema> file_schemas;  // one for each source

  int64_t backlog_messages = 0;  // inbox messages in ReadOptions::backlog
  int64_t bad_messages = 0;      // e-mail messages among `bad`, which never stop a job
  Occurrences deleted_messages;  // skipped
  Occurrences folder_data;       // an IMAP server's pseudo-messages, which are skipped
  Occurrences cut_messages;      // truncated to kMaxRecordBytes, and used
  Occurrences joined_messages;   // files that seem to hold several messages, used as one
  int64_t unfiled_messages = 0;  // skipped, because none of their mail folders is a label
  std::map<std::string, int64_t> unlearned_folders;  // the message count of each skipped folder
  // The patterns of --folder and --skip-folder that have, and have not, matched a mail folder.
  std::set<std::string> matched_folders;
  std::set<std::string> unmatched_folders;

  static constexpr Occurrences ReadReport::* kOccurrenceKinds[] = {
      &ReadReport::blank,         &ReadReport::repeated_headers, &ReadReport::unlabelled,
      &ReadReport::bad,           &ReadReport::empty_documents,  &ReadReport::empty_files,
      &ReadReport::ignored_files, &ReadReport::deleted_messages, &ReadReport::folder_data,
      &ReadReport::cut_messages,  &ReadReport::joined_messages,  &ReadReport::missing_values,
      &ReadReport::skipped_files};

  // Appends the report on later input.
  void add(const ReadReport& other);
  void add_bad(const Location& location, const ParseError& error) {
    if (bad.count == 0) first_error = error;
    bad.add(location.path, location.line);
  }
  InputError make_first_error() const { return first_error.locate(bad.locations.at(0)); }
};

}  // namespace nnsim
