"""Benchmarks batch prediction: input formats, compressed shards and peak memory."""

import csv
import gzip
import json
import shutil
import tempfile
from functools import partial
from pathlib import Path

from corpora import GENERATED_CORPUS, prepare_corpus, read_lines
from measure import (
    ZEROED_MALLOC,
    RunResult,
    Target,
    create_part_parser,
    get_cpu_flags,
    measure_median,
    print_table,
    print_targets,
    run_command,
    run_fasttext,
)

SHARDS = 8


def write_inputs(corpus: Path, directory: Path, size_bytes: int) -> int:
    """Writes the texts, repeated to `size_bytes`, in each format. Returns the document count."""
    texts, _ = read_lines(corpus)
    texts *= max(1, round(size_bytes / sum(map(len, texts))))
    records = [json.dumps({"id": i, "text": text}) + "\n" for i, text in enumerate(texts)]
    (directory / "in.txt").write_text("".join(text + "\n" for text in texts), encoding="utf-8")
    (directory / "in.jsonl").write_text("".join(records))
    with (directory / "in.csv").open("w", newline="", encoding="utf-8") as table:
        csv.writer(table).writerows([("id", "text"), *enumerate(texts)])
    (directory / "shards").mkdir()
    for shard in range(SHARDS):
        compressed = gzip.compress("".join(records[shard::SHARDS]).encode(), 6)
        (directory / "shards" / f"{shard}.jsonl.gz").write_bytes(compressed)
    return len(texts)


def run_simulate(nnsim: Path, model: Path, source: Path, output: Path, threads: int) -> RunResult:
    shutil.rmtree(output, ignore_errors=True)
    target = f"{output}/" if source.is_dir() else "/dev/null"
    return run_command([nnsim, "simulate", model, source, "-o", target, *get_cpu_flags(threads)])


def measure_formats(
    nnsim: Path, corpus: Path, size_bytes: int, quick: bool
) -> tuple[list[list[str]], list[Target]]:
    measure = partial(measure_median, budget_seconds=1.5 if quick else 4)
    rows, targets, shard_rates = [], [], []
    with tempfile.TemporaryDirectory(dir=corpus) as scratch:
        directory = Path(scratch)
        document_count = write_inputs(corpus / "test.txt", directory, size_bytes)
        nnsim_model, fasttext_model = directory / "model.nnsim", directory / "model.bin"
        run_command([nnsim, "train", corpus / "train.txt", "-o", nnsim_model])
        run_fasttext(
            "train", corpus / "train.txt", fasttext_model, "default", 2, environment=ZEROED_MALLOC
        )
        for threads in (1, 2):
            runs = [
                measure(
                    partial(
                        run_simulate,
                        nnsim,
                        nnsim_model,
                        directory / source,
                        directory / "out",
                        threads,
                    )
                )
                for source in ("in.txt", "in.jsonl", "in.csv", "shards")
            ]
            runs.append(
                measure(
                    partial(run_fasttext, "loop", fasttext_model, directory / "shards", threads)
                )
            )
            text, jsonl, table, shards, baseline = rates = [
                document_count / r.seconds for r in runs
            ]
            name = f"`{corpus.name}`, {threads} thread(s)"
            rows.append([name, *(f"{rate:,.0f}" for rate in rates)])
            shard_rates.append(shards)
            targets += [
                ("Throughput of JSON Lines or CSV / plain text", min(jsonl, table) / text, 0.8),
                ("gzip shards: speedup over the fastText loop", shards / baseline, 5),
            ]
    targets.append(
        ("gzip shards: speedup from 1 to 2 threads", shard_rates[1] / shard_rates[0], 1.7)
    )
    return rows, targets


def measure_memory(nnsim: Path, training_corpus: Path, large_corpus: Path) -> list[Target]:
    with tempfile.TemporaryDirectory(dir=large_corpus) as scratch:
        model = Path(scratch, "model.nnsim")
        run_command([nnsim, "train", training_corpus / "train.txt", "-o", model])
        small_peak, large_peak = (
            run_simulate(nnsim, model, large_corpus / file_name, Path(scratch, "out"), 2).peak_bytes
            for file_name in ("test.txt", "train.txt")
        )
    print(f"Peak memory: {small_peak / 1e6:.0f} MB on 100 MB, {large_peak / 1e6:.0f} MB on 1 GB.\n")
    return [("Peak memory on 100 MB / on 1 GB", small_peak / large_peak, 0.91)]


def main() -> None:
    flags = create_part_parser(__doc__).parse_args()
    nnsim, get_corpus = (
        flags.nnsim,
        partial(prepare_corpus, archives=flags.archives, cache=flags.cache),
    )
    rows: list[list[str]] = []
    targets: list[Target] = []
    for name, size_bytes in (("reddit_128", 15 * 10**6), ("20news", 80 * 10**6)):
        corpus_rows, corpus_targets = measure_formats(
            nnsim, get_corpus(name), size_bytes, flags.quick
        )
        rows += corpus_rows
        targets += corpus_targets
    print_table(
        ("Documents per second", "Plain", "JSON Lines", "CSV", "gzip shards", "fastText loop"), rows
    )
    print_targets(
        targets + measure_memory(nnsim, get_corpus("20news"), get_corpus(GENERATED_CORPUS))
    )


if __name__ == "__main__":
    main()
