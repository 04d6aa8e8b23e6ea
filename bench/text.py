"""Benchmarks training and prediction against fastText."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from corpora import GENERATED_CORPUS, MAIN_CORPORA, prepare_corpus
from measure import (
    ZEROED_MALLOC,
    RunResult,
    Target,
    compute_geometric_mean,
    create_part_parser,
    get_cpu_flags,
    measure_median,
    print_table,
    print_targets,
    run_command,
    run_fasttext,
    run_json,
)

# In timed runs, fastText allocates with mmap, whose pages are zeroed at no extra cost.
MMAP_MALLOC = {"MALLOC_MMAP_THRESHOLD_": "131072"}


@dataclass
class Result:
    training: dict[int, RunResult]  # by thread count
    prediction: RunResult
    accuracy: float


@dataclass
class Benchmark:
    nnsim: Path
    setting: str
    threads: tuple[int, ...]
    quick: bool
    model: Path

    def measure_nnsim(self, directory: Path) -> Result:
        def train_model(threads: int) -> RunResult:
            self.model.unlink(missing_ok=True)
            corpus = directory / "train.txt"
            return run_command(
                [self.nnsim, "train", corpus, "-o", self.model, *get_cpu_flags(threads)]
            )

        measure = partial(measure_median, budget_seconds=2 if self.quick else 4)
        training = {threads: measure(partial(train_model, threads)) for threads in self.threads}
        files = self.model, directory / "test.txt"
        prediction = measure(
            partial(run_command, [self.nnsim, "simulate", *files, *get_cpu_flags(1)])
        )
        scores = run_json(self.nnsim, "verify", *files, "--json")
        return Result(training, prediction, 100 * scores["accuracy"])

    def measure_fasttext(self, directory: Path) -> Result:
        def train_model(threads: int, environment: dict[str, str] = MMAP_MALLOC) -> RunResult:
            self.model.unlink(missing_ok=True)
            arguments = ("train", directory / "train.txt", self.model, self.setting, threads)
            return run_fasttext(*arguments, environment=environment)

        measure = partial(measure_median, budget_seconds=1.5)
        training = {threads: measure(partial(train_model, threads)) for threads in self.threads}
        if not self.quick and directory.name != GENERATED_CORPUS:
            train_model(self.threads[-1], ZEROED_MALLOC)
        prediction = measure(partial(run_fasttext, "test", self.model, directory / "test.txt"))
        return Result(training, prediction, 100 * float(prediction.output))


def format_cells(result: Result) -> list[str]:
    runs = list(result.training.values())
    return [
        f"{result.accuracy:.1f}",
        *(f"{training.seconds:.2f}" for training in runs),
        f"{result.prediction.seconds:.3f}",
        f"{runs[0].peak_bytes / 1e6:.0f}",
    ]


def compute_targets(
    benchmark: Benchmark, results: dict[str, tuple[Result, Result]]
) -> list[Target]:
    pairs = results.values()
    rows: list[Target] = []
    for threads in benchmark.threads:
        name = f"Training speedup over fastText ({benchmark.setting}), {threads} thread(s)"
        speedups = [
            baseline.training[threads].seconds / actual.training[threads].seconds
            for actual, baseline in pairs
        ]
        rows += [
            (name, speedup, 2 if benchmark.setting == "default" else 10) for speedup in speedups
        ]
        if benchmark.setting == "tutorial":
            rows.append((f"{name}, geometric mean", compute_geometric_mean(speedups), 25))
    if benchmark.setting == "tutorial":
        return rows
    suffix = ", geometric mean" * (len(pairs) > 1)
    times = [(actual.prediction.seconds, baseline.prediction) for actual, baseline in pairs]
    process_speedup = compute_geometric_mean(
        (baseline.seconds + baseline.start_seconds) / seconds for seconds, baseline in times
    )
    library_speedup = compute_geometric_mean(
        baseline.seconds / seconds for seconds, baseline in times
    )
    rows.append((f"Prediction speedup over fastText{suffix}", process_speedup, 3))
    rows.append((f"Prediction speedup excluding Python start-up{suffix}", library_speedup, 3))
    if len(benchmark.threads) > 1:
        scaling = compute_geometric_mean(
            actual.training[1].seconds / actual.training[2].seconds for actual, _ in pairs
        )
        rows.append((f"Training speedup from 1 to 2 threads{suffix}", scaling, 1.7))
    return rows + [
        (
            "Peak memory, fastText / nnsim",
            baseline.training[threads].peak_bytes / actual.training[threads].peak_bytes,
            1,
        )
        for name, (actual, baseline) in results.items()
        for threads in benchmark.threads
        if name != GENERATED_CORPUS
    ]


def main() -> None:
    parser = create_part_parser(__doc__)
    parser.add_argument("corpora", nargs="*", default=MAIN_CORPORA)
    parser.add_argument("--setting", choices=("default", "tutorial"), default="default")
    flags = parser.parse_intermixed_args()
    threads: tuple[int, ...] = (1, 2)
    # In these cases one fastText run can take minutes, so --quick uses a single thread count.
    if flags.quick and flags.setting == "tutorial":
        threads = (1,)
    elif flags.quick and GENERATED_CORPUS in flags.corpora:
        threads = (2,)
    directories = [prepare_corpus(name, flags.archives, flags.cache) for name in flags.corpora]
    with TemporaryDirectory(dir=flags.cache) as scratch:
        benchmark = Benchmark(
            flags.nnsim, flags.setting, threads, flags.quick, Path(scratch, "model")
        )
        results = {
            directory.name: (
                benchmark.measure_nnsim(directory),
                benchmark.measure_fasttext(directory),
            )
            for directory in directories
        }
    print(f"Each cell is nnsim / fastText with its {flags.setting} settings.\n")
    training = (f"Train, {count} thread(s), s" for count in threads)
    print_table(
        ("Corpus", "P@1", *training, "Predict, s", "Peak MB"),
        (
            (
                f"`{name}`",
                *map(" / ".join, zip(format_cells(actual), format_cells(baseline), strict=True)),
            )
            for name, (actual, baseline) in results.items()
        ),
    )
    print_targets(compute_targets(benchmark, results))


if __name__ == "__main__":
    main()
