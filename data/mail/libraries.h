// GMime and libxml2, loaded on first use. Linking them and their dependencies would add
// milliseconds to the start of every command.
#pragma once

#include <gmime/gmime.h>
#include <libxml/HTMLparser.h>

#include <memory>
#include <string>
#include <string_view>

#include "data/shared_library.h"

namespace nnsim {

struct GMime : SharedLibrary {
  using SharedLibrary::SharedLibrary;

  NN_IMPORT(g_date_time_to_unix);
  NN_IMPORT(g_date_time_unref);
  NN_IMPORT(g_free);
  NN_IMPORT(g_object_unref);
  NN_IMPORT(g_type_check_instance_is_a);
  NN_IMPORT(g_utf8_make_valid);
  NN_IMPORT(g_mime_init);
  NN_IMPORT(g_mime_content_disposition_get_parameter);
  NN_IMPORT(g_mime_content_disposition_is_attachment);
  NN_IMPORT(g_mime_content_disposition_parse);
  NN_IMPORT(g_mime_content_encoding_from_string);
  NN_IMPORT(g_mime_content_type_get_parameter);
  NN_IMPORT(g_mime_content_type_parse);
  NN_IMPORT(g_mime_encoding_base64_decode_step);
  NN_IMPORT(g_mime_filter_basic_new);
  NN_IMPORT(g_mime_filter_charset_new);
  NN_IMPORT(g_mime_filter_complete);
  NN_IMPORT(g_mime_filter_filter);
  NN_IMPORT(g_mime_parser_options_get_default);
  NN_IMPORT(g_mime_parser_options_set_fallback_charsets);
  NN_IMPORT(g_mime_utils_header_decode_date);
  NN_IMPORT(g_mime_utils_header_decode_text);
  NN_IMPORT(internet_address_group_get_type);
  NN_IMPORT(internet_address_list_get_address);
  NN_IMPORT(internet_address_list_length);
  NN_IMPORT(internet_address_list_parse);
};

struct Libxml2 : SharedLibrary {
  using SharedLibrary::SharedLibrary;

  NN_IMPORT(htmlCtxtReadMemory);
  NN_IMPORT(htmlFreeParserCtxt);
  NN_IMPORT(htmlNewParserCtxt);
  NN_IMPORT(xmlInitParser);
  NN_IMPORT(xmlStopParser);
};

// Both are thread-safe, and throw Error if the library is not installed.
const GMime& get_gmime();
const Libxml2& get_libxml2();

// These take ownership of a result of GMime, which may be null.
template <class Object>
auto adopt_object(Object* object) {
  return std::unique_ptr<Object, void (*)(void*)>(object, get_gmime().g_object_unref);
}
std::string adopt_string(char* text);

inline std::string_view to_view(const char* text) { return text == nullptr ? "" : text; }

// Returns the output of a new `filter` for the whole of `bytes`.
std::string apply_filter(GMimeFilter* filter, std::string_view bytes);

}  // namespace nnsim
