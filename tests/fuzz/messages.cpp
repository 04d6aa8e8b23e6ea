// Decodes arbitrary bytes as a message, which may be in an .emlx file. The result must be valid
// UTF-8, and `filter` must leave exactly one result field.
#include <algorithm>

#include "data/mail/emlx.h"
#include "data/mail/message.h"
#include "data/mail/partial_copy.h"
#include "data/mail/result_header.h"
#include "data/strings.h"
#include "tests/fuzz/support.h"

namespace nnsim::test {
namespace {

std::string write_result_field(std::string_view message, std::string_view field) {
  std::string out;
  ResultHeaderWriter(field, [&](std::string_view bytes) { out += bytes; }).write(message);
  return out;
}

void check_result_field(std::string_view bytes) {
  const std::string field = format_result_field("move", 0.5F, "\u00E9\n");
  const std::string filtered = write_result_field(bytes, field);
  const RawMessage raw(filtered);
  require(std::ranges::count_if(raw.fields, [](auto& f) { return f.has_name("x-nnsim"); }) == 1);
  if (!to_lowercase(bytes).contains("x-nnsim"))
    require(raw.compute_identity() == RawMessage(bytes).compute_identity());
}

}  // namespace

void write_seeds() {
  const std::string header =
      "X-Nnsim: a\n b\nFrom: =?euc-kr?B?sKE=?= =?euc-kr?B?sKE=?= <a@b>\nTo: g: c@d;\n"
      "References: <a@b>\nX-Gmail-Labels: a,\"b,c\"\nSubject: [SPAM] Re: =?latin1*en?q?=E9_?=\n"
      "Received: from a; 1 Jan 2024 10:00 +0000\n";
  const std::string parts[] = {
      "Content-Type: text/plain; charset=iso-2022-jp\n\n\x1B$B-!\x1B(B",
      "Content-Transfer-Encoding: base64\n\nYQ==\nYWI=\n-- \n",
      ("Content-Transfer-Encoding: quoted-printable\nContent-Type: text/plain; "
       "charset=utf-16\n\n=FF=FEa=\n=00"),
      "Content-Transfer-Encoding: uuencode\n\nbegin 644 a\n#86)C\n`\nend\n",
      ("Content-Type: text/html\n\n<meta content='a;charset=gbk'><!--a--><p hidden "
       "a=\"b\">\xB0\xA1&amp;"),
      "Content-Disposition: attachment; filename*0*=latin1'fr'%9C; filename*1=\"a\"\n\n",
      "Content-Type: message/rfc822\n\nSubject: a\n\nb"};
  for (int index = 0; const std::string& part : parts) {
    const std::string name = "messages-corpus/seed-" + std::to_string(index++);
    const std::string message = header + part;
    write_file(name + ".emlx", std::to_string(message.size()) + " \n" + message +
                                   "<?xml?><key>flags</key><integer>2</integer>");
    write_file(name, std::string(header)
                         .append("Content-Type: multipart/alternative; boundary=b\n\n--b\n")
                         .append(part)
                         .append("\n--b--"));
  }
}

void check_input(std::string_view bytes) {
  try {
    if (const std::optional<Emlx> emlx = Emlx::parse(bytes)) bytes = emlx->message;
    const RawMessage raw(bytes);
    const Message message = decode_message(raw);
    require(is_utf8(message.text) && is_utf8(message.fields));
    require(std::ranges::all_of(parse_gmail_labels(raw), is_utf8));
    is_partial_copy(raw);
  } catch (const ParseError&) {
    return;
  }
  check_result_field(bytes);
}

}  // namespace nnsim::test
