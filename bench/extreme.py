"""Benchmarks extreme classification on the CPU against Omikuji, napkinXC and PyTorch."""

import os
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import extreme_corpus
import numpy as np
from corpora import LABEL_PREFIX, prepare_corpus, read_lines
from extreme_baselines import BASELINES, load_or_measure_result
from extreme_curves import COLOURS, measure_curves, plot_curves, read_step_seconds
from measure import (
    Command,
    RunResult,
    Target,
    UpperBound,
    create_part_parser,
    get_cpu_flags,
    print_table,
    print_targets,
    run_command,
    run_json,
)
from napkinxc import metrics

CORPORA = ("xc_bibtex", "xc_delicious", "debian_depends")
PARTS = ("baselines", "curves", "epoch")
DEFAULT_EPOCHS = 3


def read_labels(path: Path) -> list[list[str]]:
    """Returns each document's labels, from `__label__` lines or from sparse rows with a header."""
    with path.open(encoding="utf-8", newline="\n") as file:
        lines = list(file)
    if lines[0].startswith(LABEL_PREFIX):
        return read_lines(path)[1]
    return [[w for w in line.rstrip().partition(" ")[0].split(",") if w] for line in lines[1:]]


@dataclass
class Benchmark:
    nnsim: Path
    archives: Path
    cache: Path
    threads: int
    quick: bool

    def train_model(self, corpus: Path, threads: int, *flags: str | int) -> RunResult:
        model = self.cache / "model.nnsim"
        return run_command(
            [self.nnsim, "train", corpus, "-o", model, *get_cpu_flags(threads), *flags]
        )

    def verify_model(self, corpus: Path) -> Any:
        return run_json(self.nnsim, "verify", self.cache / "model.nnsim", corpus, "--json")

    def predict_top_five(self, corpus: Path, top_k: str) -> list[list[str]]:
        flags: Command = ["-k", 5, "--top-k", top_k, *get_cpu_flags(1)]
        result = run_command([self.nnsim, "simulate", self.cache / "model.nnsim", corpus, *flags])
        return [line.split("\t")[::2] for line in result.output.splitlines()]

    def check_metrics(self, directory: Path, scores: Any, top_labels: list[list[str]]) -> float:
        """Returns the maximum difference between verify's metrics and napkinXC's."""
        train_labels = [labels for labels in read_labels(directory / "train.txt") if labels]
        test_labels = read_labels(directory / "test.txt")
        names = Counter(label for labels in (*train_labels, *test_labels) for label in labels)
        id_by_name = {name: index for index, name in enumerate(names)}

        def convert_to_ids(label_lists: list[list[str]]) -> list[list[int]]:
            return [[id_by_name[name] for name in labels] for labels in label_lists]

        targets = convert_to_ids([labels for labels in test_labels if labels])
        predictions = convert_to_ids(
            [top_five for top_five, labels in zip(top_labels, test_labels, strict=True) if labels]
        )
        inverse_propensities = metrics.Jain_et_al_inverse_propensity(convert_to_ids(train_labels))
        unseen_value = 1 + (np.log(len(train_labels)) - 1) * (2.5 / 1.5) ** 0.55
        inverse_propensities = np.append(
            inverse_propensities, [unseen_value] * (len(names) - len(inverse_propensities))
        )
        reference = {
            "precision_at": metrics.precision_at_k(targets, predictions, 5),
            "ndcg_at": metrics.ndcg_at_k(targets, predictions, 5),
            "propensity_scored_precision_at": metrics.psprecision_at_k(
                targets, predictions, inverse_propensities, 5
            ),
        }
        return max(
            float(abs(scores[key][str(k)] - values[k - 1]))
            for key, values in reference.items()
            for k in (1, 3, 5)
        )

    def check_shortlist(self, directory: Path, exact: list[list[str]]) -> Target:
        approximate = self.predict_top_five(directory / "test.txt", "auto")
        recall = np.mean([len({*a} & {*b}) / 5 for a, b in zip(exact, approximate, strict=True)])
        return "Recall of the exact top 5 by `simulate`'s default, %", 100 * float(recall), 99

    def compare_with_baselines(
        self, directory: Path, threads: int, rows: list[list[str]]
    ) -> list[Target]:
        seconds = self.train_model(directory / "train.txt", threads).seconds
        scores = self.verify_model(directory / "test.txt")
        precisions = [scores["precision_at"][k] for k in "135"]
        baselines = {
            baseline: load_or_measure_result(baseline, directory, threads) for baseline in BASELINES
        }
        results = {"nnsim": (precisions, f"{seconds:.2f}")} | {
            baseline: (
                result["precision_at"][::2],
                f"{result['seconds']:.1f} + {result['feature_seconds']:.1f}",
            )
            for baseline, result in baselines.items()
        }
        for name, (values, time) in results.items():
            percentages = (f"{100 * value:.1f}" for value in values)
            rows.append([f"`{directory.name}`", name, str(threads), *percentages, time])
        targets: list[Target] = []
        if directory.name == CORPORA[-1]:
            fastest = min(result["seconds"] for result in baselines.values())
            name = f"Training speedup on `{directory.name}` over the faster baseline"
            targets.append((name, fastest / seconds, 2))
        if threads > 1:
            return targets
        best_precision = max(result["precision_at"][0] for result in baselines.values())
        targets.append(
            ("P@1 minus the better baseline's", 100 * (precisions[0] - best_precision), 0)
        )
        exact = self.predict_top_five(directory / "test.txt", "exact")
        if (difference := self.check_metrics(directory, scores, exact)) > 1e-6:
            sys.exit(
                f"On {directory.name}, verify's metrics differ from napkinXC's by {difference:.0e}."
            )
        return [*targets, self.check_shortlist(directory, exact)]

    def compare_all_corpora(self, extra_directories: list[Path]) -> list[Target]:
        rows: list[list[str]] = []
        directories = [prepare_corpus(name, self.archives, self.cache) for name in CORPORA]
        targets = [
            t
            for directory in (*directories, *extra_directories)
            for t in self.compare_with_baselines(directory, 1, rows)
        ]
        if self.threads > 1 and not self.quick:
            targets += self.compare_with_baselines(directories[-1], self.threads, rows)
        print_table(("Corpus", "Program", "Threads", "P@1", "P@3", "P@5", "Seconds"), rows)
        return targets

    def measure_sampling(self) -> list[Target]:
        directory = prepare_corpus(CORPORA[-1], self.archives, self.cache)
        epochs = {kind: [1, 2, DEFAULT_EPOCHS] for kind in COLOURS}
        if self.quick:
            epochs["all"] = [DEFAULT_EPOCHS]
        flags: Command = [*get_cpu_flags(self.threads), "--profile"]
        curves = measure_curves(self.nnsim, directory, epochs, flags)
        plot_curves(
            curves,
            f"{directory.name}, --threads {self.threads}",
            self.cache / "many-labels-cpu.svg",
        )
        full = curves["all"][-1]
        close_points = [point for point in curves["lsh"] if point.precision >= full.precision - 1]
        name = "Sampled layer's speedup to within 1 point of the full layer's P@1"
        return [
            (
                f"{name}: whole command",
                full.seconds / close_points[0].seconds if close_points else 0,
                10,
            ),
            (
                f"{name}: steps only",
                full.step_seconds / close_points[0].step_seconds if close_points else 0,
                10,
            ),
        ]

    def measure_large_epoch(self, corpus_path: Path | None) -> list[Target]:
        from extreme_pytorch import measure_epoch_seconds

        corpus = corpus_path or extreme_corpus.prepare_corpus(self.cache)
        result = self.train_model(corpus, self.threads, "--epochs", 1, "--profile")
        step_seconds = read_step_seconds(self.cache / "model.nnsim")
        pytorch_seconds = measure_epoch_seconds(corpus, "cpu", self.threads, 2 if self.quick else 8)
        print(
            f"An epoch of `{corpus.stem}` on {self.threads} thread(s): nnsim's steps take "
            f"{step_seconds:.1f} s, and its whole command {result.seconds:.1f} s in "
            f"{result.peak_bytes / 1e9:.2f} GB. PyTorch's steps take {pytorch_seconds:,.0f} s.\n"
        )
        return [
            (
                "Large epoch: speedup of the whole command over PyTorch's steps",
                pytorch_seconds / result.seconds,
                50,
            ),
            ("Large epoch: peak memory, GB", result.peak_bytes / 1e9, UpperBound(4)),
        ]


def main() -> None:
    parser = create_part_parser(__doc__)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument(
        "--corpus",
        type=Path,
        action="append",
        default=[],
        help="a directory with train.txt and test.txt, to compare with the baselines too",
    )
    parser.add_argument(
        "--epoch-on", type=Path, help="sparse rows to use instead of generated rows"
    )
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    benchmark = Benchmark(
        options.nnsim, options.archives, options.cache, options.threads, options.quick
    )
    parts = [options.only] if options.only else PARTS
    targets = benchmark.compare_all_corpora(options.corpus) if "baselines" in parts else []
    targets += benchmark.measure_sampling() if "curves" in parts else []
    targets += benchmark.measure_large_epoch(options.epoch_on) if "epoch" in parts else []
    print_targets(targets)


if __name__ == "__main__":
    main()
