#include "common/inference/load_model.h"

#include "common/base/file_type.h"
#include "common/fasttext/fasttext_file.h"
#include "common/model/model_file.h"

namespace nnsim {

Model load_model(FileBytes file) {
  if (is_fasttext_file(file)) return read_fasttext_file(file);
  validate_not_word_vectors(file);
  if (const auto type = identify_foreign_file(
          {reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size()})) {
    throw InputError({file.name},
                     std::string("this is not an nnsim model: it is ") + type->description,
                     type->is_text ? "Name a .nnsim file." : type->hint);
  }
  return read_model(std::move(file));
}

}  // namespace nnsim
