// The figures of `train --profile`.
#pragma once

#include <string>
#include <vector>

#include "common/training/train_step.h"

namespace nnsim {

struct ProfileRow {
  Profile::Line line;
  double time_fraction;  // of the steps' time
  double flops_per_second;
  double bytes_per_second;
};

std::vector<ProfileRow> get_profile_rows(const Profile& profile);
std::string format_profile_json(const Profile& profile, const std::string& device);

}  // namespace nnsim
