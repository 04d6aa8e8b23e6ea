// The JSON objects that `verify --json` and `info --json` print, and that Python returns as dicts.
#pragma once

#include <nlohmann/json.hpp>

#include "common/evaluation/evaluator.h"
#include "jobs/info.h"

namespace nnsim {

using Json = nlohmann::ordered_json;

Json to_json_object(const LabelScore& label);
Json to_json_object(const Evaluation& scores);
Json to_json_object(const ModelInfo& info);
// Replaces invalid UTF-8, which a path may contain, with U+FFFD.
std::string dump_json(const Json& value);

}  // namespace nnsim
