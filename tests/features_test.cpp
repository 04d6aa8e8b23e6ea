// TF-IDF rows against a reference computed on strings in double precision. The reference has no
// hashes or ids, so rows are compared by their sorted values and their dot products.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/text/normalise.h"
#include "common/training/feature_selection.h"
#include "cpu/device.h"
#include "tests/support/corpora.h"
#include "tests/support/half.h"

namespace nnsim::test {
namespace {

using Token = std::vector<std::string>;  // its characters
using Counts = std::map<std::string, int>;
template <class Feature>
using Row = std::map<Feature, double>;

struct TestCorpus {
  std::vector<Example> examples;
  std::vector<std::vector<Token>> tokens;
};

// Words of lengths around the hash's 8-byte chunks, and tokens that need no space.
TestCorpus make_random_corpus(int document_count, int max_tokens, unsigned seed) {
  const std::vector<std::string> letters = {"a", "b", "7", "\u00E9", "\uD55C"};
  const std::vector<std::string> single_tokens = {",", "_", "!", "\u4E2D", "\U0001F600", "\u0E01"};
  Random random(seed);
  std::vector<Token> words(40);
  for (Token& word : words) {
    word.resize(1 + random.next_int(random.next_int(3) == 0 ? 17 : 3));
    for (std::string& letter : word)
      letter = letters[random.next_int(random.next_int(4) == 0 ? 5 : 2)];
  }
  TestCorpus corpus;
  for (int document = 0; document < document_count; ++document) {
    Example& example = corpus.examples.emplace_back(Example{{std::to_string(document % 3)}, ""});
    if (random.next_int(4) == 0) example.labels.emplace_back(std::to_string(random.next_int(5)));
    std::vector<Token>& tokens =
        corpus.tokens.emplace_back(document == 1 ? 0 : random.next_int(max_tokens + 1));
    bool after_word = false;
    for (Token& token : tokens) {
      const bool is_word = random.next_int(4) > 0;
      token = is_word ? words[random.next_int(1 + random.next_int(40))]
                      : Token{single_tokens[random.next_int(6)]};
      if ((is_word && after_word) || random.next_int(2) == 0)
        example.text += random.next_int(5) > 0 ? " " : " \t\n";
      for (const std::string& character : token)
        example.text += character == "a" && random.next_int(2) == 0 ? "A" : character;
      after_word = is_word;
    }
  }
  return corpus;
}

// A feature's name starts with its kind.
Counts count_features(const std::vector<Token>& tokens, bool use_char_ngrams) {
  const auto concatenate = [](std::string name, std::span<const std::string> characters) {
    for (const std::string& character : characters) name += character;
    return name;
  };
  Counts counts;
  std::string previous;
  if (use_char_ngrams && !tokens.empty()) {
    ++counts["Plength:" + std::to_string(static_cast<int>(
                              2 * std::log2(1 + std::min<size_t>(tokens.size(), 256)) + 1e-9))];
  }
  int position = 0;
  std::vector<std::string> token_texts;
  for (Token token : tokens) {
    token_texts.push_back(concatenate("", token) + ' ');
    if (token.size() == 1 && token[0].size() == 3) {
      if (token_texts.size() >= 3) ++counts[concatenate("Prun:", std::span(token_texts).last(3))];
      if (token_texts.size() >= 4 && token[0] == "\u0E01")
        ++counts[concatenate("Prun:", std::span(token_texts).last(4))];
    }
    if (!use_char_ngrams && position++ < 10) ++counts[concatenate("Plead:", token)];
    if (!use_char_ngrams && token.size() >= 5)
      ++counts[concatenate("Pstem:", std::span(token).first(5))];
    ++counts[concatenate("T", token)];
    ++counts[concatenate('P' + previous + ' ', token)];
    previous = concatenate("", token);
    if (!use_char_ngrams || token.size() < 2) continue;
    for (const std::string& character : token) {
      if (character.size() >= 3) ++counts["G" + character];
    }
    token.insert(token.begin(), " ");
    token.emplace_back(" ");
    for (size_t size = 2; size <= 4; ++size) {
      for (size_t first = 0; first + size <= token.size(); ++first)
        ++counts[concatenate("G", std::span(token).subspan(first, size))];
    }
  }
  return counts;
}

std::map<std::string, double> compute_reference_weights(const TestCorpus& corpus,
                                                        bool use_char_ngrams, size_t first = 0) {
  std::map<std::string, double> document_frequency;
  std::map<std::string, double> label_sizes;
  std::map<std::string, std::map<std::string, double>> frequency_by_label;
  for (size_t document = first; document < corpus.examples.size(); ++document) {
    const std::set labels(corpus.examples[document].labels.begin(),
                          corpus.examples[document].labels.end());
    for (const std::string& label : labels) ++label_sizes[label];
    for (const auto& [feature, count] : count_features(corpus.tokens[document], use_char_ngrams)) {
      ++document_frequency[feature];
      for (const std::string& label : labels) ++frequency_by_label[feature][label];
    }
  }
  const auto documents = static_cast<double>(corpus.examples.size() - first);
  std::map<std::string, double> weights;
  for (const auto& [feature, df] : document_frequency) {
    if (df < 2 && feature[0] != 'T') continue;
    double r = 0;
    for (const auto& [label, n] : frequency_by_label[feature]) {
      const double e = df * label_sizes[label] / documents;
      r = std::max(
          r, std::abs(std::log((n + 0.3) / (e + 0.3)) - std::log((df - n + 0.3) / (df - e + 0.3))));
    }
    const double weight = feature[0] == 'T' ? 1 : feature[0] == 'P' ? 0.8 : 0.45;
    weights[feature] =
        weight * std::pow((1 + std::log((1 + documents) / (1 + df))) * (r + 0.1), 0.7);
  }
  return weights;
}

std::vector<Row<std::string>> compute_reference_rows(const TestCorpus& corpus, bool use_char_ngrams,
                                                     const std::map<std::string, double>& weights) {
  std::vector<Row<std::string>> rows;
  for (const std::vector<Token>& tokens : corpus.tokens) {
    Row<std::string>& row = rows.emplace_back();
    double squares = 0;
    for (const auto& [feature, count] : count_features(tokens, use_char_ngrams)) {
      if (weights.contains(feature))
        squares += std::pow(row[feature] = (1 + std::log(count)) * weights.at(feature), 2);
    }
    const bool is_blank = row.size() == 1 && row.begin()->first.starts_with("Plength");
    for (auto& [feature, value] : row) value = is_blank ? 0 : value / std::sqrt(squares);
  }
  return rows;
}

std::vector<Row<uint32_t>> download_rows(const Rows& rows) {
  const std::vector<uint32_t> ids = rows.ids.download();
  const std::vector<uint16_t> values = rows.values.download();
  std::vector<Row<uint32_t>> result;
  for (const RowSpan span : rows.spans.download()) {
    Row<uint32_t>& row = result.emplace_back();
    for (int64_t i = span.start; i < span.start + span.size; ++i)
      row[ids.at(i)] = decode_half(values.at(i)) * span.scale;
    REQUIRE(std::ssize(row) == span.size);
  }
  return result;
}

template <class Feature>
std::vector<double> get_sorted_values(const Row<Feature>& row) {
  std::vector<double> values;
  values.reserve(row.size());
  for (const auto& [feature, value] : row) values.push_back(value);
  std::ranges::sort(values);
  return values;
}

template <class Feature>
double compute_dot_product(const Row<Feature>& first, const Row<Feature>& second) {
  double sum = 0;
  for (const auto& [feature, value] : first)
    sum += second.contains(feature) ? value * second.at(feature) : 0;
  return sum;
}

// An FP16 value has a relative error under 2^-10, even if a processor without F16C truncates it,
// and so has the row's norm. FP32 errors are a thousand times smaller.
void check_rows(const std::vector<Row<uint32_t>>& rows,
                const std::vector<Row<std::string>>& expected, double tolerance = 0x1p-9) {
  REQUIRE(rows.size() == expected.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    INFO("document ", i);
    REQUIRE(
        std::ranges::equal(get_sorted_values(rows[i]), get_sorted_values(expected[i]),
                           [=](double a, double b) { return std::abs(a - b) <= tolerance * b; }));
    for (size_t j = i < 5 ? 0 : i - 5; j < i; ++j) {
      const double expected_product = compute_dot_product(expected[i], expected[j]);
      REQUIRE(std::abs(compute_dot_product(rows[i], rows[j]) - expected_product) <=
              2 * tolerance * expected_product);
    }
  }
}

NN_BACKEND_TEST("the rows of a dataset and of new text match the TF-IDF reference") {
  FeatureExtractor& extractor = backend.get_feature_extractor();
  for (const int max_tokens : {3, 20, 200}) {
    INFO("documents of up to ", max_tokens, " tokens");
    const TestCorpus training = make_random_corpus(40, max_tokens, 1);
    Dataset corpus = make_dataset(backend, pool, training.examples, {}, 13);
    REQUIRE(corpus.use_char_ngrams == (max_tokens < 80));
    const std::map<std::string, double> weights =
        compute_reference_weights(training, corpus.use_char_ngrams);
    REQUIRE(corpus.vocabulary.size() == std::ssize(weights));

    // First with some rows held out, and then with all rows.
    constexpr int kHoldoutCount = 9;
    const FeatureWeights actual = compute_feature_weights(backend, corpus, kHoldoutCount, 40);
    std::map<std::string, double> holdout_weights =
        compute_reference_weights(training, corpus.use_char_ngrams, kHoldoutCount);
    for (const auto& [feature, weight] : weights) holdout_weights.try_emplace(feature, 0x1p-12);
    extractor.apply_tfidf(corpus.rows.view(),
                          {corpus.vocabulary.keys.data(), actual.without_holdout.data()});
    check_rows(download_rows(corpus.rows),
               compute_reference_rows(training, corpus.use_char_ngrams, holdout_weights));
    extractor.apply_tfidf(
        corpus.rows.view(),
        {corpus.vocabulary.keys.data(), actual.with_holdout.data(), actual.without_holdout.data()});
    check_rows(download_rows(corpus.rows),
               compute_reference_rows(training, corpus.use_char_ngrams, weights), 0x1p-8);

    // The maximum load factor, so that probe sequences are long and wrap around.
    corpus.vocabulary.reset_slots(corpus.vocabulary.size() + 1);
    extractor.index_vocabulary(corpus.vocabulary);
    for (const TestCorpus& unseen :
         {make_random_corpus(60, max_tokens, 1), make_random_corpus(20, max_tokens, 2),
          make_random_corpus(3, 0, 3)}) {
      NormalisedText text;
      Normaliser(pool).normalise(make_documents(unseen.examples), text);
      Rows rows(backend.get_device_memory());
      extractor.look_up_features(text.view(), corpus.use_char_ngrams, corpus.vocabulary, rows);
      extractor.apply_tfidf(rows.view(),
                            {corpus.vocabulary.keys.data(), actual.with_holdout.data()});
      check_rows(download_rows(rows),
                 compute_reference_rows(unseen, corpus.use_char_ngrams, weights));
    }
  }
}

NN_BACKEND_TEST("a long document among short ones gets its own length feature") {
  TestCorpus corpus = make_random_corpus(60, 3, 1);
  for (const size_t token_count : {180, 181, 254, 255, 256, 257, 400}) {
    corpus.tokens.emplace_back(token_count, Token{","});
    corpus.examples.push_back({{"1"}, std::string(token_count, ',')});
  }
  Dataset dataset = make_dataset(backend, pool, corpus.examples);
  const FeatureWeights actual =
      compute_feature_weights(backend, dataset, 0, dataset.get_document_count());
  backend.get_feature_extractor().apply_tfidf(
      dataset.rows.view(), {dataset.vocabulary.keys.data(), actual.with_holdout.data()});
  check_rows(download_rows(dataset.rows),
             compute_reference_rows(corpus, true, compute_reference_weights(corpus, true)));
}

NN_BACKEND_TEST("a vocabulary that outgrows its table retains the same features as on one core") {
  constexpr int64_t kLimit = 500;
  Random random(4);
  std::vector<Example> examples(300);
  for (Example& example : examples) {
    for (int word = 0; word < 150; ++word)
      example.text += std::to_string(random.next_int(1 + random.next_int(90000))) + ' ';
  }
  const auto build_pruned_keys = [&](Backend& device, size_t batch_size) {
    Vocabulary vocabulary(device.get_device_memory());
    Rows rows(device.get_device_memory());
    for (size_t first = 0; first < examples.size(); first += batch_size) {
      NormalisedText text;
      Normaliser(pool).normalise(make_documents(std::span(examples).subspan(first, batch_size)),
                                 text);
      device.get_feature_extractor().collect_features(text.view(), false, vocabulary, rows);
    }
    const std::vector<uint32_t> counts =
        device.get_feature_extractor().prune_vocabulary(vocabulary, rows, kLimit, false).download();
    std::vector<uint32_t> recounted(kLimit);
    for (const Row<uint32_t>& row : download_rows(rows)) {
      for (const auto& [id, value] : row) ++recounted.at(id);
    }
    CHECK(counts == recounted);
    CHECK(std::ranges::is_sorted(counts, std::greater()));
    return vocabulary.keys.download();
  };
  ThreadPool single_thread(1);
  CHECK(build_pruned_keys(backend, 20) ==
        build_pruned_keys(*cpu::create_backend(single_thread), 300));
}

// Each row's keys and counts, in stored order.
std::vector<std::vector<std::pair<uint64_t, int>>> list_term_counts(const Vocabulary& vocabulary,
                                                                    const Rows& rows) {
  const std::vector<uint64_t> keys = vocabulary.keys.download();
  const std::vector<uint32_t> ids = rows.ids.download();
  const std::vector<uint16_t> counts = rows.values.download();
  std::vector<std::vector<std::pair<uint64_t, int>>> result;
  for (const RowSpan span : rows.spans.download()) {
    auto& row = result.emplace_back();
    for (int64_t i = span.start; i < span.start + span.size; ++i)
      row.emplace_back(keys.at(ids.at(i)), counts.at(i));
  }
  return result;
}

// The same from one sequential pass over the tokens.
std::vector<std::vector<std::pair<uint64_t, int>>> count_terms_sequentially(TextView text,
                                                                            bool use_char_ngrams) {
  std::vector<std::vector<std::pair<uint64_t, int>>> result(text.document_count);
  for (int64_t document = 0; document < text.document_count; ++document) {
    std::vector<std::pair<int64_t, int64_t>> tokens;
    for (int64_t i = text.starts[document]; i < text.starts[document + 1]; ++i) {
      if (is_token_edge(text.bytes[i], text.bytes[i - 1])) tokens.emplace_back(i, 0);
      if (text.bytes[i] != ' ') ++tokens.back().second;
    }
    std::map<uint64_t, size_t> positions;
    for (TokenContext context; const auto& token : tokens) {
      context = context.advance(text.bytes + token.first, token.second, token == tokens.back());
      for_each_feature(context, use_char_ngrams, [&](uint64_t key) {
        if (key == 0) return;
        if (positions.try_emplace(key, positions.size()).second)
          result[document].emplace_back(key, 0);
        ++result[document][positions[key]].second;
      });
    }
  }
  return result;
}

NN_BACKEND_TEST("long documents, tokens and gaps give rows in order of first occurrence") {
  std::vector<Example> examples = make_random_corpus(5, 1200, 5).examples;
  const std::string gap(2500, ' ');
  for (const std::string& text :
       {gap, fmt::format("a{0}b{0}\u4E2D\u4E2D{0}\u4E2D a{0}", gap),
        "a " + std::string(2100, 'x') + " a", std::string(1022, ',') + "a",
        std::string(1023, ',') + "a", std::string(1024, ',') + "a"})
    examples.push_back({{}, text});
  // The CPU counts a document of this size in slices. Its padding costs the emulator little.
  examples.insert(examples.begin() + 3, {{},
                                         examples[0].text + std::string(300000, ' ') +
                                             examples[2].text + examples[3].text + " "});
  NormalisedText text;
  Normaliser(pool).normalise(make_documents(examples), text);
  FeatureExtractor& extractor = backend.get_feature_extractor();
  for (const bool use_char_ngrams : {false, true}) {
    const auto expected = count_terms_sequentially(text.view(), use_char_ngrams);
    Vocabulary vocabulary(backend.get_device_memory());
    Rows rows(backend.get_device_memory());
    extractor.collect_features(text.view(), use_char_ngrams, vocabulary, rows);
    CHECK(list_term_counts(vocabulary, rows) == expected);
    extractor.look_up_features(text.view(), use_char_ngrams, vocabulary, rows);
    CHECK(list_term_counts(vocabulary, rows) == expected);
  }
}

NN_BACKEND_TEST("a term frequency saturates instead of wrapping") {
  std::string text;
  for (uint32_t i = 0; i < kMaxTermFrequency + 3; ++i) text += "a ";
  NormalisedText normalised;
  Documents documents;
  documents.add(text);
  Normaliser(pool).normalise(documents, normalised);
  Vocabulary vocabulary(backend.get_device_memory());
  Rows rows(backend.get_device_memory());
  backend.get_feature_extractor().collect_features(normalised.view(), false, vocabulary, rows);
  std::vector<uint16_t> counts = rows.values.download();
  std::ranges::sort(counts);
  // The first pair, the lead, the pair and the token.
  CHECK(counts == std::vector<uint16_t>{1, kLeadTokens, kMaxTermFrequency, kMaxTermFrequency});
}

}  // namespace
}  // namespace nnsim::test
