"""Runs one fastText job, and prints its time and peak memory without Python's start-up."""

import gzip
import json
import resource
import sys
import time
from multiprocessing import Pool
from pathlib import Path
from typing import Any

import fasttext

SETTINGS: dict[str, dict[str, float]] = {
    "default": {},
    "tutorial": {"epoch": 25, "lr": 1.0, "wordNgrams": 2},
}
loaded_model: Any = None


def train_model(corpus: str, model: str, setting: str, threads: str) -> None:
    options = SETTINGS[setting]
    fasttext.train_supervised(corpus, thread=int(threads), verbose=0, **options).save_model(model)


def test_model(model: str, corpus: str) -> float:
    """Returns P@1. fastText's `test` is its fastest prediction path: all C++, with no output."""
    return float(fasttext.load_model(model).test(corpus)[1])


def classify_shard(shard: Path) -> None:
    with gzip.open(shard, "rt", encoding="utf-8") as lines, open(f"{shard}.out", "w") as output:
        for line in lines:
            # The argument is a list because predict(text) fails under NumPy 2.
            labels, probabilities = loaded_model.predict([json.loads(line)["text"]])
            output.write(f"{labels[0][0]}\t{probabilities[0][0]:.6f}\n")
    Path(f"{shard}.out").unlink()


def classify_shards(model: str, directory: str, process_count: str) -> None:
    global loaded_model
    loaded_model = fasttext.load_model(model)
    with Pool(int(process_count)) as pool:
        pool.map(classify_shard, sorted(Path(directory).glob("*.gz")), chunksize=1)


def get_peak_bytes() -> int:
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


if __name__ == "__main__":
    jobs: dict[str, Any] = {"train": train_model, "test": test_model, "loop": classify_shards}
    initial_peak_bytes, start = get_peak_bytes(), time.perf_counter()
    result = jobs[sys.argv[1]](*sys.argv[2:])
    json.dump(
        [time.perf_counter() - start, get_peak_bytes() - initial_peak_bytes, str(result)],
        sys.stdout,
    )
