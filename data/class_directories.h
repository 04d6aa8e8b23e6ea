// The directories whose names are the labels of their files.
#pragma once

#include "data/inputs.h"
#include "data/read_report.h"

namespace nnsim {

// Removes the documents and images that --folder and --skip-folder exclude, and reports them.
// Throws InputError if none is left.
void select_class_directories(const ReadOptions& options, Inputs& inputs, ReadReport& report);

// Throws InputError if the top-level directories are a training set and a test set.
void validate_not_split(const Inputs& inputs, const ReadOptions& options);

}  // namespace nnsim
