// Synthetic fastText models: their files, and reference predictions computed on strings in double
// precision.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <random>
#include <string>
#include <vector>

namespace nnsim::test {

struct FastTextSpec {
  enum Loss { kHs = 1, kNs, kSoftmax, kOva };

  int loss;
  int dimension;
  int label_count;
  int word_ngrams = 1;
  int minn = 0;
  int maxn = 0;
  int dsub = 0;  // quantises both matrices
  bool qnorm = false;
  int retained_bucket_count = -1;
};

class SyntheticFastText {
 public:
  using Vector = std::vector<double>;
  static constexpr int kBucketCount = 101;

  std::vector<std::string> words = {"the",
                                    "</s>",
                                    "a",
                                    "caf\u00E9",
                                    "\u65E5\u672C\u8A9E",
                                    "\xFF\x80",
                                    "internationalisation",
                                    "__label__is_a_word"};
  std::string file;

  explicit SyntheticFastText(FastTextSpec spec) : spec_(spec) {
    const int count = static_cast<int>(words.size());
    append_values<int32_t>({793712314, 12, spec.dimension, 5, 5, 1, 5, spec.word_ngrams, spec.loss,
                            3, kBucketCount, spec.minn, spec.maxn, 100});
    append_values<double>({1e-4});
    append_values<int32_t>({count + spec.label_count, count, spec.label_count});
    append_values<int64_t>({1000, spec.retained_bucket_count});
    for (int id = 0; id < count + spec.label_count; ++id) {
      (file += id < count ? words[id] : "#" + std::to_string(id - count)) += '\0';
      append_values<int64_t>({id < count ? 100 : get_label_frequency(id - count)});
      append_values<int8_t>({static_cast<int8_t>(id >= count)});
    }
    for (int rank = 0; rank < spec.retained_bucket_count; ++rank) {
      rank_by_bucket_[rank * 37 % kBucketCount] = rank;
      append_values<int32_t>({rank * 37 % kBucketCount, rank});
    }
    input_ = append_matrix(
        count + (spec.retained_bucket_count < 0 ? kBucketCount : spec.retained_bucket_count));
    output_ = append_matrix(spec.label_count);
  }

  // The rows of perturbed_word are scaled by 1 + epsilon.
  Vector compute_probabilities(const std::string& text, const std::string& perturbed_word = "",
                               double epsilon = 0) const {
    const std::vector<std::pair<int, std::string>> rows = list_rows(text);
    Vector scores(spec_.label_count);
    for (int label = 0; label < spec_.label_count; ++label) {
      for (const auto& [row, word] : rows) {
        scores[label] += std::inner_product(input_[row].begin(), input_[row].end(),
                                            output_[label].begin(), 0.0) *
                         (word == perturbed_word ? 1 + epsilon : 1) /
                         static_cast<double>(rows.size());
      }
    }
    if (spec_.loss == FastTextSpec::kHs) return compute_tree_probabilities(scores);
    double total = 0;
    for (const double score : scores) total += std::exp(score);
    for (double& score : scores) {
      score = spec_.loss == FastTextSpec::kSoftmax ? std::exp(score) / total
              : std::abs(score) > 8                ? (score > 0 ? 1 : 0)
                                                   : compute_sigmoid(std::floor(32 * score) / 32);
    }
    return scores;
  }

 private:
  static double compute_sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
  int64_t get_label_frequency(int label) const { return 1 + (spec_.label_count - label) / 3; }
  float next_float() { return static_cast<float>(generator_() % 4001) / 1000 - 2; }

  template <class T>
  void append_values(std::initializer_list<T> values) {
    file.append(reinterpret_cast<const char*>(values.begin()), values.size() * sizeof(T));
  }

  Vector append_floats(int count) {
    Vector values(count);
    for (double& value : values) append_values<float>({static_cast<float>(value = next_float())});
    return values;
  }

  std::vector<int> append_codes(int count) {
    std::vector<int> codes(count);
    for (int& code : codes) file += static_cast<char>(code = static_cast<int>(generator_() % 256));
    return codes;
  }

  std::vector<Vector> append_matrix(int rows) {
    const int columns = spec_.dimension;
    const int dsub = spec_.dsub;
    std::vector<Vector> matrix(rows);
    file += static_cast<char>(dsub > 0);
    if (dsub > 0) file += static_cast<char>(spec_.qnorm);
    append_values<int64_t>({rows, columns});
    if (dsub == 0) {
      for (Vector& row : matrix) row = append_floats(columns);
      return matrix;
    }
    const int subvector_count = (columns + dsub - 1) / dsub;
    const int last = columns - (subvector_count - 1) * dsub;
    append_values<int32_t>({rows * subvector_count});
    const std::vector<int> codes = append_codes(rows * subvector_count);
    append_values<int32_t>({columns, subvector_count, dsub, last});
    const Vector centroids = append_floats(256 * columns);
    for (int i = 0; i < rows * subvector_count; ++i) {
      const int width = i % subvector_count == subvector_count - 1 ? last : dsub;
      for (int column = 0; column < width; ++column)
        matrix[i / subvector_count].push_back(
            centroids[256 * (i % subvector_count) * dsub + codes[i] * width + column]);
    }
    if (!spec_.qnorm) return matrix;
    const std::vector<int> norm_codes = append_codes(rows);
    append_values<int32_t>({1, 1, 1, 1});
    const Vector norms = append_floats(256);
    for (int row = 0; row < rows; ++row) {
      for (double& value : matrix[row]) value *= norms[norm_codes[row]];
    }
    return matrix;
  }

  static uint32_t hash_fnv(const std::string& text) {
    uint32_t hash = 2166136261;
    for (const uint8_t byte : text) hash = (hash ^ (byte < 128 ? byte : byte | ~0xFFU)) * 16777619;
    return hash;
  }

  std::vector<std::string> tokenise(const std::string& text) const {
    std::vector<std::string> tokens;
    const std::string spaces(" \t\n\r\v\f\0", 7);
    for (size_t offset = 0, end = 0; (offset = text.find_first_not_of(spaces, end)) != text.npos;) {
      end = text.find_first_of(spaces, offset);
      const std::string token = text.substr(offset, end - offset);
      if (token == "</s>") break;
      const bool is_label =
          token == "#0" || (token.starts_with("__label__") && token != words.back());
      if (!is_label) tokens.push_back(token);
    }
    tokens.emplace_back("</s>");
    return tokens;
  }

  // Returns each row with the word that produced it, or with a space for a word n-gram.
  std::vector<std::pair<int, std::string>> list_rows(const std::string& text) const {
    std::vector<std::pair<int, std::string>> rows;
    const auto add_bucket = [&](uint64_t hash, const std::string& word) {
      const int bucket = static_cast<int>(hash % kBucketCount);
      if (spec_.retained_bucket_count < 0) rows.emplace_back(words.size() + bucket, word);
      if (rank_by_bucket_.contains(bucket))
        rows.emplace_back(words.size() + rank_by_bucket_.at(bucket), word);
    };
    const std::vector<std::string> tokens = tokenise(text);
    for (size_t i = 0; i < tokens.size(); ++i) {
      const auto known = std::ranges::find(words, tokens[i]);
      if (known != words.end()) rows.emplace_back(known - words.begin(), tokens[i]);
      std::vector<std::string> characters;
      for (const char byte : tokens[i] == "</s>" ? "" : "<" + tokens[i] + ">") {
        if ((byte & 0xC0) != 0x80) characters.emplace_back();
        characters.back() += byte;
      }
      const int size = static_cast<int>(characters.size());
      for (int length = std::max(spec_.minn, 1); length <= spec_.maxn; ++length) {
        const int bracket_count = length == 1 ? 1 : 0;
        for (int offset = bracket_count; offset + length + bracket_count <= size; ++offset) {
          const auto first = characters.begin() + offset;
          add_bucket(hash_fnv(std::accumulate(first, first + length, std::string())), tokens[i]);
        }
      }
      uint64_t hash = int64_t{static_cast<int32_t>(hash_fnv(tokens[i]))};
      for (size_t j = i + 1; j < std::min(tokens.size(), i + spec_.word_ngrams); ++j)
        add_bucket(hash = hash * 116049371 + static_cast<int32_t>(hash_fnv(tokens[j])), " ");
    }
    return rows;
  }

  // Huffman's algorithm: merges the two rarest groups of labels until one is left. Ties go to the
  // earlier internal node, and then to the later label.
  Vector compute_tree_probabilities(const Vector& scores) const {
    std::map<std::pair<int64_t, int>, std::vector<int>> groups;
    const int label_count = spec_.label_count;
    for (int label = 0; label < label_count; ++label)
      groups[{get_label_frequency(label), 2 * label_count - label}] = {label};
    Vector products(label_count, 1);
    for (int node = 0; groups.size() > 1; ++node) {
      int64_t count = 0;
      std::vector<int> merged;
      for (const double sign : {-1, 1}) {
        const auto group = groups.extract(groups.begin());
        count += group.key().first;
        for (const int label : group.mapped()) {
          products[label] *= compute_sigmoid(sign * scores[node]) + 1e-5;
          merged.push_back(label);
        }
      }
      groups[{count, node}] = merged;
    }
    return products;
  }

  FastTextSpec spec_;
  std::mt19937 generator_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  std::map<int, int> rank_by_bucket_;
  std::vector<Vector> input_;
  std::vector<Vector> output_;
};

// Dimensions on both sides of each device's vector and tile sizes, with and without a merged output
// matrix.
constexpr FastTextSpec kFastTextSpecs[] = {{FastTextSpec::kSoftmax, 4, 2, 2},
                                           {FastTextSpec::kHs, 3, 5, 1, 2, 4, 2, true, 40},
                                           {FastTextSpec::kOva, 2, 1, 3, 1, 2},
                                           {FastTextSpec::kSoftmax, 1, 3, 2, 0, 3, 1, false, 0},
                                           {FastTextSpec::kHs, 5, 1},
                                           {FastTextSpec::kSoftmax, 100, 3, 5, 3, 6},
                                           {FastTextSpec::kNs, 33, 17, 2, 0, 0, 4},
                                           {FastTextSpec::kHs, 16, 37, 2, 3, 3},
                                           {FastTextSpec::kHs, 20, 9, 2, 2, 3, 3, true, 70}};

}  // namespace nnsim::test
