#pragma once

#include <string>
#include <unordered_map>

namespace nnsim {

// Caches values that are derived from header fields. A mailbox repeats the same fields many times,
// and GMime allocates several objects to parse each.
template <class Value>
class FieldCache {
 public:
  // The result is valid until the next call.
  const Value& get_or_compute(const std::string& key, const auto& compute) {
    constexpr size_t kMaxKeyBytes = 128 << 10;
    if (const auto cached = values_.find(key); cached != values_.end()) return cached->second;
    if (key_bytes_ > kMaxKeyBytes) *this = {};
    key_bytes_ += key.size() + 1;
    return values_.emplace(key, compute()).first->second;
  }

 private:
  std::unordered_map<std::string, Value> values_;
  size_t key_bytes_ = 0;
};

}  // namespace nnsim
