#include "common/base/file_type.h"

#include <algorithm>

namespace nnsim {
namespace {

using namespace std::string_view_literals;

constexpr const char* kUnpackHint = "Unpack it first.";
constexpr const char* kDecompressHint = "Decompress it first. Documents may use gzip, zstd or xz.";
constexpr const char* kExportHint = "Save it as CSV, JSON Lines or text.";
constexpr const char* kImageHint = "Convert it to PNG or JPEG.";
constexpr const char* kMarkupHint =
    "Convert it to CSV or JSON Lines, or pass --input-format lines or documents to read it as "
    "text.";

struct FileMagic {
  std::string_view bytes;
  ForeignFileType type;
  size_t offset = 0;
};

constexpr FileMagic kFileMagics[] = {
    {"version https://git-lfs.github.com/spec/",
     {"a Git LFS pointer, and not the file that it stands for",
      "Fetch the file with: git lfs pull"}},
    {"PK\x03\x04",
     {"a zip archive or an Excel workbook", "Unpack it, or save it as CSV, JSON Lines or text."}},
    {"ustar\0"sv, {"a tar archive", kUnpackHint}, 257},
    {"ustar  \0"sv, {"a tar archive", kUnpackHint}, 257},
    {"7z\xBC\xAF\x27\x1C", {"a 7z archive", kUnpackHint}},
    {"Rar!\x1A\x07", {"a RAR archive", kUnpackHint}},
    {"1AY&SY", {"compressed with bzip2", "Pipe it through bzcat, or use gzip, zstd or xz."}, 4},
    {"\x04\x22\x4D\x18", {"compressed with LZ4", kDecompressHint}},
    {"sNaPpY", {"compressed with Snappy", kDecompressHint}, 4},
    {"\x1F\x8B\x08", {"compressed with gzip", kDecompressHint}},
    {"\x28\xB5\x2F\xFD", {"compressed with zstd", kDecompressHint}},
    {"\xFD\x37zXZ", {"compressed with xz", kDecompressHint}},
    {"\xD0\xCF\x11\xE0", {"an Excel or Word file", kExportHint}},
    {"%PDF-1.", {"a PDF file", kExportHint}},
    {"%PDF-2.", {"a PDF file", kExportHint}},
    {"{\\rtf1", {"an RTF file", kExportHint}},
    {"PAR1\x15", {"a Parquet file", kExportHint}},
    {"ARROW1\0"sv, {"an Arrow IPC (Feather) file", kExportHint}},
    {"Obj\x01", {"an Avro file", kExportHint}},
    {"SQLite format 3\0"sv, {"an SQLite database", kExportHint}},
    {"\x93NUMPY", {"a NumPy array", "Save it as CSV, or pass the array to the Python package."}},
    {"\x89HDF\r\n", {"an HDF5 file", kExportHint}},
    {"\x80\x04\x95",
     {"a Python pickle", "Load it in Python, and save its contents in their own format."}},
    {"\x80\x05\x95",
     {"a Python pickle", "Load it in Python, and save its contents in their own format."}},
    {"!BDN", {"an Outlook data file", "Convert it to mbox, as readpst does."}},
    {"GIF87a", {"a GIF image", kImageHint}},
    {"GIF89a", {"a GIF image", kImageHint}},
    {"WEBPVP8", {"a WebP image", kImageHint}, 8},
    {"II*\0"sv, {"a TIFF image", kImageHint}},
    {"MM\0*"sv, {"a TIFF image", kImageHint}},
    {"ftypheic", {"a HEIC image", kImageHint}, 4},
    {"ftypavif", {"an AVIF image", kImageHint}, 4},
    {"<?xml ", {"an XML file", kMarkupHint, true}},
    {"WARC/1.", {"a WARC archive", kMarkupHint, true}}};

// An ARFF file starts with @relation, after any comments.
bool starts_as_arff(std::string_view start) {
  while (!start.empty() && "%\r\n"sv.contains(start[0]))
    start.remove_prefix(std::min(start.find('\n'), start.size() - 1) + 1);
  return start.starts_with("@relation ") || start.starts_with("@RELATION ");
}

}  // namespace

std::optional<ForeignFileType> identify_foreign_file(std::string_view start) {
  if (start.starts_with("\xEF\xBB\xBF")) start.remove_prefix(3);
  for (const auto& [bytes, type, offset] : kFileMagics) {
    if (offset < start.size() && start.substr(offset).starts_with(bytes)) return type;
  }
  if (starts_as_arff(start)) return {{"an ARFF file", kMarkupHint, true}};
  return {};
}

}  // namespace nnsim
