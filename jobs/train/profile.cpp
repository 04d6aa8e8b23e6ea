#include "jobs/train/profile.h"

#include <nlohmann/json.hpp>

namespace nnsim {

std::vector<ProfileRow> get_profile_rows(const Profile& profile) {
  double total = 0;
  for (const Profile::Line& line : profile.lines) total += line.seconds;
  std::vector<ProfileRow> rows;
  rows.reserve(profile.lines.size());
  for (const Profile::Line& line : profile.lines) {
    rows.push_back({line, line.seconds / total, line.cost.flops / line.seconds,
                    line.cost.bytes / line.seconds});
  }
  return rows;
}

std::string format_profile_json(const Profile& profile, const std::string& device) {
  nlohmann::json rows = nlohmann::json::array();
  for (const ProfileRow& row : get_profile_rows(profile)) {
    rows.push_back({{"layer", row.line.layer},
                    {"name", row.line.name},
                    {"pass", row.line.pass},
                    {"seconds", row.line.seconds},
                    {"share", row.time_fraction},
                    {"flops_per_second", row.flops_per_second},
                    {"bytes_per_second", row.bytes_per_second}});
  }
  return nlohmann::json{{"device", device}, {"steps", profile.step_count}, {"rows", rows}}.dump(2) +
         '\n';
}

}  // namespace nnsim
