"""nnsim's default network and optimiser in PyTorch, for timing one training step."""

import re
import time
from collections import Counter
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import torch


def read_rows(corpus: Path) -> tuple[list[list[int]], list[int]]:
    """Returns the documents' feature ids (tokens, and bigrams with df >= 2) and label ids."""
    documents: list[set[str]] = []
    labels: dict[str, int] = {}
    targets = []
    with corpus.open(encoding="utf-8", newline="\n") as lines:
        for line in lines:
            label, _, text = line.partition(" ")
            tokens = re.findall(r"[^\W_]+|\S", text.lower())
            documents.append({*tokens, *map(" ".join, pairwise(["", *tokens]))})
            targets.append(labels.setdefault(label, len(labels)))
    counts = Counter(feature for document in documents for feature in document)
    vocabulary = (
        feature for feature, count in counts.most_common() if count > 1 or " " not in feature
    )
    ids = {feature: index for index, feature in enumerate(vocabulary)}
    return [[ids[f] for f in document if f in ids] for document in documents], targets


def make_batch(
    rows: list[list[int]], targets: list[int], label_count: int, device: str
) -> list[Any]:
    columns = (
        [feature for row in rows for feature in row],
        list(accumulate(map(len, rows[:-1]), initial=0)),
        [len(row) ** -0.5 for row in rows for _ in row],
        [[1.0 if label == target else -1.0 for label in range(label_count)] for target in targets],
    )
    return [torch.tensor(column, device=device) for column in columns]


def measure_step_seconds(
    corpus: Path, device: str, batch_size: int = 256, epochs: int = 3
) -> float:
    """Times steps on batches that are preloaded on the device, after one warm-up epoch."""
    rows, targets = read_rows(corpus)
    feature_count, label_count = 1 + max(max(row, default=0) for row in rows), 1 + max(targets)
    batches = [
        make_batch(rows[i : i + batch_size], targets[i : i + batch_size], label_count, device)
        for i in range(0, len(rows), batch_size)
    ]
    unit_count = 128 if label_count > 32 else 64
    embedding = torch.nn.EmbeddingBag(
        feature_count, unit_count, mode="sum", sparse=True, device=device
    )
    torch.nn.init.zeros_(embedding.weight)
    bias = torch.full((unit_count,), 0.1, device=device, requires_grad=True)
    output = torch.nn.Linear(unit_count, label_count, device=device)
    optimisers = [
        torch.optim.Adagrad(embedding.parameters(), lr=0.7, initial_accumulator_value=4),
        torch.optim.Adam([bias, *output.parameters()], lr=0.005, eps=1e-6),
    ]

    def run_epochs(count: int) -> float:
        start = time.perf_counter()
        for ids, offsets, values, signs in batches * count:
            hidden = embedding(ids, offsets, torch.nn.functional.dropout(values, 0.4))
            scores = output(torch.relu(hidden + bias))
            (torch.relu(1 - signs * scores).square().sum() / 2).backward()
            for optimiser in optimisers:
                optimiser.step()
                optimiser.zero_grad()
        bias.sum().item()  # synchronises with the device
        return (time.perf_counter() - start) / (count * len(batches))

    run_epochs(1)
    return run_epochs(epochs)
