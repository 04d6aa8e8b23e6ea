"""Benchmarks errors and speed on raw mail against bogofilter, and the latency of `filter`."""

import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from corpora import prepare_raw_mail
from measure import (
    RunResult,
    UpperBound,
    create_part_parser,
    get_cpu_flags,
    measure_median,
    print_table,
    print_targets,
    run_command,
)

# bogofilter's spam thresholds. The first is its default, and the one with fewer errors is reported.
CUTOFFS = (0.99, 0.5)
FILTERED_MESSAGES = 100
Measure = Callable[[Callable[[], RunResult]], RunResult]


@dataclass
class Result:
    training_seconds: float
    classifying_seconds: float
    errors: int
    note: str = ""


def list_messages(directory: Path) -> list[Path]:
    return sorted(path for path in directory.rglob("*") if path.is_file())


def measure_nnsim(nnsim: Path, train: Path, test: Path, model: Path, measure: Measure) -> Result:
    training = measure(
        partial(run_command, [nnsim, "train", train, "-o", model, *get_cpu_flags(2)])
    )
    classifying = measure(partial(run_command, [nnsim, "simulate", model, test, *get_cpu_flags(2)]))
    results = (line.split("\t") for line in classifying.output.splitlines())
    errors = sum(Path(path).parent.name != label for path, label, _ in results)
    return Result(training.seconds, classifying.seconds, errors)


def measure_bogofilter(
    train: Path, test: Path, database_directory: Path, measure: Measure
) -> Result:
    """Runs bogofilter in bulk mode: one process for all messages, with no configuration file."""
    bogofilter = ("bogofilter", "-C", "-d", database_directory)

    def register_messages() -> RunResult:
        shutil.rmtree(database_directory, ignore_errors=True)
        database_directory.mkdir()
        runs = [
            run_command([*bogofilter, flag, "-B", *list_messages(train / label)])
            for flag, label in (("-s", "spam"), ("-n", "ham"))
        ]
        return RunResult(sum(r.seconds for r in runs), max(r.peak_bytes for r in runs), "")

    training = measure(register_messages)
    # With -e, its exit status does not depend on the last message's class.
    classifying = measure(
        partial(run_command, [*bogofilter, "-e", "-TT", "-B", *list_messages(test)])
    )
    scores = [line.rsplit(" ", 1) for line in classifying.output.splitlines()]
    assert len(scores) == len(list_messages(test))
    errors = {
        cutoff: sum((Path(path).parent.name == "spam") != (float(s) > cutoff) for path, s in scores)
        for cutoff in CUTOFFS
    }
    note = ", ".join(f"{count} at a cutoff of {cutoff}" for cutoff, count in errors.items())
    return Result(training.seconds, classifying.seconds, min(errors.values()), f" ({note})")


def measure_filter_milliseconds(nnsim: Path, model: Path, messages: list[Path]) -> list[float]:
    times = []
    for message in messages[:: len(messages) // FILTERED_MESSAGES]:
        raw = message.read_bytes()
        start = time.perf_counter()
        subprocess.run([nnsim, "filter", model], input=raw, capture_output=True, check=True)
        times.append(1000 * (time.perf_counter() - start))
    return times


def main() -> None:
    flags = create_part_parser(__doc__).parse_args()
    measure = partial(measure_median, budget_seconds=1.5 if flags.quick else 4)
    train, test = prepare_raw_mail("spamassassin", flags.archives, flags.cache)
    with tempfile.TemporaryDirectory(dir=flags.cache) as scratch:
        model = Path(scratch, "mail.nnsim")
        actual = measure_nnsim(flags.nnsim, train, test, model, measure)
        baseline = measure_bogofilter(train, test, Path(scratch, "words"), measure)
        times = measure_filter_milliseconds(flags.nnsim, model, list_messages(test))
    train_count, test_count = len(list_messages(train)), len(list_messages(test))
    print_table(
        ("Program", "Training, messages/s", "Prediction, messages/s", f"Errors in {test_count:,}"),
        (
            (
                name,
                f"{train_count / result.training_seconds:,.0f}",
                f"{test_count / result.classifying_seconds:,.0f}",
                f"{result.errors}{result.note}",
            )
            for name, result in (("nnsim", actual), ("bogofilter", baseline))
        ),
    )
    print_targets(
        [
            ("bogofilter's errors minus nnsim's", baseline.errors - actual.errors, 1),
            (
                "Training speedup over bogofilter",
                baseline.training_seconds / actual.training_seconds,
                2,
            ),
            (
                "Prediction speedup over bogofilter",
                baseline.classifying_seconds / actual.classifying_seconds,
                2,
            ),
            ("Median latency of `filter`, ms", statistics.median(times), UpperBound(30)),
        ]
    )


if __name__ == "__main__":
    main()
