// Distinguishes mail from other input, and finds the mail folders in a directory tree.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/bytes/input_stream.h"
#include "data/inputs.h"

namespace nnsim {

bool is_maildir(const std::string& directory);

struct MaildirFolder {
  std::string path;  // relative to the root, and empty for the root itself
  std::string label;
};

// Returns the label of the directory at `path`, which is relative to the root.
std::string get_path_label(const std::string& path);
// Returns every Maildir at or below `root`. The root itself is the inbox.
std::vector<MaildirFolder> find_maildirs(const std::string& root);

// Returns kMail or kMbox, from the options or the available bytes, or nothing for other input.
std::optional<InputFormat> detect_mail_format(InputStream& stream, const ReadOptions& options);
// Sets the mail format and the label of a regular file argument, if it is mail.
void recognise_mail_file(Input& file, const ReadOptions& options);
// Adds the mail under `directory`. Returns false, and adds nothing, if it is not a tree of mail.
bool add_mail_tree(const std::string& directory, const ReadOptions& options, Inputs& inputs);

}  // namespace nnsim
