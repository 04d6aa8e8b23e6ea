#pragma once

#include "cli/command_line.h"

namespace nnsim::cli {

void run_train_command(CommandLine& line);
void run_simulate_command(CommandLine& line);
void run_verify_command(CommandLine& line);
void run_explain_command(CommandLine& line);
void run_match_command(CommandLine& line);
void run_check_command(CommandLine& line);
void run_sort_command(CommandLine& line);
void run_filter_command(CommandLine& line);
void run_speedup_command(CommandLine& line);
void run_convert_command(CommandLine& line);
void run_info_command(CommandLine& line);
void run_devices_command(CommandLine& line);

}  // namespace nnsim::cli
