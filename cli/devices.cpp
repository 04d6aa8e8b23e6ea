#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/printing.h"
#include "jobs/execution_context.h"

namespace nnsim::cli {

void run_devices_command(CommandLine& line) {
  bool json = false;
  add_json_option(line, json);
  line.parse_arguments(0, 0);
  const MachineDescription machine = describe_machine();
  const gpu::GpuDescription& gpu = machine.gpu;
  const bool is_usable = gpu.unavailable_reason.empty();
  if (json) {
    print_json(
        {{"cpu",
          {{"name", machine.processor},
           {"cores", machine.cores},
           {"vectors", machine.vector_instructions}}},
         {"gpu", is_usable ? Json{{"usable", true},
                                  {"name", gpu.name},
                                  {"compute_capability", gpu.compute_capability},
                                  {"memory_bytes", gpu.memory_bytes},
                                  {"multiprocessors", gpu.multiprocessor_count}}
                           : Json{{"usable", false}, {"obstacle", gpu.unavailable_reason}}}});
    return;
  }
  print_table(
      {{"cpu", fmt::format("{}, {}, {}", machine.processor, format_count(machine.cores, "core"),
                           machine.vector_instructions)},
       {"gpu", is_usable ? fmt::format("{}, compute capability {}, {} multiprocessors, {}",
                                       gpu.name, gpu.compute_capability, gpu.multiprocessor_count,
                                       format_size(gpu.memory_bytes))
                         : "none: " + gpu.unavailable_reason}},
      false);
}

}  // namespace nnsim::cli
