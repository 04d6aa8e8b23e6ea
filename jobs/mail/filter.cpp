#include "jobs/mail/filter.h"

#include "common/inference/load_model.h"
#include "common/inference/predictor.h"
#include "data/mail/message.h"
#include "data/mail/partial_copy.h"
#include "data/mail/result_header.h"
#include "jobs/mail/move_policy.h"

namespace nnsim {

FilterResult run_filter(const FilterJob& job, std::string_view message) {
  const RawMessage raw(message.substr(0, kMaxRecordBytes));
  Message decoded;
  try {
    decoded = decode_message(raw);
  } catch (const ParseError& error) {
    // This is no failure, because after one a delivery agent restores the sender's own field.
    if (raw.is_mail() && !has_return_line_ends(message))
      return {format_result_field("stay", 0, ""), error.cause};
    throw InputError({get_display_name("-")}, error.cause,
                     "Pipe in one complete, uncompressed message.");
  }
  Documents documents;
  documents.add(decoded.text);
  documents.fields.push_back(decoded.fields);

  ExecutionContext context(job.device_options, {std::ssize(message), false});
  const DeviceModel device_model(load_model(job.model), context.get_backend());
  const Model& model = *device_model.get_model();
  Predictor predictor(context.get_backend(), context.get_pool(), device_model);
  const Prediction best = predictor.predict(predictor.encode(documents), 1).download().at(0);
  model.validate_file();
  const std::string& label = model.labels[best.label];
  const SortAction action =
      MovePolicy::from_model(model, job.threshold).choose_action(label, best.probability);
  const bool should_move = action == SortAction::kMove && !is_partial_copy(raw);
  return {format_result_field(should_move ? "move" : "stay", best.probability, label), ""};
}

}  // namespace nnsim
