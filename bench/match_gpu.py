"""Measures the GPU targets for `match`. Usage: match_gpu.py MATCH_SCAN DIRECTORY [DEVICE]

DIRECTORY is as for gpu.py. The lexicons are sampled from the text's words, because the GPU machine
may have no word list installed. DEVICE `cpu` only smoke-tests this script.
"""

import random
import re
import sys
from pathlib import Path

from measure import Command, print_targets, run_json

from gpu import prepare_long_documents

TEXT_BYTES = 1_000_000_000


def main(program: str, directory: str, device: str = "gpu") -> None:
    text, lexicon = prepare_long_documents(Path(directory)), Path(directory) / "lexicon.txt"
    words = sorted(set(re.findall(rb"\b[a-z]{1,30}\b", text.read_bytes().lower())))
    targets = []
    for size in (100, min(10_000, len(words)), len(words)):
        lexicon.write_bytes(b"\n".join(random.Random(size).sample(words, size)))
        for mode in ("words", "substrings"):
            command: Command = [program, lexicon, text, mode]
            one_core = run_json(*command, "cpu", 1, 1)
            gpu = run_json(*command, device, 1, TEXT_BYTES)
            if {gpu["count"] * gpu["copies"], *gpu["counts"]} != {
                one_core["count"] * gpu["copies"]
            }:
                raise RuntimeError(f"the match counts differ between the devices: {one_core} {gpu}")
            speedup = one_core["resident"] * gpu["copies"] / gpu["resident"]
            targets += [
                (f"{size:,} {mode}, device memory, speedup over one core", speedup, 66.0),
                (
                    f"{size:,} {mode}, pinned memory, fraction of copy bandwidth",
                    gpu["copy"] / gpu["pinned"],
                    0.7,
                ),
            ]
    print_targets(targets)


if __name__ == "__main__":
    main(*sys.argv[1:])
