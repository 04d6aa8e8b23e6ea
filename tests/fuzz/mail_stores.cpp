// Builds a Maildir from arbitrary bytes: its journal, Dovecot's keyword list, and the names of its
// folders and messages, which hold the state of the sync programs. No path may leave the store.
#include <algorithm>

#include "data/mail/journal.h"
#include "data/mail/maildir_store.h"
#include "data/strings.h"
#include "tests/fuzz/support.h"

namespace nnsim::test {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSectionSeparator = "\f";

bool stays_inside(const fs::path& path) {
  return path.is_relative() && !std::ranges::contains(path, "..");
}

void check_store(std::span<const std::string> labels) {
  MaildirStore store("store");
  const Journal journal(store, false);
  for (const Move& move : journal.get_moves()) {
    require(stays_inside(move.from) && stays_inside(move.to));
    store.find_message(move.to, move.message);
  }
  store.select_inbox("INBOX");
  for (const Input& message : store.list_inbox()) {
    for (const std::string& label : labels) {
      if (!is_utf8(label)) continue;
      if (const auto folder = store.find_destination(message.relative_path, label))
        require(stays_inside(store.prepare_move(message.relative_path, *folder, "")));
    }
  }
}

}  // namespace

void write_seeds() {
  write_file(
      "mail_stores-corpus/seed",
      "nnsim-journal\t1\nrun\t1\nmove\t1\tab\t9\t1\tcur/1%41:2,S\t.a/cur/2\nmoved\t1\nundo\t1\n"
      "returned\t1\tcd\nundo\t1\t.a/cur/2\tcur/1\n"
      "\f0 $Todo\n1 b\n\fcur/1,U=1,S=9:2,Sab\n.a/cur/2,U=1,FMD5=0!2,T\n.a/dovecot-uidlist\n"
      "b/.F&APw-/cur/3\nb/.mbsyncstate\nw/INBOX/cur/4\fa/b\nINBOX/\u00FC\nw/Trash");
}

void check_input(std::string_view bytes) {
  const std::vector<std::string> sections = split_string(bytes, kSectionSeparator);
  if (sections.size() != 4) return;
  fs::remove_all("store");
  fs::create_directories("store/cur");
  write_file("store/nnsim-journal", sections[0]);
  write_file("store/dovecot-keywords", sections[1]);
  try {
    for (const std::string& path : split_string(sections[2], "\n")) {
      if (stays_inside(path) && !path.contains('\0')) write_file("store/" + path, "Subject: a\n");
    }
  } catch (const fs::filesystem_error&) {
    return;
  }
  try {
    check_store(split_string(sections[3], "\n"));
  } catch (const Error&) {
    return;
  }
}

}  // namespace nnsim::test
