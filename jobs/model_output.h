// Guards the files that a job's model, checkpoint or compiled lexicon would replace.
#pragma once

#include <string>
#include <string_view>

#include "common/model/model.h"

namespace nnsim {

// True if `path` is absent, empty or a stream, or holds a safetensors file of this format.
bool may_replace_tensor_file(const std::string& path, std::string_view format);

// Throws InputError if `path` holds something other than a model.
void validate_model_output(const std::string& path);
// For a path that derives from the name of the file `source`. Also throws if the model there
// records another source.
void validate_default_model_output(const std::string& path, const std::string& source);

// Returns nothing unless there is a model at `path` that records them.
std::optional<FolderChoices> read_folder_choices(const std::string& path);

// Returns the file name in `path`, as ModelMetadata::source_name stores it.
std::string get_source_name(const std::string& path);

}  // namespace nnsim
