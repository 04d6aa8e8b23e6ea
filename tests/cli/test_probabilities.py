"""The accuracy that train promises, and probabilities that mean what they say."""

import json
import random
import re

import pytest
from conftest import ROOT, ROWS, Nnsim, format_lines
from topics import documents, text, word

UNSEEN = documents(8000, range(6), 2)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    nnsim = Nnsim(tmp_path_factory.mktemp("topics"))
    nnsim.write("unseen.txt", format_lines(UNSEEN))
    nnsim("train", nnsim.write("a.txt", format_lines(documents(12000, range(6), 1))))
    nnsim.last_line = nnsim.stderr.splitlines()[-1]
    return nnsim


def test_train_ends_with_the_accuracy_to_expect(trained):
    expected, lower, upper = map(float, re.findall(r"(\d+\.\d)%", trained.last_line)[:3])
    scores = json.loads(trained("verify", "a.nnsim", "unseen.txt", "--json"))
    assert 0.5 < scores["accuracy"] < 0.9
    assert lower < 100 * scores["accuracy"] < upper < lower + 6
    assert scores["calibration_error"] < 0.03
    saved = json.loads(trained("info", "a.nnsim", "--json"))["validation"]
    assert 100 * saved["accuracy"] == pytest.approx(expected, abs=0.05)


def test_copies_of_a_document_do_not_raise_the_expectation(nnsim):
    generator = random.Random(1)
    noise = [(generator.randrange(2), text) for _, text in documents(600, [0], 1)]
    nnsim("train", nnsim.write("a.txt", format_lines(noise * 5)))
    measured = json.loads(nnsim("info", "a.nnsim", "--json"))["validation"]
    assert abs(measured["accuracy"] - 0.5) < measured["margin"]


def test_documents_with_one_long_opening_are_not_copies(nnsim):
    rows = [(label, "Dear help desk, " * 80 + text) for label, text in documents(6000, range(3), 1)]
    nnsim("train", nnsim.write("a.txt", format_lines(rows)), "--epochs", 1)
    assert json.loads(nnsim("info", "a.nnsim", "--json"))["validation"]["documents"] == 600


def test_held_out_documents_are_learned_in_the_end(nnsim):
    rows = [(i % 4, f"{word(7919 * i + 10**6)} {word(104729 * i + 10**8)}") for i in range(400)]
    nnsim("train", nnsim.write("a.txt", format_lines(rows)))
    assert json.loads(nnsim("info", "a.nnsim", "--json"))["validation"]["accuracy"] < 0.5
    assert json.loads(nnsim("verify", "a.nnsim", "a.txt", "--json"))["accuracy"] > 0.99


def test_a_handful_of_documents_gets_no_promise(nnsim):
    nnsim("train", nnsim.write("a.txt", format_lines(ROWS[::10])))
    assert "too few" in nnsim.stderr
    assert json.loads(nnsim("info", "a.nnsim", "--json"))["validation"] is None
    for model in ("a.nnsim", ROOT / "tests" / "released" / "version-1.nnsim"):
        nnsim.assert_fails(
            "simulate", model, "a.txt", "--precision", 0.9, expected_stderr=["--threshold"]
        )


@pytest.mark.parametrize("precision", [0.85, 0.95])
def test_precision_holds_on_new_documents(trained, precision):
    output = trained("simulate", "a.nnsim", "unseen.txt", "--precision", precision)
    threshold, share = re.search(r"--threshold ([\d.]+).* (\d+)%", trained.stderr).groups()
    pairs = zip(output.splitlines(), UNSEEN, strict=True)
    right = [line.split("\t")[0] == label for line, (label, _) in pairs if line]
    # Three standard errors of the validation's 1,200 documents.
    assert sum(right) / len(right) == pytest.approx(precision, abs=0.035)
    assert len(right) / len(UNSEEN) == pytest.approx(int(share) / 100, abs=0.045)
    assert output == trained("simulate", "a.nnsim", "unseen.txt", "--threshold", threshold)


def test_a_precision_out_of_reach_is_refused(nnsim, trained):
    generator = random.Random(1)
    noise = [(generator.randrange(9), text) for _, text in documents(600, [0], 1)]
    nnsim("train", nnsim.write("a.txt", format_lines(noise)))
    nnsim.assert_fails(
        "simulate", "a.nnsim", "a.txt", "--precision", 0.99, expected_stderr=["Ask for 0."]
    )
    for other in (("--threshold", 0.5), ("-k", 2)):
        flags = ("--precision", 0.9, *other)
        nnsim.assert_fails(
            "simulate", "a.nnsim", "a.txt", *flags, expected_stderr=["--precision"], status=2
        )


def test_a_threshold_gives_every_label_that_reaches_it(nnsim):
    generator = random.Random(1)
    sets = [generator.sample(range(20), generator.choice([1, 2, 12])) for _ in range(1500)]
    lines = [" ".join(f"__label__{t} {word(1000 + t)}" for t in some) for some in sets]
    nnsim(
        "train",
        nnsim.write("a.txt", "\n".join(f"{line} {text(generator, [0], 3)}" for line in lines)),
    )
    new = nnsim.write("b.txt", "\n".join(lines[:50]))

    def labels(*flags):
        results = nnsim("simulate", "a.nnsim", new, "--format", "jsonl", *flags).splitlines()
        return [sorted(map(int, json.loads(result)["labels"])) for result in results]

    assert labels("--threshold", 0.5) == labels("--threshold", 0.5, "-k", 20)
    pairs = zip(labels("--threshold", 0.5), sets, strict=False)
    assert sum(found == sorted(some) for found, some in pairs) >= 45
    assert {len(found) for found in labels("--threshold", 0.5, "-k", 1) + labels()} == {1}


def test_balance_finds_more_of_a_rare_class(nnsim):
    weights = [40, 40, 1]
    nnsim.write("a.txt", format_lines(documents(6000, range(3), 1, weights)))
    nnsim.write("b.txt", format_lines(documents(1500, range(3), 2)))

    def recall(*flags):
        nnsim("train", "a.txt", *flags)
        return json.loads(nnsim("verify", "a.nnsim", "b.txt", "--json"))["per_label"]["t2"][
            "recall"
        ]

    assert recall("--balance") > recall() + 0.1


def test_info_shows_words_of_each_labels_own(trained):
    strongest = json.loads(trained("info", "a.nnsim", "--json", "--words", 5))["strongest_words"]
    own = [{word(20 * n + topic) for n in range(4000)} for topic in range(6)]
    # Chance would give 1.5 of the 30. Other words share character grams with a topic's own.
    assert sum(len(own[topic] & set(strongest[f"t{topic}"])) for topic in range(6)) >= 24
    assert " ".join(strongest["t3"]) in trained("info", "a.nnsim")
