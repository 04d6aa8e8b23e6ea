"""Benchmarks GEMM against OpenBLAS or cuBLAS, and BLAS levels 1 and 2 against memory bandwidth.

Usage: kernels.py KERNEL_TIMES [cpu|gpu] [--quick]
"""

import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from measure import Target, print_table, print_targets, run_command

# PASS:ROWS:INPUTS:UNITS for the layers of the MLP, the reference CNN and the text network.
NON_SQUARE_CASES = [
    "forward:64:784:256",
    "update:64:784:256",
    "forward:64:256:10",
    "forward:16:4608:512",
    "backward:16:4608:512",
    "forward:128:4608:512",
    "backward:128:4608:512",
    "update:128:4608:512",
    "forward:625:288:64",
    "forward:144:576:128",
    "forward:256:64:20",
    "forward:256:128:736",
]
THREAD_COUNTS = (1, 2)
FLOAT_COUNT = 1 << 26
BYTES_MOVED = {"axpy": 12 * FLOAT_COUNT, "dot": 8 * FLOAT_COUNT, "gemv": 4 * FLOAT_COUNT}


def measure_min_seconds(
    work: Callable[[], object], synchronize: Callable[[], object] = lambda: None
) -> float:
    """Times `work` as kernel-times does: a warm-up, then at least three runs and 0.3 s."""

    def time_repeats(repeats: int) -> float:
        start = time.perf_counter()
        for _ in range(repeats):
            work()
        synchronize()
        return (time.perf_counter() - start) / repeats

    cold_seconds = time_repeats(1)
    repeats = 1 + int(1e-3 / (cold_seconds if cold_seconds > 0.1 else time_repeats(1)))
    runs: list[float] = []
    while len(runs) < 3 or repeats * sum(runs) < 0.3:
        runs.append(time_repeats(repeats))
    return min(runs)


def time_nnsim(program: str, device: str, threads: int, case: str) -> float:
    return float(run_command([program, device, threads, case]).output)


def create_operands(case: str, create_matrix: Callable[[int, int], Any]) -> tuple[Any, Any, Any]:
    """Returns the two operands of `case`, and the output matrix for their product."""
    name, *sizes = case.split(":")
    rows, inputs, units = map(int, sizes)
    x, weights, out = (
        create_matrix(rows, inputs),
        create_matrix(inputs, units),
        create_matrix(rows, units),
    )
    return {"backward": (out, weights.T, x), "update": (x.T, out, weights)}.get(
        name, (x, weights, out)
    )


def format_gflops_cell(case: str, nnsim_seconds: float, baseline_seconds: float) -> str:
    rows, inputs, units = map(int, case.split(":")[1:])
    return " / ".join(
        f"{2e-9 * rows * inputs * units / time:.0f}" for time in (nnsim_seconds, baseline_seconds)
    )


def measure_bandwidth_targets(
    program: str, device: str, bandwidths: dict[int, float]
) -> list[Target]:
    """`bandwidths` maps each thread count to the memory bandwidth in bytes per second."""
    rows = []
    targets: list[Target] = []
    for threads, bandwidth in bandwidths.items():
        rates = [
            size / time_nnsim(program, device, threads, f"{name}:{FLOAT_COUNT}")
            for name, size in BYTES_MOVED.items()
        ]
        name = f"{threads} thread(s)" if device == "cpu" else "The GPU"
        rows.append([name, *(f"{rate / 1e9:.1f}" for rate in (*rates, bandwidth))])
        targets += [
            ("axpy, dot and gemv: fraction of memory bandwidth", r / bandwidth, 0.9) for r in rates
        ]
    print_table(("GB/s", *BYTES_MOVED, "Memory"), rows)
    return targets


def measure_host_bandwidth(threads: int) -> float:
    """Returns the higher of the copy and read bandwidths, with one partition per thread."""
    import numpy as np

    source = np.array_split(np.ones(FLOAT_COUNT, np.float32), threads)
    destination = [partition.copy() for partition in source]
    with ThreadPoolExecutor(threads) as pool:
        copy = measure_min_seconds(lambda: list(pool.map(np.copyto, destination, source)))
        read = measure_min_seconds(
            lambda: list(pool.map(lambda partition: partition.view(np.uint32).max(), source))
        )
    return max(8 * FLOAT_COUNT / copy, 4 * FLOAT_COUNT / read)


def benchmark_cpu(program: str, quick: bool) -> list[Target]:
    # This variable could force OpenBLAS to use kernels for an older processor.
    os.environ.pop("OPENBLAS_CORETYPE", None)
    import numpy as np
    import threadpoolctl

    (blas,) = (pool for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas")
    baseline = f"{blas['internal_api']} {blas['version']} with its {blas['architecture']} kernels"
    print(f"Each cell is nnsim / {baseline}.\n")
    random = np.random.default_rng(1)

    def time_baseline(case: str) -> float:
        a, b, out = create_operands(case, lambda *shape: random.random(shape, np.float32) - 0.5)
        seconds = measure_min_seconds(lambda: np.matmul(a, b, out=out))
        time.sleep(0.15)  # lets OpenBLAS's threads stop spin-waiting
        return seconds

    square_cases = [
        f"forward:{n}:{n}:{n}" for n in (256, 512, 1024, 2048, 4096)[: 4 if quick else 5]
    ]
    bounds = dict.fromkeys(square_cases, ("Square", 0.9)) | dict.fromkeys(
        NON_SQUARE_CASES, ("Non-square", 1.0)
    )
    rows = {case: [f"`{case}`"] for case in bounds}
    targets: list[Target] = []
    for threads in THREAD_COUNTS:
        with threadpoolctl.threadpool_limits(threads):
            for case, (shape, bound) in bounds.items():
                nnsim_seconds, baseline_seconds = (
                    time_nnsim(program, "cpu", threads, case),
                    time_baseline(case),
                )
                rows[case].append(format_gflops_cell(case, nnsim_seconds, baseline_seconds))
                targets.append(
                    (
                        f"{shape} GEMM: speedup over OpenBLAS",
                        baseline_seconds / nnsim_seconds,
                        bound,
                    )
                )
    print_table(("GFLOP/s", *(f"{threads} thread(s)" for threads in THREAD_COUNTS)), rows.values())
    return targets + measure_bandwidth_targets(
        program, "cpu", {n: measure_host_bandwidth(n) for n in THREAD_COUNTS}
    )


def benchmark_gpu(program: str) -> list[Target]:
    import torch

    torch.backends.cuda.matmul.allow_tf32 = False
    synchronize = torch.cuda.synchronize

    def time_baseline(case: str) -> float:
        dtype = torch.bfloat16 if case.startswith("bf16") else torch.float32
        a, b, out = create_operands(
            case, lambda *shape: torch.rand(shape, device="cuda", dtype=dtype) - 0.5
        )
        return measure_min_seconds(lambda: torch.matmul(a, b, out=out), synchronize)

    bounds = {"forward:4096:4096:4096": 0.85, "bf16:4096:4096:4096": 0.8}
    times = {
        case: (time_nnsim(program, "gpu", 1, case), time_baseline(case))
        for case in [*bounds, *NON_SQUARE_CASES]
    }
    print_table(
        ("GFLOP/s", "nnsim / cuBLAS"),
        ((case, format_gflops_cell(case, *pair)) for case, pair in times.items()),
    )
    source, destination = torch.ones(2, FLOAT_COUNT, device="cuda")
    bandwidth = (
        8 * FLOAT_COUNT / measure_min_seconds(lambda: destination.copy_(source), synchronize)
    )
    gemm_targets = [
        (case, times[case][1] / times[case][0], bound) for case, bound in bounds.items()
    ]
    return gemm_targets + measure_bandwidth_targets(program, "gpu", {1: bandwidth})


if __name__ == "__main__":
    gpu = "gpu" in sys.argv[2:]
    print_targets(
        benchmark_gpu(sys.argv[1]) if gpu else benchmark_cpu(sys.argv[1], "--quick" in sys.argv)
    )
