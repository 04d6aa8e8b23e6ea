"""Benchmarks extreme classification on a GPU.

Usage: extreme_gpu.py NNSIM DIRECTORY corpus|epoch|curves [DEVICE]
DEVICE `cpu` only smoke-tests this script, and the targets do not apply to it.
"""

import lzma
import os
import sys
from pathlib import Path

from extreme_corpus import prepare_corpus
from extreme_curves import COLOURS, measure_curves, plot_curves
from measure import print_table, print_targets, run_command


def measure_epoch(nnsim: str, directory: Path, device: str) -> None:
    """Derives the time per epoch from two whole commands with different numbers of epochs."""
    from extreme_pytorch import measure_epoch_seconds

    corpus = prepare_corpus(directory)
    train_command = [
        nnsim,
        "train",
        str(corpus),
        "-o",
        str(directory / "model.nnsim"),
        "--device",
        device,
    ]
    train_command += ["--checkpoint-every", "1000"]

    def time_nnsim_epoch(extra_epochs: int, *flags: str) -> float:
        short, long = (
            run_command([*train_command, "--epochs", count, *flags]).seconds
            for count in (1, 1 + extra_epochs)
        )
        return (long - short) / extra_epochs

    sampled, full = time_nnsim_epoch(20), time_nnsim_epoch(4, "--negatives", "all", "--bf16")
    pytorch_seconds = measure_epoch_seconds(corpus, "cuda" if device == "gpu" else "cpu", 1, 40)
    times = {
        "nnsim": sampled,
        "nnsim --negatives all --bf16": full,
        "PyTorch in BF16": pytorch_seconds,
    }
    print_table(("One epoch", "Seconds"), ((name, f"{time:.2f}") for name, time in times.items()))
    print_targets(
        [
            ("Full output layer: speedup over PyTorch", pytorch_seconds / full, 2),
            ("Sampled output layer: speedup over PyTorch", pytorch_seconds / sampled, 10),
        ]
    )


def measure_sampling(nnsim: str, directory: Path, device: str) -> None:
    for file_name in ("train.txt", "test.txt"):
        (directory / file_name).write_bytes(
            lzma.decompress((directory / f"{file_name}.xz").read_bytes())
        )
    epochs = dict.fromkeys(COLOURS, (1, 2, 3, 6))
    curves = measure_curves(nnsim, directory, epochs, ["--device", device])
    plot_path = Path(os.environ.get("OUT", "."), f"many-labels-{device}.svg")
    plot_curves(curves, f"debian_depends on the {device.upper()}", plot_path)


def main(nnsim: str, directory: str, part: str, device: str = "gpu") -> None:
    if part == "corpus":
        print(prepare_corpus(Path(directory)))
    else:
        {"epoch": measure_epoch, "curves": measure_sampling}[part](nnsim, Path(directory), device)


if __name__ == "__main__":
    main(*sys.argv[1:])
