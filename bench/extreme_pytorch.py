"""A standard PyTorch baseline for extreme classification: 128 units, a full softmax and Adam."""

import time
from itertools import accumulate, islice
from pathlib import Path
from typing import Any

import torch

UNIT_COUNT = 128
BATCH_SIZE = 256


def make_batch(lines: list[str], device: str) -> list[Any]:
    label_fields, rows = zip(*(line.rstrip().partition(" ")[::2] for line in lines), strict=True)
    pairs = [[entry.split(":") for entry in row.split()] for row in rows]
    targets = [[int(label) for label in field.split(",") if label] for field in label_fields]
    columns = (
        [int(feature) for row in pairs for feature, _ in row],
        list(accumulate(map(len, pairs[:-1]), initial=0)),
        [float(value) / len(row) for row in pairs for _, value in row],
        [row for row, labels in enumerate(targets) for _ in labels],
        [label for labels in targets for label in labels],
        [1 / len(labels) for labels in targets for _ in labels],
    )
    return [torch.tensor(column, device=device) for column in columns]


def measure_epoch_seconds(corpus: Path, device: str, threads: int, step_count: int) -> float:
    """Extrapolates from `step_count` steps on preloaded batches after a warm-up; BF16 on a GPU."""
    torch.set_num_threads(threads)
    with corpus.open() as lines:
        row_count, feature_count, label_count = map(int, next(lines).split())
        batches = [make_batch(list(islice(lines, BATCH_SIZE)), device) for _ in range(step_count)]
    embedding = torch.nn.EmbeddingBag(feature_count, UNIT_COUNT, mode="sum", device=device)
    output = torch.nn.Linear(UNIT_COUNT, label_count, device=device)
    optimiser = torch.optim.Adam([*embedding.parameters(), *output.parameters()], 1e-4, fused=True)

    def run_steps(step_batches: list[list[Any]]) -> float:
        start = time.perf_counter()
        for ids, offsets, values, row_indices, targets, target_weights in step_batches:
            with torch.autocast(device, torch.bfloat16, enabled=device == "cuda"):
                scores = output(torch.relu(embedding(ids, offsets, values)))
            (-torch.log_softmax(scores, 1)[row_indices, targets] * target_weights).sum().backward()
            optimiser.step()
            optimiser.zero_grad()
        output.bias[0].item()  # synchronises with the device
        return time.perf_counter() - start

    run_steps(batches[: 1 + step_count // 4])
    return run_steps(batches) * row_count / (BATCH_SIZE * step_count)
