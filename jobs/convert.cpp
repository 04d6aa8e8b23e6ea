#include "jobs/convert.h"

#include "common/fasttext/compatibility.h"
#include "common/inference/device_model.h"
#include "common/inference/load_model.h"
#include "common/model/model_file.h"
#include "data/bytes/output_file.h"
#include "data/inputs.h"
#include "jobs/model_output.h"

namespace nnsim {

ConvertReport run_convert(const ConvertJob& job) {
  ExecutionContext context(job.device_options, {0, false});
  Model model = load_model(job.model);
  require_fasttext_model(model, job.model);
  const std::string default_output = FileName(job.model).stem + ".nnsim";
  const std::string output = job.output.empty() ? default_output : job.output;
  OutputFile file(output, std::span(&job.model, 1));
  job.output.empty() ? validate_default_model_output(output, job.model)
                     : validate_model_output(output);
  model.source_name = output == default_output ? get_source_name(job.model) : "";
  prepare_for_inference(model, context.get_backend(), INT64_MAX);
  write_model(model, make_sink(file));
  file.commit();
  return {output, file.get_size_bytes()};
}

}  // namespace nnsim
