#include <algorithm>
#include <bit>

#include "gpu/primitives.cuh"
#include "gpu/row_builder.cuh"

namespace nnsim::gpu {

RowBuilderArguments RowBuilder::prepare(TextView host_text, SegmentTokeniser& tokeniser,
                                        bool counts_repeats, Rows& rows) {
  const int64_t document_count = host_text.document_count;
  const int64_t max_ids = to_item_count(host_text.size_bytes * tokeniser.ids_per_byte);
  int64_t* const staged =
      staging_.resize(2 + document_count + 2 * host_text.size_bytes / kSegmentBytes);
  staged[0] = std::bit_cast<int64_t>(RowCounters{});
  int64_t* const segments = std::copy_n(host_text.starts, document_count + 1, staged + 1);
  int64_t segment_count = 0;
  for (uint32_t document = 0; document < document_count; ++document) {
    const int64_t size_bytes = host_text.starts[document + 1] - host_text.starts[document];
    if (size_bytes <= kSegmentBytes) continue;
    for (uint32_t index = 0; index < ceil_div(size_bytes, kSegmentBytes); ++index)
      segments[segment_count++] = std::bit_cast<int64_t>(LongSegment{document, index});
  }

  const int64_t first_row = rows.spans.size();
  const int64_t first_entry = rows.get_entry_count();
  rows.spans.resize(first_row + document_count);
  rows.ids.resize(first_entry + max_ids);
  if (counts_repeats) {
    rows.values.resize(rows.ids.size());
    slots_.resize(host_text.size_bytes * size(tokeniser.ids_per_byte));
  }
  int64_t* const index = index_.resize(segments + segment_count - staged);
  tokeniser.counters = reinterpret_cast<RowCounters*>(index);
  const RowBuilderArguments arguments{
      {bytes_.resize(host_text.size_bytes), index + 1, document_count, host_text.size_bytes},
      reinterpret_cast<LongSegment*>(index + (segments - staged)),
      segment_count,
      states_.resize(segment_count + document_count),
      ids_.resize(max_ids),
      counts_.resize(max_ids),
      slots_.data(),
      rows.view().slice(first_row, rows.spans.size()),
      first_entry};
  // After every allocation that could throw, since the copies read the host's memory later.
  stream_->upload_async(bytes_.data(), host_text.bytes, host_text.size_bytes);
  stream_->upload_async(index, staged, std::ssize(index_.get_bytes()));
  return arguments;
}

}  // namespace nnsim::gpu
