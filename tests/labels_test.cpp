#include "common/base/labels.h"

#include <map>

#include "tests/support/backends.h"

namespace nnsim::test::label_tables {
namespace {

TEST_CASE("labels are numbered as they first appear, as a map would number them") {
  Random random(3);
  std::vector<std::string> names(20000);
  for (std::string& name : names)
    name = std::string(random.next_int(3) * 9, 'x') + std::to_string(random.next_int(3000));
  Documents documents;
  RaggedArray expected;
  std::map<std::string, int32_t> ids;
  for (const std::string& name : names) {
    documents.labels.emplace_back(name);
    expected.values.push_back(ids.emplace(name, ids.size()).first->second);
    if (random.next_int(3) > 0 && &name != &names.back()) continue;
    documents.add("");
    expected.finish_row();
  }
  LabelTable table;
  RaggedArray actual;
  table.encode_labels(documents, actual);
  CHECK(actual.starts == expected.starts);
  CHECK(actual.values == expected.values);
  REQUIRE(table.get_names().size() == ids.size());
  CHECK(std::ranges::all_of(ids, [&](const auto& entry) {
    return table.get_names()[entry.second] == entry.first &&
           table.get_or_add(entry.first) == entry.second;
  }));
}

}  // namespace
}  // namespace nnsim::test::label_tables
