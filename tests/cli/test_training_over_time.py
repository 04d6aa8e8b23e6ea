"""--from, --valid, --resume and --max-size."""

import json
import lzma
import os
import re
import shutil
import signal
import time
from functools import partial

import pytest
from conftest import ROOT, ROWS, SAMPLES, format_lines
from topics import documents

RELEASED = ROOT / "tests" / "released"
LONG = {"length": 60, "topical": 0.2}


def measure_accuracy(nnsim, model, rows):
    corpus = nnsim.write("scored.txt", format_lines(rows))
    return json.loads(nnsim("verify", model, corpus, "--json"))["accuracy"]


def test_corrections_are_learned_and_the_rest_is_kept(nnsim):
    nnsim("train", nnsim.write("a.txt", format_lines(documents(4000, range(8), 1, **LONG))))
    unseen = documents(4000, range(8), 2, **LONG)
    answers = nnsim("simulate", "a.nnsim", nnsim.write("b.txt", format_lines(unseen))).splitlines()
    pairs = zip(unseen, answers, strict=True)
    corrections = [row for row, answer in pairs if not answer.startswith(row[0])][:50]
    others = [row for row in unseen if row not in corrections]
    before = measure_accuracy(nnsim, "a.nnsim", others)
    nnsim(
        "train",
        nnsim.write("c.txt", format_lines(corrections)),
        "--from",
        "a.nnsim",
        "-o",
        "a.nnsim",
    )
    assert "not measured again" in nnsim.stderr
    assert "before --from" in nnsim("info", "a.nnsim")
    assert measure_accuracy(nnsim, "a.nnsim", corrections) > 0.95
    assert measure_accuracy(nnsim, "a.nnsim", others) > before - 0.02


def test_a_new_label_alone_does_not_claim_the_old_ones_documents(nnsim):
    nnsim("train", nnsim.write("a.txt", format_lines(documents(3000, range(5), 1, **LONG))))
    old, new = documents(1000, range(5), 2, **LONG), documents(800, [9], 3, **LONG)
    nnsim("train", nnsim.write("b.txt", format_lines(new[:600])), "--from", "a.nnsim")
    assert "new to the model: 't9'" in nnsim.stderr
    assert json.loads(nnsim("info", "b.nnsim", "--json"))["validation"] is None
    assert measure_accuracy(nnsim, "b.nnsim", new[600:]) > 0.7
    assert measure_accuracy(nnsim, "b.nnsim", old) > measure_accuracy(nnsim, "a.nnsim", old) - 0.06


def test_a_large_new_corpus_is_measured_and_calibrated_afresh(nnsim):
    nnsim("train", nnsim.write("a.txt", format_lines(documents(300, range(2), 1))))
    nnsim(
        "train",
        nnsim.write("b.txt", format_lines(documents(9000, range(12), 2))),
        "--from",
        "a.nnsim",
    )
    measured = json.loads(nnsim("info", "b.nnsim", "--json"))["validation"]
    unseen = nnsim.write("c.txt", format_lines(documents(6000, range(12), 3)))
    scores = json.loads(nnsim("verify", "b.nnsim", unseen, "--json"))
    assert not measured["inherited"] and scores["calibration_error"] < 0.04
    assert abs(scores["accuracy"] - measured["accuracy"]) < measured["margin"]

    several = format_lines(
        (f"{label} __label__all", text) for label, text in documents(200, [0, 1], 4)
    )
    nnsim("train", nnsim.write("d.txt", several), "--from", "a.nnsim")
    assert json.loads(nnsim("info", "d.nnsim", "--json"))["multi_label"]


@pytest.mark.parametrize("released", sorted(RELEASED.glob("*.nnsim")), ids=lambda path: path.stem)
def test_a_released_model_goes_on_with_new_words(nnsim, released):
    corpus = nnsim.write("a.txt", "__label__travel zzyzx\n")
    nnsim("train", corpus, "--from", released)
    assert measure_accuracy(nnsim, "a.nnsim", [("travel", "zzyzx")]) == 1
    assert measure_accuracy(nnsim, "a.nnsim", ROWS) > measure_accuracy(nnsim, released, ROWS) - 0.02


def test_from_refuses_what_it_cannot_do(nnsim, model_bytes):
    corpus, model = (
        nnsim.write("a.txt", format_lines(ROWS[:5])),
        nnsim.write("a.nnsim", model_bytes),
    )
    nnsim.assert_fails("train", corpus, "--from", model, expected_stderr=["also an input"])
    nnsim.assert_fails(
        "train", corpus, "--from", corpus, "-o", "b", expected_stderr=["not an nnsim model"]
    )
    for flags in (["--layers", "dense:8"], ["--max-size", "1MB"], ["--balance"]):
        nnsim.assert_fails(
            "train", corpus, "--from", model, *flags, expected_stderr=[flags[0]], status=2
        )
    assert nnsim.read(model) == model_bytes


def test_valid_reports_each_epoch_and_keeps_the_best(nnsim):
    unseen = documents(1000, range(6), 2)
    corpus = nnsim.write("a.txt", format_lines(documents(1500, range(6), 1)))
    nnsim("train", corpus, "--valid", nnsim.write("b.txt", format_lines(unseen)), "--epochs", 20)
    epochs = re.findall(r"epoch (\d+) of 20: .* ([\d.]+)%", nnsim.stderr)
    assert [int(number) for number, _ in epochs] == list(range(1, 21))
    best = max(float(score) for _, score in epochs)
    assert best > float(epochs[-1][1]) + 0.5
    # The saved weights have 8 bits, which may turn a close call.
    assert 100 * measure_accuracy(nnsim, "a.nnsim", unseen) == pytest.approx(best, abs=0.35)


def test_valid_must_be_usable_and_is_never_overwritten(nnsim):
    corpus = nnsim.write("a.txt", format_lines(ROWS))
    other = nnsim.write("b.txt", "__label__other text\n")
    nnsim.assert_fails(
        "train", corpus, "--valid", other, expected_stderr=["b.txt", "no document has a label of"]
    )
    nnsim.assert_fails("train", corpus, "--valid", "absent", expected_stderr=["absent"])
    nnsim.assert_fails(
        "train", corpus, "--valid", other, "-o", other, expected_stderr=["also an input"]
    )


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_resumes_to_the_same_file(nnsim, stop):
    corpus = nnsim.write("a.txt", format_lines(documents(3000, range(6), 1)))
    flags = ("--epochs", 30)
    unbroken = nnsim.train_model(corpus, *flags)
    checkpoint = nnsim.directory / "a.nnsim.checkpoint"
    # A background shell starts the tests with SIGINT ignored, which a child would inherit.
    reset_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    command = ("train", corpus, *flags, "--checkpoint-every", 0.01)
    with nnsim.start(*command, preexec_fn=reset_sigint) as run:
        while not checkpoint.exists() and run.poll() is None:
            time.sleep(0.002)
        run.send_signal(stop)
    assert run.returncode == -stop and not (nnsim.directory / "a.nnsim").exists()

    saved = checkpoint.read_bytes()
    nnsim.assert_fails(
        "train", corpus, "--resume", expected_stderr=["a.nnsim.checkpoint", "other training flags"]
    )
    checkpoint.write_bytes(saved[:-1])
    nnsim.assert_fails(
        "train", corpus, *flags, "--resume", expected_stderr=["checkpoint is corrupt"]
    )
    checkpoint.write_bytes(saved)
    nnsim("train", corpus, *flags, "--resume", "--threads", 3)
    assert "resumed after" in nnsim.stderr
    assert nnsim.read_model("a.nnsim") == unbroken and not checkpoint.exists()


def test_resume_without_a_checkpoint_trains_afresh(nnsim, clean_model):
    assert nnsim.train_model(nnsim.write("a.txt", format_lines(ROWS)), "--resume") == clean_model
    assert "found no checkpoint" in nnsim.stderr


def test_a_released_checkpoint_of_many_labels_resumes(nnsim):
    packed = (RELEASED / "checkpoint-1-many-labels.xz").read_bytes()
    nnsim.write("a.nnsim.checkpoint", lzma.decompress(packed))
    corpus = nnsim.write("a.txt", "".join(f"__label__{i} w{i % 7}\n" for i in range(2001)))
    nnsim("train", corpus, "--layers", "dense:1", "--epochs", 2, "--resume")
    assert "resumed after" in nnsim.stderr


def test_a_released_checkpoint_of_a_table_resumes(nnsim):
    shutil.copy(RELEASED / "checkpoint-2", nnsim.directory / "a.nnsim.checkpoint")
    corpus = nnsim.write("a.csv", "x,label\n" + "".join(f"{i},{i // 5}\n" for i in range(10)))
    nnsim("train", corpus, "--layers", "dense:4:tanh", "--epochs", 20000, "--resume")
    assert "resumed after" in nnsim.stderr
    assert json.loads(nnsim("verify", "a.nnsim", corpus, "--json"))["accuracy"] == 1


def test_a_released_checkpoint_with_a_stored_configuration_resumes(nnsim):
    shutil.copy(RELEASED / "checkpoint-3", nnsim.directory / "a.nnsim.checkpoint")
    lines = "".join(f"__label__{i % 3} t{i % 3} w{i % 7}\n" for i in range(30))
    corpus = nnsim.write("a.txt", lines)
    flags = ("--layers", "dense:4", "--negatives", "lsh", "--epochs", 3000)
    nnsim("train", corpus, *flags, "--resume")
    assert "resumed after 1763 steps" in nnsim.stderr
    assert json.loads(nnsim("verify", "a.nnsim", corpus, "--json"))["accuracy"] == 1


def test_a_released_checkpoint_resumes(nnsim):
    shutil.copy(RELEASED / "checkpoint-1", nnsim.directory / "a.nnsim.checkpoint")
    corpus = SAMPLES / "mail-test.txt"
    nnsim(
        "train",
        corpus,
        "-o",
        "a.nnsim",
        "--layers",
        "dense:16",
        "--epochs",
        30000,
        "--max-size",
        "20kB",
        "--resume",
    )
    assert "resumed after" in nnsim.stderr
    assert json.loads(nnsim("verify", "a.nnsim", corpus, "--json"))["accuracy"] == 1


@pytest.mark.parametrize(
    ("size", "most"), [("0.3MB", 300_000), ("64 KiB", 65536), ("30000", 30000)]
)
def test_max_size_is_met_and_used(nnsim, size, most):
    corpus = nnsim.write("a.txt", format_lines(documents(3000, range(6), 1, **LONG)))
    nnsim("train", corpus, "--max-size", size)
    assert most - 10_000 < os.path.getsize(nnsim.directory / "a.nnsim") <= most
    assert measure_accuracy(nnsim, "a.nnsim", documents(1000, range(6), 2, **LONG)) > 0.7


def test_max_size_refuses_nonsense(nnsim):
    corpus = nnsim.write("a.txt", format_lines(ROWS))
    for size in ("big", "-1MB", "2XB", "0", "nan", ""):
        nnsim.assert_fails(
            "train", corpus, f"--max-size={size}", expected_stderr=["max-size"], status=2
        )
    nnsim.assert_fails(
        "train", corpus, "--max-size", "2kB", expected_stderr=["no room", "Raise --max-size"]
    )
