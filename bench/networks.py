"""Benchmarks epochs of an MLP and of the reference CNN against PyTorch, on random images.

Usage: networks.py NNSIM [cpu|gpu] [--quick]
"""

import struct
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from measure import print_table, print_targets, run_command
from torch import nn

CNN = "conv:32,pool,conv:64,pool,conv:128,pool,dense:512"


@dataclass
class Case:
    layers: str
    image_size: int
    class_count: int
    batch_size: int
    image_count: int

    @property
    def kind(self) -> str:
        return "CNN" if self.layers == CNN else "MLP"

    @property
    def name(self) -> str:
        return f"{self.kind}, {self.class_count} classes, batch {self.batch_size}"

    def generate_data(self, count: int) -> tuple[Any, Any]:
        random = np.random.default_rng(count)
        pixels = random.integers(
            256, size=(count, self.image_size, self.image_size), dtype=np.uint8
        )
        return pixels, random.integers(self.class_count, size=count, dtype=np.uint8)

    def create_network(self) -> Any:
        if self.layers != CNN:
            return nn.Sequential(nn.Flatten(), nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 10))
        # Pooling before the activation gives the same result with less work.
        blocks = [
            layer
            for channels in ((1, 32), (32, 64), (64, 128))
            for layer in (nn.Conv2d(*channels, 3, padding=1), nn.MaxPool2d(2), nn.ReLU())
        ]
        dense = (nn.Linear(4608, 512), nn.ReLU(), nn.Linear(512, self.class_count))
        return nn.Sequential(*blocks, nn.Flatten(), *dense)


def write_idx(case: Case, count: int, stem: Path) -> Path:
    for name, values in zip(("images-idx3", "labels-idx1"), case.generate_data(count), strict=True):
        header = struct.pack(f">2xBB{values.ndim}I", 8, values.ndim, *values.shape)
        Path(f"{stem}-{name}-ubyte").write_bytes(header + values.tobytes())
    return Path(f"{stem}-images-idx3-ubyte")


def time_nnsim_epoch(nnsim: str, case: Case, device: str, threads: int) -> float:
    """Subtracts the times of two whole commands, to exclude reading, set-up and saving."""
    extra_epochs = 40 if device == "gpu" else 2
    with tempfile.TemporaryDirectory() as name:
        command: list[Any] = [
            nnsim,
            "train",
            write_idx(case, case.image_count, Path(name, "train")),
        ]
        command += ["--valid", write_idx(case, 4, Path(name, "valid")), "--layers", case.layers]
        command += ["--batch", case.batch_size, "--rate", "0.001", "--device", device]
        command += ["--threads", threads, "--epochs"]
        short_seconds, long_seconds = (
            min(run_command([*command, n]).seconds for _ in range(2)) for n in (1, 1 + extra_epochs)
        )
    return (long_seconds - short_seconds) / extra_epochs


def time_pytorch_epoch(case: Case, device: str, tuned: bool, use_graphs: bool = False) -> float:
    """The data is preloaded on the device. `tuned` selects fused Adam and channels-last images."""
    layout = torch.channels_last if tuned else torch.contiguous_format
    pixels, labels = (
        torch.from_numpy(values).to(device) for values in case.generate_data(case.image_count)
    )
    images, labels = (pixels[:, None].float() - 127.5) / 74, labels.long()
    network = case.create_network().to(device, memory_format=layout)
    optimiser = torch.optim.Adam(network.parameters(), fused=tuned or None, capturable=use_graphs)
    rows = torch.arange(case.batch_size, device=device)

    def run_eager_step() -> None:
        optimiser.zero_grad()
        scores = network(images[rows].contiguous(memory_format=layout))
        loss: Any = nn.functional.cross_entropy(scores, labels[rows])
        loss.backward()
        optimiser.step()

    step: Callable[[], None] = run_eager_step
    for _ in range(3):
        step()
    if use_graphs:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            step()
        step = graph.replay
    synchronize = torch.cuda.synchronize if device == "cuda" else lambda: None
    synchronize()
    start = time.perf_counter()
    for batch in torch.randperm(case.image_count, device=device).split(case.batch_size):
        rows.copy_(batch)
        step()
    synchronize()
    return time.perf_counter() - start


def main(nnsim: str, *arguments: str) -> None:
    gpu = "gpu" in arguments
    scale = 16 if gpu else 1 if "--quick" in arguments else 4
    cases = [Case("dense:256", 28, 10, 64, 12800 * min(scale, 4))]
    sizes = ((2, 16), (2, 32), (100, 64), (100, 128))
    cases += [Case(CNN, 50, class_count, batch, 384 * scale) for class_count, batch in sizes]
    torch.backends.cudnn.benchmark = True
    device = "cuda" if gpu else "cpu"
    rows, targets = [], []
    for threads in (1,) if gpu else (1, 2):
        torch.set_num_threads(threads)
        for case in cases:
            nnsim_seconds = time_nnsim_epoch(nnsim, case, "gpu" if gpu else "cpu", threads)
            pytorch_seconds = [time_pytorch_epoch(case, device, tuned) for tuned in (False, True)]
            best_eager_seconds = min(pytorch_seconds)
            pytorch_seconds += [time_pytorch_epoch(case, device, True, True)] if gpu else []
            name = case.name if gpu else f"{case.name}, {threads} thread(s)"
            rows.append(
                [
                    name,
                    *(
                        f"{case.image_count / seconds:,.0f}"
                        for seconds in (nnsim_seconds, *pytorch_seconds)
                    ),
                ]
            )
            bound = ((2, 5), (1.5, 2))[case.layers == CNN][gpu]
            targets.append(
                (
                    f"{case.kind}: speedup over the faster eager PyTorch",
                    best_eager_seconds / nnsim_seconds,
                    bound,
                )
            )
    header = [
        "Images per second",
        "nnsim",
        f"PyTorch {torch.__version__.partition('+')[0]}",
        "Tuned",
    ]
    print_table(header + ["With CUDA graphs"] * gpu, rows)
    print_targets(targets)


if __name__ == "__main__":
    main(*sys.argv[1:])
