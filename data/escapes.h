// Escapes users' text as a field of an output.
#pragma once

#include <string>
#include <string_view>

#include "data/record_batch.h"

namespace nnsim {

void append_tsv_field(std::string_view text, std::string& out);
// Also escapes DEL and the C1 control characters, which JSON allows but a terminal interprets.
void append_json_string(std::string_view text, std::string& out);
void append_json_id(const Record& record, std::string& out);

}  // namespace nnsim
