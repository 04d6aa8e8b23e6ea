"""Times a baseline on a fastText model, excluding Python's start-up and discarding predictions.

Usage: fasttext_models_baseline.py fasttext|fastertext MODEL TEXT
       fasttext_models_baseline.py train MODEL CORPUS
"""

import importlib
import json
import sys
import time

BATCH_BYTES = 1 << 20


def main(job: str, path: str, text: str) -> None:
    baseline = importlib.import_module("fasttext" if job == "train" else job)
    start = time.perf_counter()
    if job == "train":
        settings = {"dim": 100, "wordNgrams": 2, "epoch": 1, "lr": 1.0, "thread": 1, "verbose": 0}
        baseline.train_supervised(text, **settings).save_model(path)
    else:
        model = baseline.load_model(path)
        predict = model.predict if job == "fasttext" else model.batch
        with open(text, encoding="utf-8", newline="\n") as lines:
            while batch := lines.readlines(BATCH_BYTES):
                predict([line[:-1] for line in batch])
    json.dump(time.perf_counter() - start, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
