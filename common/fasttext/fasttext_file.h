// fastText's .bin and .ftz files.
#pragma once

#include "common/model/model.h"
#include "common/model/tensor_file.h"

namespace nnsim {

bool is_fasttext_file(const FileBytes& file);
// Throws if the file starts like a .vec file of word vectors.
void validate_not_word_vectors(const FileBytes& file);
// Validates every size against the file's. The embedding table is borrowed, and not read.
Model read_fasttext_file(const FileBytes& file);

}  // namespace nnsim
