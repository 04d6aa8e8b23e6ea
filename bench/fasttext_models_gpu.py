"""Measures the GPU target for fastText models.

Usage: fasttext_models_gpu.py FASTTEXT_PASS DIRECTORY [DEVICE]
DIRECTORY is as for gpu.py, and may contain lid.176.ftz. The GPU machine may not have fastText, so
the bigram model is written directly, with the text's words and random weights. DEVICE `cpu` only
smoke-tests this script.
"""

import lzma
import os
import random
import struct
import sys
from array import array
from collections import Counter
from pathlib import Path

from measure import print_targets, run_json

from gpu import prepare_long_documents

DIMENSION, BUCKETS = 100, 2_000_000


def write_random_model(text: Path, model: Path) -> None:
    words = [b"</s>", *(word for word, _ in Counter(text.read_bytes().split()).most_common())]
    entries = [(word, 0) for word in words] + [(b"__label__hq", 1), (b"__label__cc", 1)]
    generator = random.Random(1)
    weights = array("f", (generator.gauss(0, 1) for _ in range(1000 * DIMENSION))).tobytes()
    with model.open("wb") as file:
        settings = (DIMENSION, 5, 1, 1, 5, 2, 3, 3, BUCKETS, 0, 0, 100, 1e-4)
        file.write(struct.pack("<14id", 793712314, 12, *settings))
        file.write(struct.pack("<3i2q", len(entries), len(words), 2, 0, -1))
        file.writelines(word + struct.pack("<xqb", 1, kind) for word, kind in entries)
        for rows in (len(words) + BUCKETS, 2):
            file.write(struct.pack("<x2q", rows, DIMENSION))
            repeat_count, remainder = divmod(4 * rows * DIMENSION, len(weights))
            file.writelines([weights] * repeat_count + [weights[:remainder]])


def main(program: str, directory_path: str, device: str = "gpu") -> None:
    directory = Path(directory_path)
    texts = [prepare_long_documents(directory)]
    if (compressed := directory / "reddit_128.txt.xz").exists():
        texts.append(directory / "short.txt")
        texts[-1].write_bytes(lzma.decompress(compressed.read_bytes()))
    bigrams = directory / "bigrams.bin"
    write_random_model(texts[0], bigrams)
    core_count = len(os.sched_getaffinity(0))
    targets = []
    for model in (bigrams, *directory.glob("*.ftz")):
        for text in texts:
            one_core = run_json(program, model, text, "cpu", 1)
            gpu = run_json(program, model, text, device, core_count)
            print(f"{model.name}, {text.stem}: one core {one_core}, {device} {gpu}")
            if abs(one_core["mean_probability"] - gpu["mean_probability"]) > 1e-5:
                raise RuntimeError("mean_probability differs between the devices by more than 1e-5")
            case = f"{model.name}, {text.stem}"
            targets += [
                (f"{case}: speedup over one core", gpu["rate"] / one_core["rate"], 33.0),
                (
                    f"{case}: alternatively, fraction of copy bandwidth",
                    gpu["rate"] / gpu["copy"],
                    0.7,
                ),
            ]
    bigrams.unlink()
    print_targets(targets)


if __name__ == "__main__":
    main(*sys.argv[1:])
