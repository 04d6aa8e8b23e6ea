# mypy: disable-error-code="import-not-found, import-untyped"
"""Tunes LinearSVC on TF-IDF with validation splits, and prints its test accuracy as JSON.

Usage: tuned_svc.py DIRECTORY
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import hstack
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC
from tuning import (
    Hyperparameters,
    Split,
    make_validation_splits,
    read_split,
    search_hyperparameters,
    tokenise_texts,
)

INITIAL_HYPERPARAMETERS = {"features": "tokens+pairs", "C": 1}
FEATURES = ("words", "characters", "tokens+pairs+characters")
C_VALUES = (0.1, 0.3, 3)
# Compute budget of the final fit, in non-zero values times labels. It is minutes on one core.
MAX_WORK = 2.5e9

Matrix = Any


def count_features(kind: str, texts: list[str]) -> Matrix:
    if kind == "characters":
        # This equals vectorising the texts, but extracts each distinct word's n-grams only once.
        words = CountVectorizer(analyzer=str.split)
        word_counts = words.fit_transform(texts)
        ngrams = CountVectorizer(analyzer="char_wb", ngram_range=(1, 5), lowercase=False)
        return word_counts @ ngrams.fit_transform(words.get_feature_names_out())
    pattern = r"\w+" if kind == "words" else r"\S+"
    max_ngram = 2 if kind == "tokens+pairs" else 1
    counter = CountVectorizer(token_pattern=pattern, ngram_range=(1, max_ngram), lowercase=False)
    return counter.fit_transform(tokenise_texts(texts))


class Experiment:
    """A training split and a test split, with a cached TF-IDF matrix for each kind of feature."""

    def __init__(self, train: Split, test: Split) -> None:
        self.train, self.test = train, test
        self.matrix_by_kind: dict[str, Matrix] = {}

    def get_tfidf(self, kind: str) -> Matrix:
        if kind not in self.matrix_by_kind:
            counts = count_features(kind, self.train.texts + self.test.texts)
            # Only the training documents determine the vocabulary and the IDF weights.
            min_df = 2 if kind == "characters" else 1
            counts = counts[:, counts[: len(self.train)].getnnz(axis=0) >= min_df]
            weights = TfidfTransformer(sublinear_tf=True).fit(counts[: len(self.train)])
            self.matrix_by_kind[kind] = weights.transform(counts)
        return self.matrix_by_kind[kind]

    def build_matrix(self, features: str) -> Matrix:
        if features != "tokens+pairs+characters":
            return self.get_tfidf(features)
        return normalize(
            hstack([self.get_tfidf("tokens+pairs"), self.get_tfidf("characters")], "csr")
        )

    def count_correct(self, hyperparameters: Hyperparameters) -> int:
        matrix = self.build_matrix(hyperparameters["features"])
        train_matrix, test_matrix = matrix[: len(self.train)], matrix[len(self.train) :]
        # The tolerance is LIBLINEAR's default, which is several times faster than scikit-learn's.
        svc = LinearSVC(C=hyperparameters["C"], dual=True, tol=0.1, random_state=1)
        if not self.train.is_multi_label():
            svc.fit(train_matrix, [labels[0] for labels in self.train.labels])
            return self.test.count_correct(svc.predict(test_matrix))
        names = self.train.get_label_names()
        scores = [
            svc.fit(
                train_matrix, [name in labels for labels in self.train.labels]
            ).decision_function(test_matrix)
            for name in names
        ]
        return self.test.count_correct(names[i] for i in np.argmax(scores, axis=0))


def tune_hyperparameters(train: Split) -> Hyperparameters:
    experiments = [Experiment(*splits) for splits in make_validation_splits(train)]
    label_count = len(train.get_label_names())

    def is_within_budget(hyperparameters: Hyperparameters) -> bool:
        sample = experiments[0].build_matrix(hyperparameters["features"])
        return bool(sample.nnz / sample.shape[0] * len(train) * label_count <= MAX_WORK)

    axes: list[list[Hyperparameters]] = [
        [{"features": f} for f in FEATURES],
        [{"C": c} for c in C_VALUES],
    ]
    return search_hyperparameters(
        INITIAL_HYPERPARAMETERS,
        axes,
        lambda s: sum(p.count_correct(s) for p in experiments),
        is_within_budget,
    )


def main(directory: Path) -> None:
    train, test = read_split(directory / "train.txt"), read_split(directory / "test.txt")
    hyperparameters = tune_hyperparameters(train)
    accuracy = Experiment(train, test).count_correct(hyperparameters) / len(test)
    json.dump({"accuracy": accuracy, "setting": hyperparameters}, sys.stdout)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
