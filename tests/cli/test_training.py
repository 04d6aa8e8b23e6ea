import json
import os
import random
import resource

import pytest
from conftest import ROOT, ROWS, SAMPLES, format_lines

PREVIOUS_MODEL = (ROOT / "tests/released/version-2.nnsim").read_bytes()


def run_verify(nnsim, model, corpus):
    return json.loads(nnsim("verify", model, corpus, "--json"))


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_any_thread_count_gives_the_same_file(nnsim, clean_model, threads):
    assert nnsim.train_model("-", "--threads", threads, stdin=format_lines(ROWS)) == clean_model


def test_a_large_corpus_gives_the_same_file_whatever_its_blocks(nnsim):
    """Its documents turn long around the end of the sample that decides on grams."""
    generator = random.Random(1)
    words = [f"{generator.getrandbits(40):x}" for _ in range(5000)]
    rows = [
        (i % 3, " ".join(generator.choices(words, k=30 if i < 10000 else 90))) for i in range(13000)
    ]
    corpus = nnsim.write("a.txt", format_lines(rows))
    one, three = (nnsim.train_model(corpus, "--threads", n, "--epochs", 1) for n in (1, 3))
    assert one == three


def test_a_file_sorted_by_label_learns_as_well(nnsim, model):
    nnsim("train", nnsim.write("a.txt", format_lines(sorted(ROWS))))
    shuffled = run_verify(nnsim, model, SAMPLES / "mail-test.txt")["accuracy"]
    assert (
        run_verify(nnsim, "a.nnsim", SAMPLES / "mail-test.txt")["accuracy"] >= shuffled - 0.04 > 0.8
    )


@pytest.mark.parametrize("first", [0x4E00, 0x3042, 0x0E01])
def test_scripts_without_spaces_are_learned(nnsim, first):
    generator = random.Random(first)

    def rows(count):
        for i in range(count):
            letters = [*generator.choices(range(6, 16), k=9), i % 3]
            yield i % 3, "".join(chr(first + 2 * n) for n in generator.sample(letters, 10))

    nnsim("train", nnsim.write("a.txt", format_lines(rows(150))))
    assert (
        run_verify(nnsim, "a.nnsim", nnsim.write("b.txt", format_lines(rows(60))))["accuracy"]
        > 0.95
    )


def test_several_labels_a_line_give_independent_probabilities(nnsim):
    lines = "__label__a __label__b one two\n__label__a one\n__label__b two\n__label__c three\n" * 20
    nnsim("train", nnsim.write("a.txt", lines))
    result = json.loads(
        nnsim(
            "simulate",
            "a.nnsim",
            "-",
            "-k",
            3,
            "--threshold",
            0.6,
            "--format",
            "jsonl",
            stdin="one two",
        )
    )
    assert sorted(result["labels"]) == ["a", "b"]


def test_a_class_of_one_trains_and_is_reported(nnsim):
    corpus = nnsim.write("a.txt", format_lines([*ROWS, ("rare", "aardvark zebra")]))
    nnsim("train", corpus)
    assert "'rare' (1)" in nnsim.stderr
    assert run_verify(nnsim, "a.nnsim", corpus)["per_label"]["rare"]["support"] == 1
    assert "rare" in nnsim("verify", "a.nnsim", corpus)


def test_unseen_labels_are_misses_and_listed(nnsim, model):
    result = run_verify(
        nnsim, model, nnsim.write("a.txt", format_lines([ROWS[0], ("new", ROWS[0][1])]))
    )
    assert (result["documents"], result["accuracy"]) == (2, 0.5)
    assert result["precision_at"] == pytest.approx({"1": 1 / 2, "3": 1 / 6, "5": 1 / 10})
    assert result["macro_f1"] == pytest.approx((2 / 3 + 0) / 2)
    assert not result["per_label"]["new"]["known"] and "'new'" in nnsim.stderr


def test_a_loss_at_chance_is_told(nnsim):
    nnsim("train", nnsim.write("a.txt", format_lines((i % 2, "same") for i in range(200))))
    assert "chance" in nnsim.stderr and "--epochs" in nnsim.stderr
    nnsim("train", nnsim.write("a.txt", format_lines(ROWS)))
    assert "chance" not in nnsim.stderr


@pytest.mark.parametrize(
    "content, flags, expected_stderr",
    [
        ("", [], ["a.txt", "empty"]),
        ("\n \n", [], ["a.txt", "no documents"]),
        (
            "spam\tbuy now\nham\thello\n",
            [],
            ["no line has a label", "--label-column 1", "--label-prefix"],
        ),
        ("__label__x a\n__label__x b\n", [], ["a.txt", "'x'", "two labels"]),
        ("__label__x\n__label__y\n", [], ["a.txt", "any text"]),
        ("__label__x a\n__label__ y b\n", [], ["a.txt:2", "no name"]),
        (format_lines(ROWS), ["--rate", 1000], ["diverged", "--rate"]),
    ],
    ids=range(7),
)
def test_bad_input_leaves_the_previous_model(nnsim, content, flags, expected_stderr):
    nnsim.write("a.nnsim", PREVIOUS_MODEL)
    nnsim.assert_fails(
        "train", nnsim.write("a.txt", content), *flags, expected_stderr=expected_stderr
    )
    assert nnsim.read("a.nnsim") == PREVIOUS_MODEL
    assert sorted(os.listdir(nnsim.directory)) == ["a.nnsim", "a.txt"]


def test_a_full_disk_leaves_the_previous_model(nnsim):
    nnsim.write("a.nnsim", PREVIOUS_MODEL)
    corpus = nnsim.write("a.txt", format_lines(ROWS))
    nnsim.assert_fails(
        "train",
        corpus,
        limits=[(resource.RLIMIT_FSIZE, 50000)],
        expected_stderr=["a.nnsim", "cannot write"],
    )
    nnsim.assert_fails("train", corpus, "-o", "/dev/full", expected_stderr=["No space left"])
    assert nnsim.read("a.nnsim") == PREVIOUS_MODEL
    assert sorted(os.listdir(nnsim.directory)) == ["a.nnsim", "a.txt"]


def test_paths_are_checked_before_training(nnsim):
    nnsim.assert_fails("train", "absent.txt", expected_stderr=["absent.txt", "No such file"])
    corpus = nnsim.write("a.txt", "not even a corpus")
    nnsim.assert_fails(
        "train", corpus, "-o", "absent/m", expected_stderr=["absent/m", "cannot create"]
    )
    nnsim.assert_fails("train", corpus, "-o", "./a.txt", expected_stderr=["also an input"])


def test_a_new_model_keeps_the_old_ones_link_and_permissions(nnsim, clean_model):
    nnsim.write("real", PREVIOUS_MODEL)
    (nnsim.directory / "real").chmod(0o600)
    (nnsim.directory / "a.nnsim").symlink_to("real")
    nnsim("train", nnsim.write("a.txt", format_lines(ROWS)))
    assert nnsim.read_model("real") == clean_model
    assert (nnsim.directory / "real").stat().st_mode & 0o777 == 0o600


def test_too_many_labels_are_refused(nnsim):
    lines = "".join(f"__label__{i}\n" for i in range(2**20 + 1))
    nnsim.assert_fails(
        "train",
        nnsim.write("a.txt", lines),
        "--threads",
        2,
        limits=[(resource.RLIMIT_AS, 10**9)],
        expected_stderr=["limit of 1048576"],
    )
