#include "data/mail/charsets.h"

#include <algorithm>
#include <unordered_map>

#include "data/mail/libraries.h"
#include "data/strings.h"

namespace nnsim {
namespace {

constexpr std::string_view kUtf8 = "utf-8";
constexpr std::string_view kIso2022Jp = "iso-2022-jp-3";

// Pairs of iconv's name and the labels that it stands for. Mail programs write a vendor's superset
// under the label of the base charset. GMime would read "x-unknown" as the locale's charset.
constexpr std::pair<std::string_view, std::string_view> kCharsetLabels[] = {
    {kUtf8, " utf8 unicode-1-1-utf-8 unicode11utf8 unicode20utf8 x-unicode20utf8 x-unknown"},
    {"cp1252",
     "ansi_x3.4-1968 ascii cp819 csisolatin1 ibm819 iso-8859-1 iso-ir-100 iso8859-1 iso88591 "
     "iso_8859-1 iso_8859-1:1987 l1 latin1 us-ascii windows-1252 x-cp1252"},
    {"cp1254",
     "csisolatin5 iso-8859-9 iso-ir-148 iso8859-9 iso88599 iso_8859-9 iso_8859-9:1989 l5 latin5 "
     "windows-1254 x-cp1254"},
    {"cp1250", "windows-1250 x-cp1250"},
    {"cp1251", "windows-1251 x-cp1251"},
    {"cp1253", "windows-1253 x-cp1253"},
    {"cp1255", "windows-1255 x-cp1255"},
    {"cp1256", "windows-1256 x-cp1256"},
    {"cp1257", "windows-1257 x-cp1257"},
    {"cp1258", "windows-1258 x-cp1258"},
    {"cp874", "dos-874 iso-8859-11 iso8859-11 iso885911 tis-620 windows-874"},
    {"iso-8859-6", "csiso88596e csiso88596i iso-8859-6-e iso-8859-6-i iso88596"},
    {"iso-8859-7", "sun_eu_greek iso88597"},
    {"iso-8859-8", "csiso88598e csiso88598i iso-8859-8-e iso-8859-8-i iso88598 logical visual"},
    {"iso-8859-15", "csisolatin9 iso885915 l9"},
    {"koi8-r", "koi koi8 koi8_r"},
    {"macintosh", "x-mac-roman"},
    {"mac-cyrillic", "x-mac-cyrillic x-mac-ukrainian"},
    {"gb18030", "chinese csgb2312 csiso58gb231280 gb2312 gb_2312 gb_2312-80 gbk iso-ir-58 x-gbk"},
    {"big5-hkscs", "big5 cn-big5 csbig5 x-x-big5"},
    {"euc-jp-ms", "cseucpkdfmtjapanese euc-jp x-euc-jp"},
    {kIso2022Jp, "csiso2022jp iso-2022-jp"},
    {"cp932", "csshiftjis ms932 ms_kanji shift-jis shift_jis sjis windows-31j x-sjis"},
    {"cp949",
     "cseuckr csksc56011987 euc-kr iso-ir-149 korean ks_c_5601-1987 ks_c_5601-1989 ksc5601 "
     "ksc_5601 windows-949"},
    {"utf-16be", "unicodefffe"},
    {"utf-16le", "csunicode iso-10646-ucs-2 ucs-2 unicode unicodefeff utf-16"}};

// Opening a converter takes longer than the rest of a message, and most mail in these charsets is
// ASCII.
bool extends_ascii(std::string_view name) {
  return name.starts_with("cp125") || name.starts_with("iso-8859-");
}

// The standard's JIS X 0208 includes NEC's symbols, such as circled digits. iconv has them only in
// JIS X 0213, which is a superset with another escape sequence.
std::string designate_jis_x_0213(std::string_view bytes) {
  constexpr std::string_view kJisX0208 = "\x1B$B";
  std::string result;
  for (size_t offset = 0; (offset = bytes.find(kJisX0208)) != std::string_view::npos;) {
    result.append(bytes.substr(0, offset)).append("\x1B$(Q");
    bytes.remove_prefix(offset + kJisX0208.size());
  }
  return result.append(bytes);
}

}  // namespace

std::string get_iconv_name(std::string_view label) {
  static const auto kNamesByLabel = [] {
    std::unordered_map<std::string, std::string_view> names;
    for (const auto& [name, labels] : kCharsetLabels) {
      for (const std::string& entry : split_string(labels, " ")) names.emplace(entry, name);
    }
    return names;
  }();
  std::string key = to_lowercase(trim_whitespace(label));
  const auto entry = kNamesByLabel.find(key);
  return entry == kNamesByLabel.end() ? key : std::string(entry->second);
}

std::string convert_to_utf8(std::string bytes, std::string_view charset) {
  std::string name = get_iconv_name(charset);
  if (bytes.starts_with(kByteOrderMark)) return bytes.erase(0, kByteOrderMark.size());
  if (!name.starts_with("utf-32") &&
      (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"))) {
    name = bytes[0] == '\xFF' ? "utf-16le" : "utf-16be";
    bytes.erase(0, 2);
  }
  // US-ASCII is the default of MIME, so programs that ignore charsets declare it for UTF-8 too.
  if (name == kUtf8 || (extends_ascii(name) && is_ascii(bytes)) ||
      (to_lowercase(charset) == "us-ascii" && is_utf8(bytes)))
    return bytes;
  if (name == kIso2022Jp) bytes = designate_jis_x_0213(bytes);
  const auto filter = adopt_object(get_gmime().g_mime_filter_charset_new(name.c_str(), "utf-8"));
  return filter ? apply_filter(filter.get(), bytes) : std::move(bytes);
}

std::string repair_utf8(std::string text) {
  return is_utf8(text) ? std::move(text)
                       : adopt_string(get_gmime().g_utf8_make_valid(text.data(), std::ssize(text)));
}

}  // namespace nnsim
