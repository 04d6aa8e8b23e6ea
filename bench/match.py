"""Benchmarks `match`. match-scan and hyperscan-baseline must be in the same directory as nnsim."""

import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corpora import prepare_corpus
from measure import (
    Command,
    Target,
    create_part_parser,
    print_table,
    print_targets,
    run_command,
    run_json,
)

WORDS = Path("/usr/share/dict/american-english-insane")
SIZES = (100, 10_000, 650_000)
MODES = ("words", "substrings")
COMMAND_TIMEOUT_SECONDS = 6
LIBRARY_TIMEOUT_SECONDS = 45
LONG_TEXT_COPIES = 10
# awk programs for a digest: the match count, and the sums of the start and end offsets in the file.
NNSIM_DIGEST = "NR == FNR { offset[FNR] = size; size += length + 1; next } "
NNSIM_DIGEST += "{ n++; s += offset[$1] + $2; e += offset[$1] + $3 }"
GREP_DIGEST = "{ n++; s += $1; e += $1 + length($2) }"


@dataclass
class Timing:
    """Times in seconds. `scan` is None for a command, and every field is None after a timeout."""

    total: float | None = None
    scan: float | None = None
    digest: list[int] | None = None


def compute_digest(separator: str, program: str, *files: Path) -> list[int]:
    end = ' END { printf "%.0f %.0f %.0f", n, s, e }'
    return [
        int(n) for n in run_command(["awk", "-F", separator, program + end, *files]).output.split()
    ]


def measure_min_seconds(command: Command, output: Path) -> float | None:
    """Returns None after a timeout. `output` is a file because grep stops early on /dev/null."""
    times: list[float] = []
    while len(times) < 7 and sum(times) < 0.7:
        with output.open("wb") as output_file:
            arguments = ["timeout", str(COMMAND_TIMEOUT_SECONDS), *map(str, command)]
            start = time.perf_counter()
            result = subprocess.run(arguments, stdout=output_file, stderr=subprocess.PIPE)
            times.append(time.perf_counter() - start)
        if result.returncode == 124:
            return None
        if result.returncode != 0:
            raise RuntimeError(f"{arguments} failed: {result.stderr.decode()}")
    return min(times)


def time_library(command: Command) -> dict[str, Timing]:
    arguments = ["timeout", str(LIBRARY_TIMEOUT_SECONDS), *map(str, command)]
    result = subprocess.run(arguments, stdout=subprocess.PIPE)
    if result.returncode != 124:
        result.check_returncode()
    timings = {mode: Timing() for mode in MODES}
    for record in map(json.loads, result.stdout.splitlines()):
        timings[record["mode"]] = Timing(
            record["build"] + record["scan"], record["scan"], record["digest"]
        )
    return timings


class Benchmark:
    def __init__(self, build_directory: Path, corpus: Path, directory: Path) -> None:
        self.build_directory, self.directory = build_directory, directory
        self.text, self.output = directory / "text.txt", directory / "output"
        # The tools disagree on underscores and on non-ASCII text, and only nnsim collapses spaces.
        ascii_text = re.sub(
            rb"[^\n!-^`-~]+", b" ", re.sub(rb"__label__\S+ ", b"", corpus.read_bytes())
        )
        self.text.write_bytes(ascii_text)
        words = [word for word in WORDS.read_bytes().split() if word.isascii()]
        for size in SIZES:
            # ripgrep takes the first entry that matches, so the longest must come first.
            entries = sorted(random.Random(size).sample(words, size), key=len, reverse=True)
            self.get_lexicon_path(size).write_bytes(b"\n".join(entries) + b"\n")

    def get_lexicon_path(self, size: int) -> Path:
        return self.directory / f"{size}.txt"

    def run_scan(self, lexicon: Path, mode: str, threads: int = 1) -> Any:
        return run_json(
            self.build_directory / "match-scan", lexicon, self.text, mode, "cpu", threads
        )

    def time_command(self, size: int, text: Path, threads: int, *flags: str) -> float:
        nnsim = self.build_directory / "nnsim"
        command: Command = [nnsim, "match", self.get_lexicon_path(size), text]
        seconds = measure_min_seconds([*command, "--threads", threads, *flags], self.output)
        assert seconds is not None
        return seconds

    def time_grep(self, program: Command, size: int, mode: str) -> Timing:
        flags = "-obiF" + "w" * (mode == "words")
        seconds = measure_min_seconds(
            [*program, flags, "-f", self.get_lexicon_path(size), self.text], self.output
        )
        return Timing(
            seconds, None, compute_digest(":", GREP_DIGEST, self.output) if seconds else None
        )

    def compare_tools(self, size: int) -> dict[str, dict[str, Timing]]:
        """Returns the timings by mode and then by tool, and fails if the tools' matches differ."""
        files = (self.get_lexicon_path(size), self.text)
        hyperscan = time_library([self.build_directory / "hyperscan-baseline", *files])
        aho_corasick = time_library(
            [sys.executable, Path(__file__).with_name("ahocorasick_baseline.py"), *files]
        )
        timings = {}
        for mode in MODES:
            command_seconds = self.time_command(
                size, self.text, 1, *["--substrings"] * (mode != "words")
            )
            digest = compute_digest("\t", NNSIM_DIGEST, self.text, self.output)
            scan = self.run_scan(files[0], mode)
            timings[mode] = {
                "nnsim": Timing(scan["build"] + scan["scan"], scan["scan"], digest),
                "Hyperscan": hyperscan[mode],
                "aho-corasick": aho_corasick[mode],
                "nnsim match": Timing(command_seconds, None, digest),
                "ripgrep": self.time_grep(["rg", "--no-config", "--no-unicode", "-j1"], size, mode),
                "grep": self.time_grep(["grep"], size, mode),
            }
            differing = [
                tool for tool, t in timings[mode].items() if t.digest not in (None, digest)
            ]
            if differing or scan["count"] != digest[0]:
                raise RuntimeError(
                    f"{size} {mode}: matches differ for {differing}: {timings[mode]}"
                )
        return timings

    def measure_thread_scaling(self, size: int) -> list[Target]:
        scans = [
            self.run_scan(self.get_lexicon_path(size), "words", threads)["scan"]
            for threads in (1, 2)
        ]
        long_text = self.directory / "long.txt"
        long_text.write_bytes(self.text.read_bytes() * LONG_TEXT_COPIES)
        commands = [self.time_command(size, long_text, threads, "--count") for threads in (1, 2)]
        return [
            ("Scan speedup from 1 to 2 threads", scans[0] / scans[1], 1.8),
            ("`match --count` speedup from 1 to 2 threads", commands[0] / commands[1], 1.8),
        ]

    def print_load_time(self) -> None:
        compiled = self.directory / "compiled.nnlex"
        lexicon = self.get_lexicon_path(SIZES[-1])
        run_command([self.build_directory / "nnsim", "match", lexicon, "--compile", compiled])
        seconds = self.run_scan(compiled, "words")["build"]
        print(f"{SIZES[-1]:,} compiled entries load in {1000 * seconds:.0f} ms.\n")


def format_cell(timing: Timing) -> str:
    if timing.total is None:
        return "timeout"
    total = f"{1000 * timing.total:,.0f}"
    return f"{1000 * timing.scan:,.1f} / {total}" if timing.scan else total


def compute_targets(case: str, tools: dict[str, Timing], bound: float) -> list[Target]:
    """Compares nnsim's matcher with the libraries, and `nnsim match` with the commands."""

    def compute_speedup(seconds: float | None, baseline_seconds: list[float | None]) -> float:
        return min(filter(None, baseline_seconds), default=COMMAND_TIMEOUT_SECONDS) / (seconds or 0)

    libraries, commands = (tools["Hyperscan"], tools["aho-corasick"]), ("ripgrep", "grep")
    return [
        (
            f"{case}: scan speedup over the faster library",
            compute_speedup(tools["nnsim"].scan, [t.scan for t in libraries]),
            bound,
        ),
        (
            f"{case}: build + scan speedup over the faster library",
            compute_speedup(tools["nnsim"].total, [t.total for t in libraries]),
            bound,
        ),
        (
            f"{case}: command speedup over the faster grep",
            compute_speedup(tools["nnsim match"].total, [tools[name].total for name in commands]),
            bound,
        ),
    ]


def main() -> None:
    flags = create_part_parser(__doc__).parse_args()
    os.environ["LC_ALL"] = "C"
    corpus = prepare_corpus("20news", flags.archives, flags.cache) / "train.txt"
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(flags.nnsim.resolve().parent, corpus, Path(scratch))
        rows, targets = [], []
        # Hyperscan takes half a minute to compile the largest lexicon, in each mode.
        sizes = SIZES[:-1] if flags.quick else SIZES
        for size in sizes:
            for mode, tools in benchmark.compare_tools(size).items():
                case = f"{size:,} {mode}"
                matches = (tools["nnsim"].digest or [0])[0]
                rows.append([case, f"{matches:,}", *map(format_cell, tools.values())])
                is_large_word_lexicon = mode == "words" and size > 100
                kind = (
                    "10,000+ whole words" if is_large_word_lexicon else "Substrings, or 100 words"
                )
                targets += compute_targets(kind, tools, 2 if is_large_word_lexicon else 1)
        print_table(
            [f"Milliseconds for {benchmark.text.stat().st_size / 1e6:.1f} MB", "Matches", *tools],
            rows,
        )
        benchmark.print_load_time()
        print_targets(
            targets
            + [target for size in sizes[1:] for target in benchmark.measure_thread_scaling(size)]
        )


if __name__ == "__main__":
    main()
