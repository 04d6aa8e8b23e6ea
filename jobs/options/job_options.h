// The options that both the command and Python's keyword arguments offer.
#pragma once

#include "jobs/match/match.h"
#include "jobs/options/option_table.h"
#include "jobs/simulate.h"
#include "jobs/train/train.h"
#include "jobs/verify/verify.h"

namespace nnsim {

void add_prediction_options(OptionTable& table, PredictionOptions& options);
void add_verify_options(OptionTable& table, VerifyJob& job);
// For the jobs that split a labelled corpus.
void add_corpus_options(OptionTable& table, ReadOptions& options);
void add_imap_options(OptionTable& table, ImapOptions& options);
void add_match_options(OptionTable& table, MatchJob& job);
void add_formula_option(OptionTable& table, bool& copies_formulas);
void add_explain_options(OptionTable& table, int& max_attributions);
void add_info_options(OptionTable& table, int& words_per_label);

// The functions below begin groups in --help, so a command calls them after adding its own options.
void add_training_options(OptionTable& table, TrainingOptions& options);
void add_device_options(OptionTable& table, DeviceOptions& options);
void add_input_options(OptionTable& table, ReadOptions& options);
// Adds the device options and the input options.
void add_job_options(OptionTable& table, Job& job);
// Adds every option of `nnsim train`.
void add_train_job_options(OptionTable& table, TrainJob& job);

}  // namespace nnsim
