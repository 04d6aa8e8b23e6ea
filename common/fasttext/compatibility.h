// The ways in which a job on a fastText model follows fastText. Other models are unaffected.
#pragma once

#include "common/model/model.h"

namespace nnsim {

// How fastText prints predictions.
struct FastTextStyle {
  std::string label_prefix;
  float probability_offset;  // added to each probability
};

// True for a fastText model, whose tokeniser takes the entire line and skips label words itself.
bool reads_whole_lines(const Model& model);
// For a fastText model, makes its probabilities match fastText's output, and returns the style.
std::optional<FastTextStyle> enable_fasttext_style(Model& model);
// The model's labels as a reader would produce them. fastText's keep their prefix and their accents
// as its corpus had them, so normalise(label) is applied unless that makes two labels equal.
std::vector<std::string> get_reader_labels(
    const Model& model, const std::function<std::string(std::string_view)>& normalise);

void require_fasttext_model(const Model& model, const std::string& name);
void require_trainable_model(const Model& model, const std::string& name);

}  // namespace nnsim
