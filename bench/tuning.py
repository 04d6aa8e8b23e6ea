"""Shared by the tuned baselines: reading, tokenising, validation splits and coordinate search."""

import random
import sys
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corpora import LABEL_PREFIX, read_lines

# Hyperparameters are compared on a sample, limited in characters and in characters times labels.
MAX_SAMPLE_CHARACTERS = 2_000_000
MAX_SAMPLE_CHARACTERS_TIMES_LABELS = 80_000_000
MAX_VALIDATION_DOCUMENTS = 3000
MAX_FOLDS = 5

Hyperparameters = dict[str, Any]


@dataclass
class Split:
    labels: list[list[str]]
    texts: list[str]  # in lower case

    def __len__(self) -> int:
        return len(self.texts)

    def select_rows(self, rows: Sequence[int]) -> "Split":
        return Split([self.labels[i] for i in rows], [self.texts[i] for i in rows])

    def get_label_names(self) -> list[str]:
        return sorted({label for labels in self.labels for label in labels})

    def is_multi_label(self) -> bool:
        return any(len(labels) > 1 for labels in self.labels)

    def count_correct(self, predictions: Iterable[str]) -> int:
        return sum(
            prediction in labels
            for prediction, labels in zip(predictions, self.labels, strict=True)
        )


def read_split(path: Path) -> Split:
    split = Split([], [])
    for text, labels in zip(*read_lines(path), strict=True):
        if labels:
            split.labels.append([LABEL_PREFIX + label for label in labels])
            split.texts.append(text.lower())
    return split


def pad_character(character: str) -> str:
    unspaced_script = unicodedata.name(character, "").startswith(("CJK", "HIRAGANA", "KATAKANA"))
    is_token = unspaced_script or unicodedata.category(character)[0] in "PS"
    return f" {character} " if is_token else character


def tokenise_texts(texts: list[str]) -> list[str]:
    """Inserts spaces around punctuation, symbols, Han characters and kana."""
    table = {ord(character): pad_character(character) for character in set("".join(texts))}
    return [text.translate(table) for text in texts]


def make_validation_splits(train: Split) -> list[tuple[Split, Split]]:
    """Returns (training, validation) pairs. A small corpus gets several cross-validation folds."""
    order = random.Random(1).sample(range(len(train)), len(train))
    max_characters = min(
        MAX_SAMPLE_CHARACTERS, MAX_SAMPLE_CHARACTERS_TIMES_LABELS // len(train.get_label_names())
    )
    max_training_count = max_characters * len(train) // sum(map(len, train.texts))
    validation_count = min(len(train) // MAX_FOLDS, MAX_VALIDATION_DOCUMENTS)
    fold_count = max(
        1,
        min(
            MAX_FOLDS,
            MAX_VALIDATION_DOCUMENTS // validation_count,
            max_training_count // len(train),
        ),
    )
    return [
        (
            train.select_rows(
                (order[:start] + order[start + validation_count :])[:max_training_count]
            ),
            train.select_rows(order[start : start + validation_count]),
        )
        for start in range(0, fold_count * validation_count, validation_count)
    ]


def search_hyperparameters(
    initial: Hyperparameters,
    axes: Iterable[Iterable[Hyperparameters]],
    count_correct: Callable[[Hyperparameters], int],
    is_within_budget: Callable[[Hyperparameters], bool],
) -> Hyperparameters:
    """Coordinate search: applies each axis's changes to the best hyperparameters so far.

    A full grid search would be far more expensive.
    """
    best, best_count = initial, count_correct(initial)
    print(f"  {best_count} correct with {initial}", file=sys.stderr)
    for axis in axes:
        for candidate in [best | change for change in axis if best | change != best]:
            if not is_within_budget(candidate):
                print(f"  over the compute budget: {candidate}", file=sys.stderr)
                continue
            correct_count = count_correct(candidate)
            print(f"  {correct_count} correct with {candidate}", file=sys.stderr)
            if correct_count > best_count:
                best, best_count = candidate, correct_count
    return best
