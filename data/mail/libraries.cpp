#include "data/mail/libraries.h"

#include <csignal>

namespace nnsim {

const GMime& get_gmime() {
  static const GMime library = [] {
    const GMime loaded("libgmime-3.0.so.0", "libgmime-3.0-0");
    // g_mime_init starts GPGME, which sets SIGPIPE to be ignored.
    struct sigaction sigpipe_action{};
    sigaction(SIGPIPE, nullptr, &sigpipe_action);
    loaded.g_mime_init();
    sigaction(SIGPIPE, &sigpipe_action, nullptr);
    // These apply to header bytes that are outside any encoded word.
    const char* charsets[] = {"utf-8", "cp1252", "iso-8859-1", nullptr};
    loaded.g_mime_parser_options_set_fallback_charsets(loaded.g_mime_parser_options_get_default(),
                                                       charsets);
    return loaded;
  }();
  return library;
}

const Libxml2& get_libxml2() {
  static const Libxml2 library = [] {
    const Libxml2 loaded(LIBXML_VERSION < 21400 ? "libxml2.so.2" : "libxml2.so.16", "libxml2");
    loaded.xmlInitParser();
    return loaded;
  }();
  return library;
}

std::string adopt_string(char* text) {
  const std::unique_ptr<char, void (*)(void*)> owner(text, get_gmime().g_free);
  return std::string(to_view(text));
}

// The input is passed in chunks, because GLib aborts if it cannot allocate a filter's buffer.
std::string apply_filter(GMimeFilter* filter, std::string_view bytes) {
  constexpr size_t kChunkBytes = 16 << 10;
  std::string result;
  for (bool is_last = false; !is_last;) {
    std::string chunk(bytes.substr(0, kChunkBytes));
    bytes.remove_prefix(chunk.size());
    is_last = bytes.empty();
    char* output = nullptr;
    size_t output_bytes = 0;
    size_t prespace_bytes = 0;
    (is_last ? get_gmime().g_mime_filter_complete : get_gmime().g_mime_filter_filter)(
        filter, chunk.data(), chunk.size(), 0, &output, &output_bytes, &prespace_bytes);
    if (output_bytes > 0) result.append(output, output_bytes);
  }
  return result;
}

}  // namespace nnsim
