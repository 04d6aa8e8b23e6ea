"""Tunes fastText on validation splits, and prints its test accuracy as JSON.

Usage: tuned_fasttext.py DIRECTORY [MAX_BYTES]
With MAX_BYTES, the model is also quantized to fit in that size.
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import fasttext
import numpy as np
from tuning import (
    Hyperparameters,
    Split,
    make_validation_splits,
    read_split,
    search_hyperparameters,
    tokenise_texts,
)

# Compute budgets of the final fit and of one trial, in rows accessed times row length.
# 1e9 takes about a second.
MAX_WORK = 40e9
MAX_TRIAL_WORK = 10e9
ROW_OVERHEAD = 32
NGRAMS_PER_CHARACTER = 3
CENTROIDS = 256
HEADER_BYTES = 256

Model = Any


def read_tokenised_split(path: Path) -> Split:
    split = read_split(path)
    return Split(split.labels, tokenise_texts(split.texts))


def write_split(split: Split, path: Path) -> str:
    with path.open("w", encoding="utf-8") as file:
        for labels, text in zip(split.labels, split.texts, strict=True):
            print(*labels, text, file=file)
    return str(path)


def fit_model(path: str, hyperparameters: Hyperparameters) -> Model:
    return fasttext.train_supervised(path, thread=1, verbose=0, **hyperparameters)


def count_correct(model: Model, split: Split) -> int:
    # The argument is a list because predict(text) fails under NumPy 2.
    return split.count_correct(
        labels[0] if labels else "" for labels in model.predict(split.texts)[0]
    )


def tune_hyperparameters(train: Split, scratch: Path) -> Hyperparameters:
    splits = make_validation_splits(train)
    files = [write_split(training, scratch / f"{i}.txt") for i, (training, _) in enumerate(splits)]
    label_count = len(train.get_label_names())
    sample = splits[0][0]
    words = " ".join(sample.texts).split()
    mean_words, mean_characters = len(words) / len(sample), sum(map(len, words)) / len(sample)

    def estimate_cost(hyperparameters: Hyperparameters) -> float:
        """Returns the estimated work as a fraction of the compute budget."""
        rows = mean_words * hyperparameters["wordNgrams"] + 2 * label_count
        rows += NGRAMS_PER_CHARACTER * mean_characters if hyperparameters["maxn"] else 0
        work = rows * (hyperparameters["dim"] + ROW_OVERHEAD) * hyperparameters["epoch"]
        trial_document_count = len(sample) * len(splits)
        return float(work * max(len(train) / MAX_WORK, trial_document_count / MAX_TRIAL_WORK))

    def score_on_validation(hyperparameters: Hyperparameters) -> int:
        try:
            return sum(
                count_correct(fit_model(f, hyperparameters), s[1])
                for f, s in zip(files, splits, strict=True)
            )
        except RuntimeError as error:
            if "NaN" not in str(error):
                raise
            return 0  # The learning rate is too high for this corpus.

    low_epochs, default_epochs, high_epochs = (5, 20, 60) if len(train) > 3000 else (20, 60, 200)
    initial: Hyperparameters = {
        # A linear model gains little from more dimensions than labels.
        "dim": 16 if label_count <= 10 else 32 if label_count <= 32 else 64,
        "bucket": int(np.clip(mean_words * len(train), 100_000, 2_000_000)),
        "loss": "ova" if train.is_multi_label() else "softmax",
        "epoch": default_epochs,
        "lr": 0.5,
        "wordNgrams": 2,
        "minn": 0,
        "maxn": 0,
    }
    if estimate_cost(initial) > 1:
        initial["epoch"] = low_epochs
    axes: list[list[Hyperparameters]] = [
        [{"wordNgrams": 1}, {"minn": 3, "maxn": 5}],
        [{"loss": "softmax"}],
        [{"lr": 0.15}, {"lr": 1.0}],
        [{"epoch": epoch} for epoch in (low_epochs, default_epochs, high_epochs)],
    ]
    return search_hyperparameters(
        initial,
        axes,
        score_on_validation,
        lambda hyperparameters: estimate_cost(hyperparameters) <= max(1, estimate_cost(initial)),
    )


def compute_max_cutoff(model: Model, max_bytes: int) -> int:
    """Returns the largest -cutoff that fits, from the file format, because `quantize` is slow."""
    dim = model.get_dimension()

    def get_entry_bytes(name: str) -> int:
        return len(name.encode()) + 10

    fixed_bytes = HEADER_BYTES + 4 * CENTROIDS * (dim + 1)
    fixed_bytes += sum(get_entry_bytes(label) + 4 * dim for label in model.labels)
    norms = np.linalg.norm(model.get_input_matrix(), axis=1)
    norms[model.get_word_id("</s>")] = np.inf
    row_bytes = np.full(len(norms), 8)  # A hashed row's entry in the index.
    row_bytes[: len(model.words)] = [get_entry_bytes(word) for word in model.words]
    totals = fixed_bytes + np.cumsum(row_bytes[np.argsort(-norms)] + dim // 2 + 1)
    # The margin allows for fastText ranking rows of equal norm in another order.
    return int(np.searchsorted(totals, 0.998 * max_bytes))


def quantize_model(model: Model, corpus: str, max_bytes: int, output_path: Path) -> int:
    """Returns the size of the saved model."""
    cutoff = compute_max_cutoff(model, max_bytes)
    model.quantize(corpus, cutoff=cutoff, retrain=True, qnorm=True, thread=1, verbose=0)
    model.save_model(str(output_path))
    if (size := output_path.stat().st_size) > max_bytes:
        raise RuntimeError(f"the quantized model has {size} bytes; expected at most {max_bytes}")
    return size


def main(directory: Path, max_bytes: int | None) -> None:
    train, test = (
        read_tokenised_split(directory / "train.txt"),
        read_tokenised_split(directory / "test.txt"),
    )
    with tempfile.TemporaryDirectory() as scratch:
        hyperparameters = tune_hyperparameters(train, Path(scratch))
        corpus = write_split(train, Path(scratch, "train.txt"))
        model = fit_model(corpus, hyperparameters)
        result = {"accuracy": count_correct(model, test) / len(test), "setting": hyperparameters}
        if max_bytes:
            size = quantize_model(model, corpus, max_bytes, Path(scratch, "model.ftz"))
            result["quantized"] = {
                "accuracy": count_correct(model, test) / len(test),
                "size_bytes": size,
            }
    json.dump(result, sys.stdout)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else None)
