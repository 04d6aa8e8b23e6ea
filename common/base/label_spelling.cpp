#include "common/base/label_spelling.h"

#include <utf8proc.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "common/base/labels.h"

namespace nnsim {
namespace {

// Returns "1" for "1.0", and any other name unchanged.
std::string_view strip_zero_fraction(std::string_view name) {
  const size_t point = name.find_first_not_of("0123456789", name.starts_with('-') ? 1 : 0);
  const bool has_zero_fraction = point != name.npos && point > 0 && name[point - 1] != '-' &&
                                 name[point] == '.' && point + 1 < name.size() &&
                                 name.find_first_not_of('0', point + 1) == name.npos;
  return has_zero_fraction ? name.substr(0, point) : name;
}

}  // namespace

std::string get_label_key(std::string_view name) {
  std::string key;
  for (std::string_view rest = strip_zero_fraction(name); !rest.empty();) {
    int32_t code = 0;
    const ssize_t size =
        utf8proc_iterate(reinterpret_cast<const uint8_t*>(rest.data()), std::ssize(rest), &code);
    // A fastText model's labels may be any bytes.
    if (size < 0 || size == std::ssize(name)) return std::string(name);
    uint8_t bytes[4];
    // Upper case comes first, so that both Greek sigmas get one key.
    key.append(bytes,
               bytes + utf8proc_encode_char(utf8proc_tolower(utf8proc_toupper(code)), bytes));
    rest.remove_prefix(size);
  }
  return key;
}

std::vector<int32_t> find_canonical_labels(std::span<const std::string> names,
                                           std::span<const int64_t> document_counts,
                                           size_t fixed_count) {
  const auto get_preference = [&](size_t label) {
    return std::tuple(label < fixed_count, strip_zero_fraction(names[label]) == names[label],
                      document_counts[label], std::string_view(names[label]));
  };
  LabelTable keys;
  std::vector<int32_t> canonical(names.size());  // first, each name's key id
  std::vector<int32_t> preferred_by_key;
  for (int32_t label = 0; label < std::ssize(names); ++label) {
    const int32_t key = canonical[label] = keys.get_or_add(get_label_key(names[label]));
    if (key == std::ssize(preferred_by_key)) preferred_by_key.push_back(label);
    if (get_preference(label) > get_preference(preferred_by_key[key]))
      preferred_by_key[key] = label;
  }
  for (int32_t label = 0; label < std::ssize(names); ++label)
    canonical[label] =
        std::cmp_less(label, fixed_count) ? label : preferred_by_key[canonical[label]];
  return canonical;
}

}  // namespace nnsim
