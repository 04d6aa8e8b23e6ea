// Checked access to the JSON in stored files.
#pragma once

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>
#include <span>

#include "common/base/error.h"

namespace nnsim {

// A struct is stored as a JSON object if visit_fields(value, visit) is defined for it. That calls
// visit(key, member) or visit(key, member, min, max) for each member. Keys are part of the format.
template <class T>
concept HasFields = requires(T value) { visit_fields(value, [](const char*, auto&&...) {}); };

template <HasFields T>
void to_json(nlohmann::json& object, T value) {
  visit_fields(value, [&](const char* key, const auto& member, auto...) { object[key] = member; });
}

// A JSON value and its path. Each accessor throws a CorruptFieldError that names both.
class JsonField {
 public:
  JsonField(const nlohmann::json& value, std::string path)
      : value_(value), path_(std::move(path)) {}

  void require(bool condition, const std::string& expected) const {
    constexpr size_t kMaxShownBytes = 60;
    if (!condition)
      throw CorruptFieldError(path_, value_.dump(-1, ' ', true).substr(0, kMaxShownBytes),
                              expected);
  }

  bool contains(const char* key) const { return value_.contains(key); }
  JsonField operator[](const std::string& key) const {
    if (!value_.contains(key)) throw CorruptFieldError(path_ + "." + key, "missing", "a value");
    return {value_[key], path_ + "." + key};
  }
  std::vector<JsonField> get_elements(size_t min_count = 0) const {
    require(value_.is_array() && value_.size() >= min_count,
            "a list of at least " + std::to_string(min_count));
    std::vector<JsonField> elements;
    for (const nlohmann::json& element : value_)
      elements.emplace_back(element, path_ + "[" + std::to_string(elements.size()) + "]");
    return elements;
  }

  template <class T>
  T get(long double min = std::numeric_limits<long double>::lowest(),
        long double max = std::numeric_limits<long double>::max()) const {
    if constexpr (std::is_arithmetic_v<T> && !std::is_same_v<T, bool>) {
      min = std::max<long double>(min, std::numeric_limits<T>::lowest());
      max = std::min<long double>(max, std::numeric_limits<T>::max());
      require(value_.is_number() && value_.get<long double>() >= min &&
                  value_.get<long double>() <= max,
              nlohmann::json(static_cast<T>(min)).dump() + " to " +
                  nlohmann::json(static_cast<T>(max)).dump());
    }
    try {
      return value_.get<T>();
    } catch (const nlohmann::json::exception&) {
      require(false, "a value of another type");
      throw;
    }
  }

  template <class T>
  void read_if_present(const char* key, T& target) const {
    if (contains(key)) target = (*this)[key].template get<T>();
  }

  // `names` are in the order of the enumeration.
  template <class Enumeration>
  Enumeration get_choice(std::span<const std::string_view> names) const {
    const auto found = std::ranges::find(names, get<std::string>());
    require(found != names.end(), "one of " + nlohmann::json(names).dump());
    return static_cast<Enumeration>(found - names.begin());
  }

  // Sets the members of `target`. With is_partial, a member whose key is absent keeps its value.
  template <HasFields T>
  void read_into(T& target, bool is_partial = false) const {
    visit_fields(target, [&]<class Member>(const char* key, Member& member, auto... range) {
      if (is_partial && !contains(key)) return;
      if constexpr (HasFields<Member>) {
        (*this)[key].read_into(member, is_partial);
      } else if constexpr (std::is_enum_v<Member>) {
        member = static_cast<Member>((*this)[key].template get<int>(range...));
      } else {
        member = (*this)[key].template get<Member>(range...);
      }
    });
  }

 private:
  const nlohmann::json& value_;
  std::string path_;
};

}  // namespace nnsim
