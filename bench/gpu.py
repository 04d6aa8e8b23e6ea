"""Runs one part of the GPU benchmarks. Usage: gpu.py NNSIM DIRECTORY PART [DEVICE]

DIRECTORY holds the corpora. DEVICE `cpu` uses all cores instead of the GPU, which only smoke-tests
this script. Only the parts that need NumPy or PyTorch import them.
"""

import csv
import json
import lzma
import shutil
import sys
from functools import partial
from pathlib import Path
from typing import Any

from measure import get_cpu_flags, measure_median, print_table, print_targets, run_command, run_json

SHARD_COUNT = 10


def prepare_long_documents(directory: Path) -> Path:
    plain, compressed = directory / "long.txt", directory / "20news.txt.xz"
    if compressed.exists():
        plain.write_bytes(lzma.decompress(compressed.read_bytes()))
    else:
        from corpora import write_synthetic_corpus

        print("20news is not available, so the corpora are synthetic.")
        write_synthetic_corpus(plain)
    return plain


class Benchmark:
    def __init__(self, nnsim: str, directory: Path, device: str) -> None:
        self.nnsim, self.directory, self.device = nnsim, directory, device

    def generate_large_corpus(self) -> Path:
        if not (self.directory / "complete").exists():
            from corpora import generate_corpus

            generate_corpus(prepare_long_documents(self.directory), self.directory)
            (self.directory / "complete").touch()
        return self.directory / "train.txt"

    def run_speedup(self, corpus: Path) -> Any:
        report = run_json(self.nnsim, "speedup", corpus, "--json", "--device", self.device)
        return report["devices"][-1]

    def print_speedups(self) -> None:
        corpora = sorted(self.directory.glob("*.xz")) or [prepare_long_documents(self.directory)]
        for corpus in corpora:
            print(corpus.name, run_command([self.nnsim, "speedup", corpus]).output, sep="\n")

    def measure_step(self) -> None:
        from pytorch_baseline import measure_step_seconds

        corpus = prepare_long_documents(self.directory)
        times = self.run_speedup(corpus)
        nnsim_seconds = times["seconds"]["train"] / times["steps"]
        pytorch_seconds = measure_step_seconds(corpus, "cuda" if self.device == "gpu" else "cpu")
        print(
            f"One step: nnsim {nnsim_seconds * 1e6:.0f} us including amortised set-up, "
            f"PyTorch {pytorch_seconds * 1e6:.0f} us\n"
        )
        print_targets([("One step: speedup over PyTorch", pytorch_seconds / nnsim_seconds, 10)])

    def measure_phases(self) -> None:
        times = self.run_speedup(self.generate_large_corpus())
        print(json.dumps(times, indent=2))
        print_targets(
            (f"{phase}: speedup over one core", times["speedup"][phase], 66)
            for phase in ("train", "simulate", "verify")
        )

    def measure_commands(self) -> None:
        corpus, model = self.generate_large_corpus(), self.directory / "model.nnsim"
        shards = self.directory / "shards"
        shards.mkdir(exist_ok=True)
        for index in range(SHARD_COUNT):
            shutil.copyfile(corpus, shards / f"{index}.txt")
        output = "-o", self.directory / "labels.tsv"
        devices = {
            "device": ("--device", self.device),
            "all": ("--device", "cpu"),
            "one": get_cpu_flags(1),
        }
        jobs = {
            "train": ("train", corpus, "-o", model),
            "simulate": ("simulate", model, corpus, *output),
            "shards": ("simulate", model, shards, *output),
        }
        seconds: dict[tuple[str, str], float] = {}
        for device, flags in devices.items():
            for job, arguments in jobs.items():
                if (job, device) != ("shards", "one"):
                    run_once = partial(run_command, [self.nnsim, *arguments, *flags])
                    seconds[job, device] = measure_median(run_once).seconds
                    print(
                        f"{job}, {' '.join(map(str, flags))}: {seconds[job, device]:.2f} s",
                        flush=True,
                    )
        shutil.rmtree(shards)
        print_targets(
            (name, seconds[job, slower] / seconds[job, faster], bound)
            for name, job, slower, faster, bound in (
                ("`train`, 1 GB: all cores over one", "train", "one", "all", 9),
                ("`simulate`, 1 GB: all cores over one", "simulate", "one", "all", 13),
                ("`train`, 1 GB: GPU over one core", "train", "one", "device", 33),
                ("`train`, 1 GB: GPU over all cores", "train", "all", "device", 3),
                ("`simulate`, 10 GB: GPU over all cores", "shards", "all", "device", 5),
            )
        )

    def trace_kernels(self) -> None:
        corpus, model = prepare_long_documents(self.directory), self.directory / "traced.nnsim"
        profiler = "ncu", "--clock-control", "none", "--csv", "--print-units", "base"
        for arguments in (
            ("train", corpus, "--epochs", "1", "-o", model),
            ("simulate", model, corpus, "-o", self.directory / "labels.tsv"),
        ):
            command = self.nnsim, *arguments, "--device", self.device, "--threads", "1"
            output = run_command(
                [*profiler, "--metrics", "gpu__time_duration.sum", *command]
            ).output
            nanoseconds: dict[str, list[float]] = {}
            for row in csv.DictReader(line for line in output.splitlines() if line.startswith('"')):
                launches = nanoseconds.setdefault(row["Kernel Name"][:70], [])
                launches.append(float(row["Metric Value"].replace(",", "")))
            slowest = sorted(nanoseconds.items(), key=lambda item: -sum(item[1]))[:12]
            rows = ((name, str(len(times)), f"{sum(times) / 1e6:.2f}") for name, times in slowest)
            print_table((f"Kernel in `{arguments[0]}`", "Launches", "Milliseconds"), rows)


def main(nnsim: str, directory: str, part: str, device: str = "gpu") -> None:
    benchmark = Benchmark(nnsim, Path(directory), device)
    parts = {
        "corpus": benchmark.generate_large_corpus,
        "speedup": benchmark.print_speedups,
        "step": benchmark.measure_step,
        "phases": benchmark.measure_phases,
        "commands": benchmark.measure_commands,
        "trace": benchmark.trace_kernels,
    }
    parts[part]()


if __name__ == "__main__":
    main(*sys.argv[1:])
