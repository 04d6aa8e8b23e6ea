// Renders a report from this directory's Mustache templates, as one self-contained HTML file.
#pragma once

#include "jobs/json_output.h"

namespace nnsim::html {

// Renders page.html around the template `body_name`. Every string in `data` is escaped, and null
// and "" are false in a section tag. A variable may have a filter: {{name|short}} truncates a text,
// and {{name|integer}}, {{name|percent}} or a format such as {{name|.3f}} formats a number.
std::string render_page(const char* body_name, const Json& data);

constexpr double kPlotWidth = 404;
constexpr double kPlotHeight = 228;

// Returns a point or tick of plot.html. `x` and `y` are fractions of the axes' lengths.
inline Json make_point(double x, double y, const std::string& text = "") {
  return {{"x", kPlotWidth * x}, {"y", kPlotHeight * (1 - y)}, {"text", text}};
}

}  // namespace nnsim::html
