"""Benchmarks the chunk pipeline: two threads against one, and the serial fraction of a job."""

import gzip
import shutil
import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from batch import write_inputs
from corpora import GENERATED_CORPUS, prepare_corpus
from measure import (
    Target,
    UpperBound,
    create_part_parser,
    get_cpu_flags,
    print_table,
    print_targets,
    run_command,
    run_json,
)


def measure_rates(measure_rate: Callable[[int], float], run_count: int) -> list[float]:
    """Returns the median rates on one and on two threads, from alternating runs."""
    runs = [(measure_rate(1), measure_rate(2)) for _ in range(run_count)]
    return [statistics.median(rates) for rates in zip(*runs, strict=True)]


def measure_corpus(
    nnsim: Path, corpus: Path, size_bytes: int, quick: bool
) -> tuple[list[list[str]], list[Target]]:
    pipeline_times = nnsim.with_name("pipeline-times")
    with tempfile.TemporaryDirectory(dir=corpus) as scratch:
        directory = Path(scratch)
        write_inputs(corpus / "test.txt", directory, size_bytes)
        text, model, output = directory / "in.txt", directory / "model.nnsim", directory / "out"
        text_bytes = text.stat().st_size
        (directory / "in.txt.gz").write_bytes(gzip.compress(text.read_bytes(), 6))
        run_command([nnsim, "train", corpus / "train.txt", "-o", model])

        def simulate(source: str, threads: int) -> float:
            command = nnsim, "simulate", model, directory / source, "-o", output
            return text_bytes / run_command([*command, *get_cpu_flags(threads)]).seconds

        def train(threads: int) -> float:
            command = nnsim, "train", corpus / "train.txt", "-o", directory / "trained.nnsim"
            seconds = run_command([*command, *get_cpu_flags(threads)]).seconds
            return (corpus / "train.txt").stat().st_size / seconds

        def run_host(threads: int) -> float:
            return float(run_json(pipeline_times, "host", model, text, threads)["rate"])

        rows, targets = [], []
        for name, measure_rate, bound in (
            ("`simulate`, plain file", partial(simulate, "in.txt"), 1.9),
            ("`simulate`, gzip file", partial(simulate, "in.txt.gz"), 1.9),
            ("`simulate`, CSV", partial(simulate, "in.csv"), 1.9),
            ("`simulate`, gzip shards to one file", partial(simulate, "shards"), 1.9),
            ("`train`", train, 1.8),
            ("The host's side of a GPU job", run_host, 1.9),
        ):
            one, two = measure_rates(measure_rate, 3 if quick else 7)
            rates = f"{one / 1e6:,.1f}", f"{two / 1e6:,.1f}", f"{two / one:.2f}"
            rows.append([f"{name}, `{corpus.name}`", *rates])
            targets.append((f"{name}: speedup from 1 to 2 threads", two / one, bound))

        large = directory / "large.txt"
        with large.open("wb") as file:
            for _ in range(-(-(200 if quick else 1000) * 10**6 // text_bytes)):
                with text.open("rb") as part:
                    shutil.copyfileobj(part, file)
        percentage = (
            100 * run_json(pipeline_times, "serial", model, large, output)["serial_fraction"]
        )
        targets.append(("`simulate`, plain file: serial time, %", percentage, UpperBound(1)))
    return rows, targets


def measure_serial_training(nnsim: Path, corpus: Path) -> Target:
    """The serial time of a run on two threads, as a percentage of the time on one."""
    with tempfile.TemporaryDirectory(dir=corpus) as scratch:
        command = (
            nnsim.with_name("pipeline-times"),
            "train",
            Path(scratch, "model"),
            corpus / "train.txt",
        )
        percentage = (
            100 * run_json(*command, 2)["serial_seconds"] / run_json(*command, 1)["seconds"]
        )
    return f"`train`, `{corpus.name}`: serial time, %", percentage, UpperBound(3)


def main() -> None:
    flags = create_part_parser(__doc__).parse_args()
    rows: list[list[str]] = []
    targets: list[Target] = []
    for name, size_bytes in (("reddit_128", 30 * 10**6), ("20news", 120 * 10**6)):
        corpus = prepare_corpus(name, flags.archives, flags.cache)
        corpus_rows, corpus_targets = measure_corpus(flags.nnsim, corpus, size_bytes, flags.quick)
        rows += corpus_rows
        targets += corpus_targets
    if not flags.quick:
        corpus = prepare_corpus(GENERATED_CORPUS, flags.archives, flags.cache)
        targets.append(measure_serial_training(flags.nnsim, corpus))
    print_table(("MB of text per second", "1 thread", "2 threads", "Speedup"), rows)
    print_targets(targets)


if __name__ == "__main__":
    main()
