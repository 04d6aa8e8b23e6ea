#include "data/mail/html.h"

#include <algorithm>
#include <cctype>
#include <memory>
#include <unordered_set>

#include "data/mail/charsets.h"
#include "data/mail/libraries.h"
#include "data/strings.h"

namespace nnsim {
namespace {

// Without these limits, libxml2 before 2.14 takes quadratic time. It searches the open elements for
// each end tag, a tag's attributes for each new one, and a hash table of fixed size for each name.
constexpr int kMaxNestingDepth = 2048;
constexpr int kMaxAttributeCount = 128;
constexpr int64_t kMaxMarkupCount = 250'000;

struct HtmlState {
  std::string& text;
  int depth = 0;
  int hidden_depth = 0;  // the depth of the outermost hidden element, or 0
};

std::string_view to_xml_view(const xmlChar* text) {
  return to_view(reinterpret_cast<const char*>(text));
}

HtmlState& get_state(void* context) {
  return *static_cast<HtmlState*>(static_cast<htmlParserCtxtPtr>(context)->_private);
}

// True for block-level tags. Any other tag may occur within a word.
bool separates_words(std::string_view tag) {
  static const std::unordered_set<std::string_view> kTags = {
      "address", "article", "aside", "blockquote", "body",       "br",     "button", "caption",
      "center",  "dd",      "div",   "dt",         "figcaption", "footer", "form",   "h1",
      "h2",      "h3",      "h4",    "h5",         "h6",         "header", "hr",     "img",
      "input",   "li",      "main",  "nav",        "ol",         "option", "p",      "pre",
      "section", "table",   "td",    "textarea",   "th",         "tr",     "ul"};
  return kTags.contains(tag);
}

bool is_hidden(std::string_view tag, const xmlChar** attributes) {
  if (tag == "script" || tag == "style" || tag == "title" || tag == "template") return true;
  for (; attributes != nullptr && attributes[0] != nullptr; attributes += 2) {
    if (to_xml_view(attributes[0]) == "hidden") return true;
    if (to_xml_view(attributes[0]) != "style") continue;
    std::string style = ';' + to_lowercase(to_xml_view(attributes[1]));
    std::erase_if(style, is_space);
    if (style.contains(";display:none")) return true;
  }
  return false;
}

void start_element(void* context, const xmlChar* tag, const xmlChar** attributes) {
  HtmlState& state = get_state(context);
  if (++state.depth > kMaxNestingDepth)
    return get_libxml2().xmlStopParser(static_cast<htmlParserCtxtPtr>(context));
  if (state.hidden_depth == 0 && is_hidden(to_xml_view(tag), attributes))
    state.hidden_depth = state.depth;
  if (separates_words(to_xml_view(tag))) state.text += '\n';
}

void end_element(void* context, const xmlChar* tag) {
  HtmlState& state = get_state(context);
  if (state.hidden_depth == state.depth--) state.hidden_depth = 0;
  if (separates_words(to_xml_view(tag))) state.text += '\n';
}

void append_characters(void* context, const xmlChar* text, int size) {
  HtmlState& state = get_state(context);
  if (state.hidden_depth == 0) state.text.append(reinterpret_cast<const char*>(text), size);
}

void read_meta_charset(void* context, const xmlChar* tag, const xmlChar** attributes) {
  std::string& charset = get_state(context).text;
  for (; to_xml_view(tag) == "meta" && attributes != nullptr && attributes[0] != nullptr;
       attributes += 2) {
    const std::string value = to_lowercase(to_xml_view(attributes[1]));
    if (to_xml_view(attributes[0]) == "charset") charset = value;
    const size_t parameter = value.find("charset");
    if (to_xml_view(attributes[0]) != "content" || parameter == std::string::npos) continue;
    const auto type = adopt_object(get_gmime().g_mime_content_type_parse(
        nullptr, ("text/html;" + value.substr(parameter)).c_str()));
    charset = to_view(get_gmime().g_mime_content_type_get_parameter(type.get(), "charset"));
  }
  if (!charset.empty()) get_libxml2().xmlStopParser(static_cast<htmlParserCtxtPtr>(context));
}

// Returns the size of the name, and any value, of the attribute that `text` starts with.
size_t get_attribute_bytes(std::string_view text) {
  const auto find_from = [&](size_t offset, auto predicate) -> size_t {
    return std::find_if(text.begin() + offset, text.end(), predicate) - text.begin();
  };
  const size_t name_end = find_from(1, [](char c) { return is_space(c) || c == '=' || c == '>'; });
  const size_t equals_sign = find_from(name_end, std::not_fn(is_space));
  if (!text.substr(equals_sign).starts_with('=')) return name_end;
  const size_t value = find_from(equals_sign + 1, std::not_fn(is_space));
  if (value < text.size() && (text[value] == '"' || text[value] == '\''))
    return std::min(text.find(text[value], value + 1), text.size() - 1) + 1;
  return find_from(value, [](char c) { return is_space(c) || c == '>'; });
}

// Returns `html` without the attributes of a tag after the first kMaxAttributeCount, and without
// all that follows kMaxMarkupCount.
std::string limit_markup(std::string_view html, int64_t& markup_count) {
  std::string result;
  result.reserve(html.size());
  const auto copy = [&](size_t size_bytes) {
    result += html.substr(0, size_bytes);
    html.remove_prefix(std::min(size_bytes, html.size()));
  };
  while (!html.empty() && markup_count < kMaxMarkupCount) {
    copy(std::ranges::find_if(html, [](char c) { return c == '<' || c == '&'; }) - html.begin());
    // Numeric character references have no name, and some programs write every letter as one.
    markup_count += html.starts_with("&#") ? 0 : 1;
    if (html.starts_with("<!--")) {
      copy(html.find("-->", 2));
    } else if (html.size() < 2 || html[0] != '<' || std::isalpha(uint8_t(html[1])) == 0) {
      copy(1);
    } else {
      // The tag's name counts as its first attribute.
      for (int count = 0; !html.empty() && html[0] != '>'; ++count) {
        size_t size = get_attribute_bytes(html);
        while (size < html.size() && is_space(html[size])) ++size;
        if (count <= kMaxAttributeCount) {
          copy(size);
          markup_count += count > 0 ? 1 : 0;
        } else {
          html.remove_prefix(size);
        }
      }
    }
  }
  return result;
}

// With no other handlers than those in `handlers`, no tree is built.
void parse_html(std::string_view html, const char* encoding, const htmlSAXHandler& handlers,
                std::string& out) {
  const Libxml2& xml = get_libxml2();
  const std::unique_ptr<htmlParserCtxt, void (*)(htmlParserCtxtPtr)> parser(xml.htmlNewParserCtxt(),
                                                                            xml.htmlFreeParserCtxt);
  if (!parser) throw std::bad_alloc();
  HtmlState state{out};
  parser->_private = &state;
  *parser->sax = handlers;
  xml.htmlCtxtReadMemory(
      parser.get(), html.data(), static_cast<int>(html.size()), nullptr, encoding,
      HTML_PARSE_NOERROR | HTML_PARSE_NOWARNING | HTML_PARSE_NONET | HTML_PARSE_IGNORE_ENC);
}

}  // namespace

void append_visible_text(std::string_view html, int64_t& markup_count, std::string& out) {
  std::string limited = limit_markup(html, markup_count);
  // libxml2 stops at a NUL.
  std::ranges::replace(limited, '\0', ' ');
  parse_html(limited, "UTF-8",
             {.startElement = start_element,
              .endElement = end_element,
              .characters = append_characters,
              .ignorableWhitespace = append_characters},
             out);
}

std::optional<std::string> find_meta_charset(std::string_view html) {
  // Browsers search 1 KiB, and then accept a later declaration in the document's head.
  constexpr size_t kSearchedBytes = 16 << 10;
  int64_t markup_count = 0;
  std::string charset;
  parse_html(limit_markup(html.substr(0, kSearchedBytes), markup_count), "ISO-8859-1",
             {.startElement = read_meta_charset}, charset);
  // A declaration that is readable as ASCII cannot be in UTF-16.
  if (charset.empty() || get_iconv_name(charset).starts_with("utf-16")) return {};
  return charset;
}

}  // namespace nnsim
