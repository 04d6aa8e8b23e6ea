#include "jobs/verify/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "jobs/diagnostics.h"
#include "jobs/explain/excerpt.h"
#include "jobs/html/page.h"
#include "jobs/verify/matrix.h"

namespace nnsim {
namespace {

using html::make_point;

constexpr size_t kMaxLabelRows = 1000;
constexpr size_t kMaxConfusionRows = 100;
constexpr size_t kMaxListedTargets = 8;

Json make_reliability_plot(const Evaluation& scores) {
  Json plot = {{"x_title", "Probability of the top label"},
               {"y_title", "Accuracy"},
               {"guide", {make_point(0, 0), make_point(1, 1)}},
               {"bar_width", html::kPlotWidth / CountMetrics::kBins - 2}};
  for (const double tick : {0.0, 0.25, 0.5, 0.75, 1.0}) {
    plot["x_ticks"].push_back(make_point(tick, 0, fmt::format("{:g}", tick)));
    plot["y_ticks"].push_back(make_point(0, tick, fmt::format("{:g}%", 100 * tick)));
  }
  for (int i = 0; i < CountMetrics::kBins; ++i) {
    const ReliabilityBin& bin = scores.reliability[i];
    if (bin.document_count == 0) continue;
    const double fraction =
        static_cast<double>(bin.document_count) / static_cast<double>(scores.document_count);
    plot["bins"].push_back({{"bar", make_point((i + 0.5) / CountMetrics::kBins, fraction)},
                            {"dot", make_point(bin.probability, bin.accuracy)},
                            {"accuracy", bin.accuracy},
                            {"documents", bin.document_count},
                            {"probability", bin.probability},
                            {"radius", 2.5 + 5 * std::sqrt(fraction)}});
  }
  return plot;
}

Json make_mistake_item(const Mistake& mistake, const LabelTable& labels) {
  Json item = {{"predicted", labels.get_name(mistake.best.label)},
               {"probability", mistake.best.probability},
               {"path", mistake.location.path}};
  if (mistake.location.line > 0) item["line"] = mistake.location.line;
  for (const int32_t label : mistake.targets | std::views::take(kMaxListedTargets)) {
    item["targets"].push_back(
        {{"label", labels.get_name(label)}, {"is_first", label == mistake.targets[0]}});
  }
  if (mistake.targets.size() > kMaxListedTargets)
    item["omitted_target_count"] = mistake.targets.size() - kMaxListedTargets;
  for (const auto& [text, strength] : make_excerpt(mistake.text, mistake.attributions)) {
    item["passages"].push_back(
        {{"text", text},
         {"is_opposing", strength < 0},
         {"opacity", strength == 0 ? Json() : Json(0.12 + 0.43 * std::abs(strength))}});
  }
  const auto add_side = [&](const char* heading, std::span<const TokenAttribution> attributions) {
    Json tokens;
    for (const TokenAttribution& token : attributions) {
      tokens.push_back(
          {{"text", token.text}, {"weight", token.weight}, {"is_first", tokens.empty()}});
    }
    if (!tokens.empty()) item["sides"].push_back({{"heading", heading}, {"tokens", tokens}});
  };
  add_side("For", mistake.attributions.supporting);
  add_side("Against", mistake.attributions.opposing);
  return item;
}

}  // namespace

std::string render_verify_report(const VerifyResults& results) {
  Evaluation scores = results.scores;
  std::vector<LabelScore> labels = std::exchange(scores.per_label, {});
  std::ranges::stable_sort(labels, std::greater(), &LabelScore::support);
  const ConfusionCounter& counter = results.mistakes.get_confusions();
  const std::vector<Confusion> confusions = counter.get_sorted_confusions();
  const char* rule = !results.decision_rule.always_selects_best ? "labels from probability {}"
                     : results.multi_label                      ? "top label, and others from {}"
                                                                : "top label only";
  Json data = to_json_object(scores);
  data.update({{"title", "Verification of " + results.model_name},
               {"remarks", Json::array({"Test set: " + results.corpus_name + "."})},
               {"decision_rule", fmt::format(fmt::runtime(rule), results.decision_rule.threshold)},
               {"reliability", make_reliability_plot(scores)},
               {"matrix", make_confusion_matrix(labels, confusions)},
               {"label_count", labels.size()}});
  for (const Diagnostic& diagnostic : get_read_diagnostics(results.read_report))
    data["remarks"].push_back(diagnostic.message + ".");
  for (const LabelScore& label : labels | std::views::take(kMaxLabelRows))
    data["labels"].emplace_back(to_json_object(label))["label"] = label.label;
  if (labels.size() > kMaxLabelRows) data["label_limit"] = kMaxLabelRows;
  for (const auto& [target, predicted, count] : confusions | std::views::take(kMaxConfusionRows)) {
    data["confusions"]["pairs"].push_back({{"target", results.labels.get_name(target)},
                                           {"predicted", results.labels.get_name(predicted)},
                                           {"documents", count}});
  }
  if (counter.get_max_undercount() > 0) data["max_undercount"] = counter.get_max_undercount();
  for (const Mistake& mistake : results.mistakes.get_most_confident())
    data["mistakes"].push_back(make_mistake_item(mistake, results.labels));
  return html::render_page("verify.html", data);
}

}  // namespace nnsim
