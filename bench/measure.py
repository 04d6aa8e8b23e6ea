"""Times commands, and prints the results and their targets as Markdown tables."""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Command = Sequence[str | Path | int]
# The metric's name, its measured value, and its bound (a lower bound unless it is an UpperBound).
Target = tuple[str, float, float]
TARGETS_HEADER = ("Metric", "Measured", "Target", "Met")
# With fewer than ten threads, fastText leaves part of its input matrix uninitialised. These
# environment variables make malloc return zeroed memory.
ZEROED_MALLOC = {"MALLOC_PERTURB_": "255"}


class UpperBound(float):
    """Marks the bound of a Target as a maximum instead of a minimum."""


def create_part_parser(description: str | None) -> argparse.ArgumentParser:
    """Returns a parser for the arguments that all parts that read the corpora share."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("nnsim", type=Path)
    parser.add_argument("archives", type=Path, help="the directory of corpus archives")
    parser.add_argument("cache", type=Path, help="the directory for corpora and baseline results")
    parser.add_argument("--quick", action="store_true", help="fewer or smaller runs")
    return parser


def get_cpu_flags(threads: int) -> Command:
    return "--device", "cpu", "--threads", threads


@dataclass
class RunResult:
    seconds: float
    peak_bytes: int
    output: str
    start_seconds: float = 0  # the interpreter's start-up time, which `seconds` excludes


def run_command(command: Command, environment: Mapping[str, str] | None = None) -> RunResult:
    # Linux includes the parent's memory in a child's peak RSS, so GNU time is the direct parent.
    wrapper = ["/usr/bin/time", "-f", "%M"] if Path("/usr/bin/time").exists() else []
    start = time.perf_counter()
    result = subprocess.run(
        [*wrapper, *map(str, command)],
        capture_output=True,
        text=True,
        env={**os.environ, **(environment or {})},
    )
    seconds = time.perf_counter() - start
    if result.returncode != 0:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
    return RunResult(
        seconds, 1024 * int(result.stderr.split()[-1]) if wrapper else 0, result.stdout
    )


def run_json(*command: str | Path | int) -> Any:
    return json.loads(run_command(command).output)


def measure_median(
    run_once: Callable[[], RunResult], budget_seconds: float = 4, max_runs: int = 7
) -> RunResult:
    """Repeats `run_once` until `budget_seconds` or `max_runs`, and returns the median run."""
    runs = [run_once()]
    while len(runs) < max_runs and sum(r.seconds for r in runs) < budget_seconds:
        runs.append(run_once())
    median_seconds = statistics.median_low(r.seconds for r in runs)
    return next(r for r in runs if r.seconds == median_seconds)


def compute_geometric_mean(values: Iterable[float]) -> float:
    return math.exp(statistics.mean(map(math.log, values)))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Prints a Markdown table, in the format of docs/benchmarks.md."""
    for row in (header, ["---", *["---:"] * (len(header) - 1)], *rows):
        print("| " + " | ".join(row) + " |")
    print(flush=True)


def format_target_row(name: str, values: Sequence[float], bound: float) -> Sequence[str]:
    is_upper_bound = isinstance(bound, UpperBound)
    met_count = sum(value <= bound if is_upper_bound else value >= bound for value in values)
    extremes = (f"{x:,.0f}" if abs(x) >= 100 else f"{x:.3g}" for x in (min(values), max(values)))
    return (
        name,
        " to ".join(dict.fromkeys(extremes)),
        f"{'≤' if is_upper_bound else '≥'} {bound:g}",
        "yes"
        if met_count == len(values)
        else f"NO: {met_count} of {len(values)}"
        if met_count
        else "NO",
    )


def print_targets(targets: Iterable[Target]) -> None:
    """Prints one row for each distinct name and bound, with the range of its measured values."""
    values_by_target: dict[tuple[str, float], list[float]] = {}
    for name, value, bound in targets:
        values_by_target.setdefault((name, bound), []).append(value)
    rows = (
        format_target_row(name, values, bound) for (name, bound), values in values_by_target.items()
    )
    print_table(TARGETS_HEADER, rows)


def run_fasttext(
    *arguments: str | Path | int, environment: Mapping[str, str] | None = None
) -> RunResult:
    script = Path(__file__).with_name("fasttext_baseline.py")
    process = run_command([sys.executable, script, *arguments], environment)
    seconds, peak_bytes, output = json.loads(process.output)
    return RunResult(seconds, peak_bytes, output, process.seconds - seconds)
