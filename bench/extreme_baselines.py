"""Runs Omikuji and napkinXC with their defaults, and caches the results in the corpus directory.

Delete DIRECTORY/baseline-*.json to measure again.
"""

import json
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import omikuji
from baselines import Result, compute_cache_key, load_cached_result
from corpora import read_lines
from napkinxc import metrics
from napkinxc.datasets import load_libsvm_file
from napkinxc.models import PLT
from sklearn.feature_extraction.text import TfidfVectorizer

Labels = list[list[int]]
Predict = Callable[[Any], Labels]


def read_text(path: Path, id_by_label: dict[str, int]) -> tuple[list[str], Labels]:
    texts, targets = read_lines(path)
    return texts, [
        sorted({id_by_label.setdefault(n, len(id_by_label)) for n in labels}) for labels in targets
    ]


def read_corpus(directory: Path) -> tuple[Any, Labels, Any, Labels]:
    """Converts text to word TF-IDF. Unlabelled test rows are dropped, as in verify."""
    train, test = directory / "train.txt", directory / "test.txt"
    with train.open("rb") as file:
        is_text = file.read(9) == b"__label__"
    if is_text:
        id_by_label: dict[str, int] = {}
        (texts, y), (test_texts, test_y) = (
            read_text(train, id_by_label),
            read_text(test, id_by_label),
        )
        vectoriser = TfidfVectorizer(sublinear_tf=True, dtype=np.float32)
        return vectoriser.fit_transform(texts), y, vectoriser.transform(test_texts), test_y
    (x, y), (test_x, test_y) = (load_libsvm_file(str(path), "list") for path in (train, test))
    labelled = [row for row, labels in enumerate(test_y) if labels]
    return x, y, test_x[labelled], [test_y[row] for row in labelled]


def get_row_entries(x: Any, row: int) -> list[tuple[int, float]]:
    span = slice(x.indptr[row], x.indptr[row + 1])
    return sorted(zip(x.indices[span].tolist(), x.data[span].tolist(), strict=True))


@contextmanager
def suppress_stderr() -> Iterator[None]:
    saved_descriptor = os.dup(2)
    with open(os.devnull, "w") as null_device:
        os.dup2(null_device.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(saved_descriptor, 2)
        os.close(saved_descriptor)


def prepare_omikuji(x: Any, y: Labels, scratch: Path, threads: int) -> Callable[[], Predict]:
    with (scratch / "rows.txt").open("w") as file:
        print(*x.shape, 1 + max(max(labels, default=0) for labels in y), file=file)
        for row, labels in enumerate(y):
            print(
                ",".join(map(str, labels)),
                *(f"{i}:{v:.5g}" for i, v in get_row_entries(x, row)),
                file=file,
            )

    def train() -> Predict:
        with suppress_stderr():  # it redraws a progress bar for every row
            model = omikuji.Model.train_on_data(str(scratch / "rows.txt"), n_threads=threads)
        return lambda rows: [
            [label for label, _ in model.predict(get_row_entries(rows, row), top_k=5)]
            for row in range(rows.shape[0])
        ]

    return train


def prepare_napkinxc(x: Any, y: Labels, scratch: Path, threads: int) -> Callable[[], Predict]:
    def train() -> Predict:
        model = PLT(str(scratch / "model"), threads=threads, seed=1)
        model.fit(x, y)
        return lambda rows: list(model.predict(rows, top_k=5))

    return train


BASELINES = {"omikuji": prepare_omikuji, "napkinxc": prepare_napkinxc}


@contextmanager
def redirect_stdout_to_stderr() -> Iterator[None]:
    """Omikuji logs to standard output, which is reserved for the result tables."""
    saved_descriptor = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(saved_descriptor, 1)
        os.close(saved_descriptor)


def load_or_measure_result(baseline: str, directory: Path, threads: int) -> Result:
    """`seconds` and `cpu_seconds` cover training, and `feature_seconds` reading and TF-IDF."""
    if cached_result := load_cached_result(baseline, directory, f"-{threads}"):
        return cached_result
    start = time.process_time()
    x, y, test_x, test_y = read_corpus(directory)
    result: Result = {"feature_seconds": time.process_time() - start}
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout_to_stderr():
        train = BASELINES[baseline](x, y, Path(scratch), threads)
        start, cpu_start = time.perf_counter(), time.process_time()
        predict = train()
        result["seconds"] = time.perf_counter() - start
        result["cpu_seconds"] = time.process_time() - cpu_start
        result["precision_at"] = metrics.precision_at_k(test_y, predict(test_x), k=5).tolist()
    result["cache_key"] = compute_cache_key(baseline, directory)
    (directory / f"baseline-{baseline}-{threads}.json").write_text(json.dumps(result) + "\n")
    return result
