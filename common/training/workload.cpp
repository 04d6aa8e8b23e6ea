#include "common/training/workload.h"

namespace nnsim {

double get_entries_per_row(const TrainingPlan& plan) {
  const Array<RowSpan> spans = plan.dataset.rows.spans.to_host();
  double entry_count = 0;
  for (int64_t row = 0; row < spans.size(); ++row) entry_count += spans[row].size;
  return (1 - plan.config.schedule.input_dropout) * entry_count / static_cast<double>(spans.size());
}

TrainingWorkload estimate_training_workload(const TrainingPlan& plan) {
  // A weight in training takes 2 bytes in a sparse layer. In others it is a float, with up to three
  // more arrays.
  constexpr int64_t kDenseWeightBytes = 4 * sizeof(float);
  const int64_t step_count = plan.get_step_count();
  const int64_t batch_size = plan.config.hyperparameters.batch_size;
  const double entry_count = static_cast<double>(batch_size) * get_entries_per_row(plan);
  TrainingWorkload total{.row_bytes = plan.dataset.rows.get_size_bytes()};
  for (const Module* module : plan.model.get_modules()) {
    const bool is_first = module == plan.model.layers.front().get();
    total.model_bytes +=
        module->get_parameter_count() * (is_first ? int64_t{sizeof(Half)} : kDenseWeightBytes) +
        2 * batch_size * module->get_unit_count() * int64_t{sizeof(float)};
    for (const Pass pass : {Pass::kForward, Pass::kBackward, Pass::kUpdate}) {
      if ((pass == Pass::kBackward && is_first) ||
          (pass == Pass::kUpdate && module->get_parameter_count() == 0))
        continue;
      const OpCost cost = module->estimate_cost(pass, static_cast<double>(batch_size), entry_count);
      total.cost.flops += static_cast<double>(step_count) * cost.flops;
      total.cost.bytes += static_cast<double>(step_count) * cost.bytes;
      total.op_count += step_count;
    }
  }
  return total;
}

}  // namespace nnsim
