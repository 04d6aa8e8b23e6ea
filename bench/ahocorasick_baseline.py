"""Times the Rust aho-corasick library, and prints a JSON object for each mode.

Usage: ahocorasick_baseline.py LEXICON TEXT

The library's Python binding supports neither word boundaries nor case folding. So, outside the
timed code, the input is lower-cased, and in `words` mode each word is enclosed in two marker bytes.
"""

import itertools
import json
import sys
import time
from pathlib import Path

import numpy as np
from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind
from numpy.typing import NDArray

MAX_DFA_ENTRIES = 100_000


def mark_word_boundaries(text: bytes) -> tuple[bytes, NDArray[np.int64]]:
    """Returns `text` with a marker byte at each word boundary, and the markers' offsets."""
    codes = np.frombuffer(text, np.uint8)
    in_word = (codes - ord("a") < 26) | (codes - ord("0") < 10)
    boundaries = np.flatnonzero(np.diff(in_word, prepend=False, append=False))
    order = np.arange(len(boundaries))
    return np.insert(codes, boundaries, 1 + order % 2).tobytes(), boundaries + order


def measure_mode(mode: str, lexicon: bytes, text: bytes) -> None:
    marker_offsets = np.zeros(0, np.int64)
    if mode == "words":
        lexicon, (text, marker_offsets) = (
            mark_word_boundaries(lexicon)[0],
            mark_word_boundaries(text),
        )
    entries = lexicon.splitlines()
    kind = Implementation.DFA if len(entries) <= MAX_DFA_ENTRIES else Implementation.ContiguousNFA
    start = time.perf_counter()
    automaton = BytesAhoCorasick(entries, MatchKind.LeftmostLongest, kind)
    build_seconds = time.perf_counter() - start
    scan_seconds: list[float] = []
    while len(scan_seconds) < 5 and sum(scan_seconds) < 0.5:
        start = time.perf_counter()
        matches = automaton.find_matches_as_indexes(text)
        scan_seconds.append(time.perf_counter() - start)
    spans = np.fromiter(itertools.chain.from_iterable(matches), np.int64).reshape(-1, 3)[:, 1:]
    digest = [len(spans), *(spans - np.searchsorted(marker_offsets, spans)).sum(axis=0).tolist()]
    print(
        json.dumps(
            {"mode": mode, "build": build_seconds, "scan": min(scan_seconds), "digest": digest}
        )
    )


if __name__ == "__main__":
    for name in ("words", "substrings"):
        measure_mode(name, *(Path(path).read_bytes().lower() for path in sys.argv[1:]))
