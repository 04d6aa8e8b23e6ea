"""Benchmarks the accuracy of nnsim's defaults against tuned baselines.

Each corpus argument is a corpus name, a prepared directory in the cache, or one of the groups
`main` and `additional` (by default, both groups). With --quick, a baseline that has no cached
result is omitted instead of tuned.
"""

import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import baselines
from corpora import MAIL_CORPORA, MAIN_CORPORA, prepare_corpus, prepare_raw_mail
from measure import (
    Target,
    UpperBound,
    create_part_parser,
    print_table,
    print_targets,
    run_command,
    run_json,
)
from untuned import ADDITIONAL_CORPORA, build_corpus

SEEDS = (1, 2, 3)
# Additional corpora that no script builds. Each is included if its directory is in the cache.
USER_SUPPLIED_CORPORA = ("gnad_de", "ttc_tr_300", "reviews_ar", "wisesight_th", "hate_ko")
# P@1 of LinearSVC and of fastText, each with the hyperparameters that are best on the test set.
TEST_TUNED_ACCURACY = {
    "20news": (87.4, 78.2),
    "spamassassin": (99.2, 98.4),
    "enron_taylor": (81.4, 48.8),
    "banking77": (89.5, 89.3),
    "goemotions": (59.0, 56.8),
    "cooking": (72.7, 61.8),
    "reddit_128": (64.6, 58.1),
    "sms_spam": (98.3, 98.6),
    "thucnews": (87.7, 77.7),
    "debian_section": (80.6, 76.3),
}
# P@1 on raw mail with the initial hyperparameters; see docs/accuracy.md.
INITIAL_ACCURACY = {"20news": 88.5, "spamassassin": 99.0, "enron_taylor": 84.1}
MAIN, ADDITIONAL, DEVELOPMENT = "Main corpora", "Additional corpora", "Development corpora"
MIN_ERROR_REDUCTION = {MAIN: 15, ADDITIONAL: 10}
MAX_CALIBRATION_ERROR = UpperBound(0.03)
MAX_MEGABYTES = UpperBound(50)


@dataclass
class Scores:
    """Means over the seeds, with accuracies in percent. `size_bytes` is the maximum."""

    accuracy: float
    calibration_error: float | None
    size_bytes: int
    held_out_estimate: tuple[float, float] | None  # accuracy, margin


@dataclass
class Result:
    name: str
    raw_mail: bool
    nnsim: Scores
    size_limited: Scores | None
    svc: baselines.Result | None
    fasttext: baselines.Result | None

    def compute_error_reduction(self) -> float | None:
        """Returns the relative error reduction from the best baseline to nnsim, in percent."""
        measured = [get_accuracy_percent(self.svc), get_accuracy_percent(self.fasttext)]
        accuracies = [
            a for a in (*measured, *TEST_TUNED_ACCURACY.get(self.name, ())) if a is not None
        ]
        if not accuracies:
            return None
        best = max(accuracies)
        # If the baseline makes no errors, dividing by 1 still reports nnsim's deficit.
        return 100 * (self.nnsim.accuracy - best) / ((100 - best) or 1)

    def get_quantized_result(self) -> baselines.Result | None:
        return self.fasttext.get("quantized") if self.fasttext else None


def get_accuracy_percent(baseline: baselines.Result | None) -> float | None:
    return 100 * baseline["accuracy"] if baseline else None


def measure_nnsim(nnsim: Path, train: Path, test: Path, *flags: str) -> Scores:
    infos, scores, sizes = [], [], []
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch, "bench.nnsim")
        for seed in SEEDS:
            run_command([nnsim, "train", train, "-o", model, "--seed", seed, *flags])
            infos.append(run_json(nnsim, "info", model, "--json"))
            scores.append(run_json(nnsim, "verify", model, test, "--json"))
            sizes.append(model.stat().st_size)
            model.unlink()

    def compute_mean(reports: list[Any], key: str) -> float:
        return statistics.fmean(report[key] for report in reports)

    validations = [info.get("validation") for info in infos]
    return Scores(
        100 * compute_mean(scores, "accuracy"),
        None if infos[0]["multi_label"] else compute_mean(scores, "calibration_error"),
        max(sizes),
        (100 * compute_mean(validations, "accuracy"), 100 * compute_mean(validations, "margin"))
        if all(validations)
        else None,
    )


def measure_corpus(
    nnsim: Path, archives: Path, cache: Path, name: str, cached_only: bool
) -> Result:
    directory = (
        build_corpus(name, cache)
        if name in ADDITIONAL_CORPORA
        else prepare_corpus(name, archives, cache)
    )
    splits = directory / "train.txt", directory / "test.txt"
    if name in MAIL_CORPORA:
        splits = prepare_raw_mail(name, archives, cache)
    size_limited = None
    if name in MAIN_CORPORA:
        size_limited = measure_nnsim(
            nnsim, *splits, "--max-size", f"{baselines.SMALL_MODEL_BYTES / 1e6:g}MB"
        )
    get_baseline = baselines.load_cached_result if cached_only else baselines.load_or_measure_result
    default_scores = measure_nnsim(nnsim, *splits)
    return Result(
        name,
        splits[0].is_dir(),
        default_scores,
        size_limited,
        get_baseline("svc", directory),
        get_baseline("fasttext", directory),
    )


def format_cell(value: float | None, decimals: int = 1) -> str:
    return "-" if value is None else f"{value:.{decimals}f}"


def format_accuracy_cells(result: Result) -> list[str]:
    scores = result.nnsim
    test_tuned = (
        [" / ".join(map(format_cell, TEST_TUNED_ACCURACY[result.name]))]
        if result.name in TEST_TUNED_ACCURACY
        else []
    )
    return [
        f"`{result.name}`" + (" (raw mail)" if result.raw_mail else ""),
        format_cell(scores.accuracy),
        format_cell(get_accuracy_percent(result.svc)),
        format_cell(get_accuracy_percent(result.fasttext)),
        *test_tuned,
        format_cell(result.compute_error_reduction()),
        format_cell(scores.calibration_error, 3),
        format_cell(scores.size_bytes / 1e6),
        " ± ".join(map(format_cell, scores.held_out_estimate)) if scores.held_out_estimate else "-",
    ]


def print_accuracy(group: str, results: list[Result]) -> None:
    test_tuned = ["Test-tuned LinearSVC / fastText"] if group == MAIN else []
    header = (group, "nnsim", "LinearSVC", "fastText", *test_tuned, "Error reduction, %")
    print_table(
        (*header, "Calibration error", "MB", "Held-out estimate"),
        map(format_accuracy_cells, results),
    )


def format_size_limited_cells(result: Result) -> list[str]:
    scores, baseline = result.size_limited, result.get_quantized_result()
    return [
        f"`{result.name}`",
        format_cell(scores.accuracy if scores else None),
        format_cell(scores.size_bytes / 1e6 if scores else None, 2),
        format_cell(get_accuracy_percent(baseline)),
        format_cell(baseline["size_bytes"] / 1e6 if baseline else None, 2),
    ]


def compute_targets(group: str, results: list[Result]) -> list[Target]:
    reductions = [
        reduction for r in results if (reduction := r.compute_error_reduction()) is not None
    ]
    rows: list[Target] = [
        (f"{group}: error reduction per corpus, %", reduction, 0) for reduction in reductions
    ]
    if reductions:
        bound = MIN_ERROR_REDUCTION.get(group, 0)
        rows.append((f"{group}: mean error reduction, %", statistics.mean(reductions), bound))
    for result in results:
        scores, size_limited = result.nnsim, result.size_limited
        if scores.calibration_error is not None:
            name = f"{group}: calibration error"
            rows.append((name, round(scores.calibration_error, 4), MAX_CALIBRATION_ERROR))
        rows.append((f"{group}: model size, MB", scores.size_bytes / 1e6, MAX_MEGABYTES))
        if result.name in INITIAL_ACCURACY:
            gain = scores.accuracy - INITIAL_ACCURACY[result.name]
            rows.append(("P@1 on raw mail minus the initial hyperparameters'", gain, 0))
        if size_limited and size_limited.size_bytes > baselines.SMALL_MODEL_BYTES:
            sys.exit(f"On {result.name}, --max-size was exceeded: {size_limited.size_bytes} bytes.")
        if (
            size_limited
            and (baseline := get_accuracy_percent(result.get_quantized_result())) is not None
        ):
            rows.append(
                ("P@1 with `--max-size` minus `quantize`'s", size_limited.accuracy - baseline, 0)
            )
    return rows


def get_group(name: str) -> str:
    """A corpus named dev_NAME was used for tuning, so it is reported in a separate group."""
    return MAIN if name in MAIN_CORPORA else DEVELOPMENT if name.startswith("dev_") else ADDITIONAL


def main() -> None:
    parser = create_part_parser(__doc__)
    parser.add_argument("corpora", nargs="*", default=["main", "additional"])
    flags = parser.parse_intermixed_args()
    prepared = {path.parent.name for path in flags.cache.glob("*/complete")}
    names_by_group = {
        "main": MAIN_CORPORA,
        "additional": [
            *ADDITIONAL_CORPORA,
            *(name for name in USER_SUPPLIED_CORPORA if name in prepared),
        ],
    }
    names = dict.fromkeys(
        name for argument in flags.corpora for name in names_by_group.get(argument, [argument])
    )
    for name in names.keys() - {*MAIN_CORPORA, *ADDITIONAL_CORPORA, *prepared}:
        sys.exit(f"{flags.cache / name} needs train.txt, test.txt and an empty file `complete`.")
    groups: dict[str, list[Result]] = {}
    for name in names:
        result = measure_corpus(flags.nnsim, flags.archives, flags.cache, name, flags.quick)
        groups.setdefault(get_group(name), []).append(result)
        print(*format_accuracy_cells(result), sep=" | ", file=sys.stderr)
    for group, results in groups.items():
        print_accuracy(group, results)
    if MAIN in groups:
        header = (f"P@1 in {baselines.SMALL_MODEL_BYTES / 1e6:g} MB", "nnsim `--max-size`", "MB")
        print_table(
            (*header, "fastText `quantize`", "MB"), map(format_size_limited_cells, groups[MAIN])
        )
    print_targets(target for pair in groups.items() for target in compute_targets(*pair))


if __name__ == "__main__":
    main()
