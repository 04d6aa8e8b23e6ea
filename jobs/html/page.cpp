#include "jobs/html/page.h"

#include <fmt/format.h>

#include <charconv>
#include <kainjow/mustache.hpp>

#include "data/strings.h"
#include "jobs/explain/excerpt.h"
#include "jobs/version.h"

namespace nnsim::html {
namespace {

namespace mustache = kainjow::mustache;

// The files must be ASCII, because other bytes would not convert to char.
constexpr char kPageHtml[] = {
#embed "page.html" suffix(, 0)
};
constexpr char kPageCss[] = {
#embed "page.css" suffix(, 0)
};
constexpr char kPageJs[] = {
#embed "page.js" suffix(, 0)
};
constexpr char kPlotHtml[] = {
#embed "plot.html" suffix(, 0)
};
constexpr char kVerifyHtml[] = {
#embed "verify.html" suffix(, 0)
};
constexpr char kSpeedupHtml[] = {
#embed "speedup.html" suffix(, 0)
};

mustache::data to_mustache_data(const Json& value) {
  if (value.is_string() && value != "") return value.get<std::string>();
  if (value.is_number()) return value.dump();
  if (!value.is_structured()) return value == true;
  mustache::data data(value.is_array() ? mustache::data::type::list : mustache::data::type::object);
  for (const auto& [key, member] : value.items())
    value.is_array() ? data.push_back(to_mustache_data(member))
                     : data.set(key, to_mustache_data(member));
  return data;
}

std::string apply_filter(const std::string& filter, const std::string& value) {
  if (filter == "short") return format_short_name(value);
  double number = 0;
  std::from_chars(value.data(), value.data() + value.size(), number);
  if (filter == "integer") return fmt::to_string(fmt::group_digits(static_cast<uint64_t>(number)));
  if (filter == "percent") return fmt::format("{:.1f}%", 100 * number);
  return fmt::format(fmt::runtime("{:" + filter + "}"), number);
}

// Adds filters, and looks up partials apart from the data, which therefore never runs as a
// template.
class PageContext : public mustache::context<std::string> {
 public:
  PageContext(const mustache::data& data, const char* body_name) : context(&data) {
    partials_.emplace("body", partials_.at(body_name));
  }

  const mustache::data* get(const std::string& name) const override {
    const size_t separator = name.find('|');
    const mustache::data* value = context::get(name.substr(0, separator));
    if (separator == std::string::npos || value == nullptr || !value->is_string()) return value;
    return &(filtered_ = apply_filter(name.substr(separator + 1), value->string_value()));
  }

  const mustache::data* get_partial(const std::string& name) const override {
    return &partials_.at(name);
  }

 private:
  mustache::object partials_ = {{"page.css", kPageCss},
                                {"page.js", kPageJs},
                                {"plot.html", kPlotHtml},
                                {"verify.html", kVerifyHtml},
                                {"speedup.html", kSpeedupHtml}};
  mutable mustache::data filtered_;  // valid until the next call of get
};

}  // namespace

std::string render_page(const char* body_name, const Json& data) {
  mustache::data root = to_mustache_data(data);
  root.set("version", kVersion);
  PageContext context(root, body_name);
  mustache::mustache page(kPageHtml);
  page.set_custom_escape(
      [](const std::string& text) { return mustache::html_escape(make_printable(text)); });
  std::string result = page.render(context);
  if (!page.is_valid()) throw std::logic_error("invalid report template: " + page.error_message());
  return result;
}

}  // namespace nnsim::html
