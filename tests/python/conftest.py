"""The installed wheel is tested, against the command that `make` built."""

import json
import subprocess
import sys
from pathlib import Path

import nnsim
import pytest

ROOT = Path(__file__).resolve().parents[2]
SAMPLES = ROOT / "data" / "samples"
sys.path.append(str(ROOT / "tests" / "cli"))
from provenance import strip_provenance  # noqa: E402
from topics import documents  # noqa: E402

ROWS = documents(1500, range(6), seed=1) + [("t1", "Café Zürich 東京 😀 ﬁn")] * 3
LABELS, TEXTS = map(list, zip(*ROWS, strict=True))
NEW_LABELS, NEW = map(list, zip(*documents(300, range(6), seed=2), *ROWS[-1:], strict=True))
NEW_LABELS, NEW = NEW_LABELS + ["t0"], NEW + [""]
# The command prints six decimals.
PRINTED = 0.51e-6


def run(*words, **options):
    result = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def command(*arguments, **options):
    return run(ROOT / "build" / "nnsim", *arguments, **options)


def write_corpus(path, texts, labels):
    rows = ({"text": text, "label": label} for text, label in zip(texts, labels, strict=True))
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def run_simulate(model_path, texts, *flags):
    """The command's (label, probability) pairs for each text."""
    lines = "".join(json.dumps({"text": text}) + "\n" for text in texts)
    output = command("simulate", model_path, "-", "--format", "jsonl", *flags, input=lines)
    results = map(json.loads, output.splitlines())
    return [list(zip(row["labels"], row["probabilities"], strict=True)) for row in results]


def assert_same_pairs(got, expected):
    assert [[label for label, _ in row] for row in got] == [
        [label for label, _ in row] for row in expected
    ]
    assert [p for row in got for _, p in row] == pytest.approx(
        [p for row in expected for _, p in row], abs=PRINTED, rel=0
    )


def read_model(path):
    return strip_provenance(path.read_bytes())


def serialise_model(model, directory):
    model.save(directory / "saved.nnsim")
    return read_model(directory / "saved.nnsim")


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus") / "corpus.jsonl", TEXTS, LABELS)


@pytest.fixture(scope="session")
def model_path(corpus):
    command("train", corpus)
    return corpus.with_suffix(".nnsim")


@pytest.fixture(scope="session")
def model(model_path):
    return nnsim.load(model_path)
