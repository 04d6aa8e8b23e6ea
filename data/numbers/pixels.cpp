#include "data/numbers/pixels.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace nnsim {
namespace {

void composite_over_white(uint8_t* pixels, ImageShape& shape) {
  const int colour_count = --shape.channels;
  for (int64_t pixel = 0; pixel < shape.get_pixel_count(); ++pixel) {
    const uint8_t* source = pixels + pixel * (colour_count + 1);
    const int alpha = source[colour_count];
    for (int colour = 0; colour < colour_count; ++colour)
      pixels[pixel * colour_count + colour] =
          (source[colour] * alpha + 255 * (255 - alpha) + 127) / 255;
  }
}

// Uses the luma weights of ITU-R BT.601.
void convert_to_grey(uint8_t* pixels, ImageShape& shape) {
  shape.channels = 1;
  for (int64_t pixel = 0; pixel < shape.get_pixel_count(); ++pixel) {
    const uint8_t* source = pixels + 3 * pixel;
    pixels[pixel] = (299 * source[0] + 587 * source[1] + 114 * source[2] + 500) / 1000;
  }
}

double evaluate_catmull_rom(double distance) {
  const double x = std::abs(distance);
  return x < 1 ? 1 - x * x * (2.5 - 1.5 * x) : x < 2 ? 2 - x * (4 + x * (0.5 * x - 2.5)) : 0;
}

// The weights of consecutive source pixels for one resized pixel, along one axis.
struct FilterTaps {
  // When the image shrinks, the filter widens. Pixels beyond an edge repeat that edge.
  FilterTaps(int source_size, int target_size, int target_index) {
    const double ratio = static_cast<double>(source_size) / target_size;
    const double scale = std::max(ratio, 1.0);
    const double centre = (target_index + 0.5) * ratio - 0.5;
    const int begin = static_cast<int>(std::ceil(centre - 2 * scale));
    const int last = static_cast<int>(std::floor(centre + 2 * scale));
    first_index = std::max(begin, 0);
    weights.resize(std::min(last, source_size - 1) - first_index + 1);
    double total = 0;
    for (int i = begin; i <= last; ++i) {
      const double weight = evaluate_catmull_rom((i - centre) / scale);
      weights[std::clamp(i, 0, source_size - 1) - first_index] += static_cast<float>(weight);
      total += weight;
    }
    for (float& weight : weights) weight /= static_cast<float>(total);
  }

  int first_index;
  std::vector<float> weights;
};

// Filters vertically first, because that pass reads every source pixel and is vectorised.
void resample_bicubic(const uint8_t* pixels, ImageShape from, ImageShape to, uint8_t* out) {
  std::vector<FilterTaps> columns;
  columns.reserve(to.width);
  for (int x = 0; x < to.width; ++x) columns.emplace_back(from.width, to.width, x);
  std::vector<float> row(static_cast<size_t>(from.width) * from.channels);
  for (int y = 0; y < to.height; ++y) {
    const FilterTaps rows(from.height, to.height, y);
    std::ranges::fill(row, 0);
    const uint8_t* source = pixels + rows.first_index * row.size();
    for (const float weight : rows.weights) {
      for (float& sum : row) sum += weight * static_cast<float>(*source++);
    }
    for (const FilterTaps& taps : columns) {
      for (int channel = 0; channel < from.channels; ++channel) {
        float sum = 0.5F;
        for (size_t i = 0; i < taps.weights.size(); ++i)
          sum += taps.weights[i] * row[(taps.first_index + i) * from.channels + channel];
        *out++ = static_cast<uint8_t>(std::clamp(sum, 0.0F, 255.0F));
      }
    }
  }
}

}  // namespace

void resize_image(uint8_t* pixels, ImageShape from, ImageShape to, uint8_t* out) {
  if (from.channels % 2 == 0) composite_over_white(pixels, from);
  if (from.channels > to.channels) convert_to_grey(pixels, from);
  if (from.width == to.width && from.height == to.height) {
    std::copy_n(pixels, from.size(), out);
  } else {
    resample_bicubic(pixels, from, to, out);
  }
  if (from.channels == to.channels) return;
  for (int i = to.size() - 1; i >= 0; --i) out[i] = out[i / to.channels];
}

void apply_orientation(uint8_t* pixels, ImageShape upright, int orientation) {
  if (orientation == 1) return;
  const std::vector<uint8_t> stored(pixels, pixels + upright.size());
  const ImageShape shape = get_oriented_shape(upright, orientation);
  const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool from_bottom =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  for (int pixel = 0; pixel < upright.get_pixel_count(); ++pixel) {
    int row = pixel / upright.width;
    int column = pixel % upright.width;
    if (orientation >= 5) std::swap(row, column);
    if (from_right) column = shape.width - 1 - column;
    if (from_bottom) row = shape.height - 1 - row;
    std::copy_n(&stored[(row * shape.width + column) * shape.channels], shape.channels,
                pixels + pixel * shape.channels);
  }
}

}  // namespace nnsim
