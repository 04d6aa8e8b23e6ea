"""Corpora with thousands of labels, which get a wide output layer."""

import json
import math
import random
import resource
import signal
import struct
import time
from collections import Counter

import pytest
from conftest import SAMPLES, Nnsim
from test_model_file import assemble_file, split_file

TOPICS, ITEMS = 60, 80


def generate_documents(count, seed, topics=range(TOPICS)):
    """A document has its topic's label and an item's, each with a word of its own."""
    generator = random.Random(seed)
    rows = []
    for _ in range(count):
        topic, item = generator.choice(topics), generator.randrange(ITEMS)
        words = [
            f"t{topic}",
            f"i{topic}x{item}",
            *(f"w{generator.randrange(50)}" for _ in range(3)),
        ]
        rows.append(([str(topic), f"{topic}/{item}"], " ".join(words)))
    return rows


def lines(rows):
    return "".join(
        "".join(f"__label__{label} " for label in labels) + text + "\n" for labels, text in rows
    )


LEARNED, NEW = generate_documents(14000, 1), generate_documents(500, 2)
SMALL = ("--layers", "dense:64")


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    nnsim = Nnsim(tmp_path_factory.mktemp("wide"))
    nnsim("train", nnsim.write("tags.txt", lines(LEARNED)), *SMALL)
    return nnsim.directory / "tags.nnsim"


def run_verify(nnsim, model, rows, *flags):
    return json.loads(nnsim("verify", model, "-", "--json", *flags, stdin=lines(rows)))


def run_simulate(nnsim, model, rows, *flags):
    output = nnsim("simulate", model, "-", "--format", "jsonl", *flags, stdin=lines(rows))
    return [json.loads(line) for line in output.splitlines()]


def test_thousands_of_labels_are_sampled_and_learned_with_no_flag(nnsim, wide):
    info = json.loads(nnsim("info", wide, "--json"))
    assert len(info["labels"]) > 4096 and info["wide_output"]["negatives"] == "lsh"
    result = run_verify(nnsim, wide, NEW)
    assert result["accuracy"] > 0.98 and result["recall_at"]["5"] > 0.8
    assert result["calibration_error"] < 0.1
    assert abs(info["validation"]["accuracy"] - result["accuracy"]) < 0.03


def test_ndcg_and_propensity_scores_follow_their_definitions(nnsim, wide):
    generator = random.Random(3)
    rows = [
        (
            sorted(
                {*labels, *(str(generator.randrange(70)) for _ in range(generator.randrange(7)))}
            ),
            text,
        )
        for labels, text in NEW
    ]
    best = [one["labels"] for one in run_simulate(nnsim, wide, rows, "-k", 5, "--top-k", "exact")]
    counts = Counter(label for labels, _ in LEARNED for label in labels)

    def rarity(label):
        return 1 + (math.log(len(LEARNED)) - 1) * (2.5 / (counts[label] + 1.5)) ** 0.55

    result = run_verify(nnsim, wide, rows)
    for k in (1, 3, 5):
        gains = found = ideal = 0
        for (own, _), given in zip(rows, best, strict=True):
            hits = [rank for rank in range(k) if given[rank] in own]
            most = sum(1 / math.log2(rank + 2) for rank in range(min(k, len(own))))
            gains += sum(1 / math.log2(rank + 2) for rank in hits) / most
            found += sum(rarity(given[rank]) for rank in hits)
            ideal += sum(sorted(map(rarity, own))[-k:])
        assert result["ndcg_at"][str(k)] == pytest.approx(gains / len(rows))
        assert result["propensity_scored_precision_at"][str(k)] == pytest.approx(found / ideal)


def test_a_model_without_label_counts_has_no_propensity_scores(nnsim):
    released = SAMPLES.parents[1] / "tests" / "released" / "version-2.nnsim"
    result = json.loads(nnsim("verify", released, SAMPLES / "mail-test.txt", "--json"))
    assert result["propensity_scored_precision_at"] is None
    assert result["ndcg_at"]["1"] == pytest.approx(result["accuracy"])


def test_the_shortlist_keeps_the_best_labels_and_their_probabilities(nnsim, wide):
    exact, short, default = (
        run_simulate(nnsim, wide, NEW, "-k", 5, "--top-k", way)
        for way in ("exact", "shortlist", "auto")
    )

    def pairs(one):
        return set(zip(one["labels"], one["probabilities"], strict=True))

    kept = sum(len(pairs(a) & pairs(b)) for a, b in zip(exact, short, strict=True))
    assert kept >= 0.99 * 5 * len(NEW)
    shortlist = json.loads(nnsim("info", wide, "--json", "--words", 0))["wide_output"]["shortlist"]
    assert default == (short if shortlist["default"] else exact)
    assert short == run_simulate(nnsim, wide, NEW, "-k", 5, "--top-k", "shortlist", "--threads", 1)
    # More than the shortlist could hold.
    (every,) = run_simulate(nnsim, wide, NEW[:1], "-k", 10**6, "--top-k", "shortlist")
    assert len(set(every["labels"])) > 4096 and every["labels"][:5] == exact[0]["labels"]


def test_tables_stay_short_and_words_explain(nnsim, wide):
    corpus = nnsim.write("a.txt", lines(LEARNED[:4000]))
    assert len(nnsim("verify", wide, corpus, "--report", "a.html").splitlines()) < 100
    assert "50 most frequent" in nnsim.stderr and len(nnsim.read("a.html")) < 10**6
    assert len(nnsim("info", wide).splitlines()) < 100
    assert "t7" in nnsim("explain", wide, "-", stdin="w1 t7 w2\n")


def test_single_labels_have_probabilities_that_add_up(nnsim):
    rows = [(labels[1:], text) for labels, text in generate_documents(9000, 1, range(30))]
    nnsim("train", nnsim.write("a.txt", lines(rows)), *SMALL, "--balance", "--profile")
    assert json.loads(nnsim("info", "a.nnsim", "--json"))["wide_output"]["negatives"] == "all"
    passes = {row["pass"] for row in json.loads(nnsim.read("a.nnsim.profile.json"))["rows"]}
    assert passes == {"forward", "shortlist", "step", "update"}
    assert run_verify(nnsim, "a.nnsim", rows[:500])["accuracy"] > 0.8
    for one in run_simulate(nnsim, "a.nnsim", rows[:3], "-k", 10**6):
        assert sum(one["probabilities"]) == pytest.approx(1, abs=2e-3)
    nnsim.assert_fails(
        "simulate", "a.nnsim", "a.txt", "--top-k", "shortlist", expected_stderr=["multi-label"]
    )


def test_from_adds_labels_and_keeps_the_others(nnsim, wide):
    added = generate_documents(600, 3, range(100, 103))
    valid = nnsim.write("valid.txt", lines(NEW + added[:50]))
    nnsim("train", nnsim.write("a.txt", lines(added)), "--from", wide, "--valid", valid)
    assert run_verify(nnsim, "a.nnsim", NEW)["accuracy"] > 0.95
    assert (
        run_verify(nnsim, "a.nnsim", generate_documents(200, 4, range(100, 103)))["accuracy"] > 0.95
    )


def test_a_stopped_run_resumes_to_the_same_file(nnsim, wide):
    command = ("train", nnsim.write("tags.txt", lines(LEARNED)), *SMALL)
    checkpoint = nnsim.directory / "tags.nnsim.checkpoint"
    with nnsim.start(*command, "--checkpoint-every", 0.02) as run:
        while not checkpoint.exists() and run.poll() is None:
            time.sleep(0.002)
        run.kill()
    assert run.returncode == -signal.SIGKILL
    nnsim(*command, "--resume")
    assert "resumed after" in nnsim.stderr and nnsim.read("tags.nnsim") == wide.read_bytes()


def test_max_size_counts_the_groups(nnsim):
    nnsim("train", nnsim.write("a.txt", lines(LEARNED)), "--max-size", "600kB", "--epochs", 1)
    assert 590_000 < len(nnsim.read("a.nnsim")) <= 600_000


def test_memory_does_not_grow_with_the_batch_times_the_labels(nnsim):
    """The scores of this batch alone would take 1.2 GB."""
    rows = "".join(f"{2 * i},{2 * i + 1} {i}:1\n" for i in range(15000))
    corpus = nnsim.write("a.txt", "15000 15000 30000\n" + rows)
    flags = ("--layers", "dense:16", "--epochs", 1, "--batch", 10000, "--negatives", "all")
    limits = [(resource.RLIMIT_DATA, 400 << 20)]
    nnsim("train", corpus, *flags, "--threads", 2, "--device", "cpu", limits=limits)
    assert "30000 labels" in nnsim.stderr


def test_negatives_are_refused_where_no_wide_layer_fits(nnsim, model):
    corpus = SAMPLES / "mail.txt"
    for flags in (("--loss", "softmax"), ("--layers", "dense:8,dense:2000"), ("--from", model)):
        command = ("train", corpus, "-o", "a.nnsim", "--negatives", "lsh", *flags)
        nnsim.assert_fails(*command, expected_stderr=["--negatives"], status=2)


@pytest.mark.parametrize(("tensor", "value"), [("members", -1), ("starts", 1 << 30)])
def test_groups_that_lead_outside_the_labels_are_refused(nnsim, wide, tensor, value):
    header, body = split_file(wide.read_bytes())
    at = header[f"layers.1.group_{tensor}"]["data_offsets"][0] + 4
    corrupt = assemble_file(header, body[:at] + struct.pack("<i", value) + body[at + 4 :])
    nnsim.assert_fails("simulate", nnsim.write("m", corrupt), "-", expected_stderr=["corrupt"])
