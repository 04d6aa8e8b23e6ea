"""Generates sparse rows with Amazon-670K's dimensions, to measure speed and memory only."""

from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

ROWS, FEATURES, LABELS = 490_449, 135_909, 670_091
LABELS_PER_TOPIC = 24  # the number of consecutive labels that share a topic
ROWS_PER_CHUNK = 10_000


@lru_cache
def get_feature_strings() -> Any:
    values = np.random.default_rng(1).uniform(0.1, 9, FEATURES)
    return np.array([b"%d:%.4f" % pair for pair in enumerate(values)], dtype=object)


def generate_rows(rows: Any) -> bytearray:
    """Every label occurs in some row. A row's other labels are from its topic, or are frequent.

    A third of a row's features belong to its topic, and the others follow Zipf's law.
    """
    random = np.random.default_rng(rows[0])
    count = len(rows)
    first = rows * LABELS // ROWS
    topic = first[:, None] // LABELS_PER_TOPIC
    topic_labels = topic * LABELS_PER_TOPIC + (
        LABELS_PER_TOPIC * random.random((count, 4)) ** 3
    ).astype(int)
    frequent_labels = (500 * (LABELS / 500) ** random.random((count, 1))).astype(int) * 7919
    last = (rows + 1) * LABELS // ROWS - 1
    labels = np.column_stack([first, last, topic_labels, frequent_labels]) % LABELS
    features = (30 * (FEATURES / 30 + 1) ** random.random((count, 150)) - 30).astype(int)
    features[:, ::3] = (topic * 104_729 + 7919 * random.integers(60, size=(count, 50))) % FEATURES
    sizes = random.integers(20, 146, count)
    lines = bytearray()
    for row_labels, row_features, size in zip(labels.tolist(), features, sizes, strict=True):
        lines += b",".join(b"%d" % label for label in sorted(set(row_labels))) + b" "
        lines += b" ".join(get_feature_strings()[sorted(set(row_features[:size].tolist()))]) + b"\n"
    return lines


def generate_corpus(path: Path) -> None:
    order = np.random.default_rng(1).permutation(ROWS)
    with path.open("wb") as file, ProcessPoolExecutor() as pool:
        file.write(b"%d %d %d\n" % (ROWS, FEATURES, LABELS))
        file.writelines(pool.map(generate_rows, np.array_split(order, ROWS // ROWS_PER_CHUNK)))


def prepare_corpus(cache: Path) -> Path:
    path = cache / "generated_670k.txt"
    if not path.exists():
        generate_corpus(path.with_suffix(".partial"))
        path.with_suffix(".partial").rename(path)
    return path
