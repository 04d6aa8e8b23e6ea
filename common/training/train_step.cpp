#include "common/training/train_step.h"

#include <utility>

#include "common/base/stopwatch.h"

namespace nnsim {

void TrainStep::run(const Batch& batch, const LossArguments& arguments) {
  workspace_.forward(model_.layers, batch);
  model_.head->compute_loss(workspace_, arguments);
  workspace_.backward(arguments.losses);
  if (arguments.rates) {
    workspace_.update(model_.layers, arguments.losses, *arguments.rates);
    model_.head->update(workspace_, arguments);
  }
  profile_ != nullptr&& arguments.rates ? execute_with_profile(batch.rows.count)
                                        : workspace_.execute();
}

void TrainStep::execute_with_profile(int64_t row_count) {
  constexpr std::string_view kPassNames[] = {"forward", "backward",  "update",
                                             "loss",    "shortlist", "step"};
  Backend& backend = workspace_.get_backend();
  const OpList& list = workspace_.get_ops();
  const std::vector<Module*> modules = model_.get_modules();
  const auto rows = static_cast<double>(row_count);
  backend.synchronize();
  for (size_t i = 0; i < list.sections.size(); ++i) {
    const auto [layer, pass, first_op] = list.sections[i];
    const size_t end_op =
        i + 1 < list.sections.size() ? list.sections[i + 1].first_op : list.ops.size();
    if (i == profile_->lines.size())
      profile_->lines.push_back(
          {layer, modules[layer]->get_name(), kPassNames[std::to_underlying(pass)]});
    Profile::Line& line = profile_->lines[i];
    const Stopwatch stopwatch;
    backend.execute(std::span(list.ops).subspan(first_op, end_op - first_op));
    backend.synchronize();
    line.seconds += stopwatch.get_seconds();
    const OpCost cost = modules[layer]->estimate_cost(pass, rows, rows * profile_->entries_per_row);
    line.cost = {line.cost.flops + cost.flops, line.cost.bytes + cost.bytes};
  }
  ++profile_->step_count;
}

}  // namespace nnsim
