// Adds a header field to a document for each match of a model's lexicon.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/base/documents.h"

namespace nnsim {

class Backend;
class Matcher;
class ThreadPool;
struct PatternTable;

class Tagger {
 public:
  // With a null table, add_tags returns its argument.
  Tagger(Backend& backend, ThreadPool& pool, std::shared_ptr<const PatternTable> table);
  ~Tagger();

  const std::shared_ptr<const PatternTable>& get_table() const { return table_; }
  // Returns the texts and fields, plus a field "tag=NAME" per match, valid until the next call.
  const Documents& add_tags(const Documents& documents);

 private:
  std::shared_ptr<const PatternTable> table_;
  std::unique_ptr<Matcher> matcher_;
  std::vector<std::string> fields_;
  Documents tagged_;
};

}  // namespace nnsim
