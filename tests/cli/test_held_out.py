"""The accuracy that train reports, and the defaults that decide how well it trains."""

import json
import random
import re

import numpy as np
import pytest
from conftest import format_lines
from number_samples import get_top_labels, run_check
from scipy.stats import binomtest
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer
from topics import documents, word


def make_noisy_rows(count, seed, labels=range(10)):
    """Two of 16 words hint at the label, so a model does well only on rows that it has seen."""
    generator = random.Random(seed)
    rows = []
    for label in generator.choices(labels, k=count):
        numbers = [40 * label + generator.randrange(120) for _ in range(2)]
        numbers += [generator.randrange(5000) for _ in range(14)]
        rows.append((f"c{label}", " ".join(map(word, numbers))))
    return rows


def train_model(nnsim, *arguments):
    """Trains model.nnsim, and returns its validation."""
    nnsim("train", *arguments, "-o", "model.nnsim")
    nnsim.training_stderr = nnsim.stderr
    return json.loads(nnsim("info", "model.nnsim", "--json"))["validation"]


def measure_accuracy(nnsim, corpus, model="model.nnsim"):
    return json.loads(nnsim("verify", model, corpus, "--json"))["accuracy"]


def write_table(nnsim, name, values, labels):
    header = ",".join(f"x{column}" for column in range(values.shape[1]))
    rows = (",".join(f"{value:.4g}" for value in row) for row in values)
    lines = (f"{row},c{label}\n" for row, label in zip(rows, labels, strict=True))
    return nnsim.write(name, f"{header},label\n{''.join(lines)}")


def replace_word(text, generator):
    words = text.split()
    words[7] = word(generator.randrange(5000))
    return " ".join(words)


VARIATIONS = {
    "reference": lambda text, generator: f"{text} ref {generator.randrange(10**6)}",
    "identifiers": lambda text, generator: text.replace(
        " ", f" INV-{generator.randrange(10**6)}x ", 4
    ),
    "greeting": lambda text, generator: f"{generator.choice(['Hi', 'Dear', 'Re:'])} {text.upper()}",
    "word": replace_word,
}


@pytest.mark.parametrize("variation", VARIATIONS)
def test_near_duplicates_do_not_inflate_the_estimate(nnsim, variation):
    generator = random.Random(1)
    rows = [
        (label, VARIATIONS[variation](text, generator))
        for label, text in make_noisy_rows(800, 1) * 3
    ]
    corpus = nnsim.write("train.txt", format_lines(rows))
    validation = train_model(nnsim, corpus, "--threads", 1)
    accuracy = measure_accuracy(
        nnsim, nnsim.write("test.txt", format_lines(make_noisy_rows(2000, 2)))
    )
    assert accuracy < 0.6
    assert abs(validation["accuracy"] - accuracy) <= validation["margin"] + 0.03
    assert 1550 <= run_check(nnsim, corpus)["problems"]["near_duplicates"] <= 1600
    nnsim("train", corpus, "--threads", 3, "-o", "threads.nnsim")
    assert nnsim.read("threads.nnsim") == nnsim.read("model.nnsim")


def test_distinct_documents_are_not_near_duplicates(nnsim):
    generator = random.Random(1)
    numeric = [
        ("n", " ".join(str(generator.randrange(9999)) for _ in range(12))) for _ in range(500)
    ]
    corpus = nnsim.write("a.txt", format_lines(make_noisy_rows(3000, 1) + numeric))
    assert "near_duplicates" not in run_check(nnsim, corpus)["problems"]


def test_table_rows_that_differ_in_a_reference_number_are_near_duplicates(nnsim):
    generator = np.random.default_rng(1)
    values = np.column_stack([np.tile(generator.random((150, 30)), (3, 1)), np.arange(450)])
    corpus = write_table(nnsim, "a.csv", values, np.tile(generator.integers(2, size=150), 3))
    assert run_check(nnsim, corpus)["problems"]["near_duplicates"] == 300
    assert train_model(nnsim, corpus)["documents"] <= 30


def test_sparse_rows_with_one_other_index_are_near_duplicates(nnsim):
    generator = random.Random(1)
    rows = [(generator.randrange(2), generator.sample(range(9000), 30)) for _ in range(200)] * 3
    lines = (
        f"{label} {' '.join(f'{i}:1' for i in [*indices, 9000 + number])}\n"
        for number, (label, indices) in enumerate(rows)
    )
    assert train_model(nnsim, nnsim.write("a.svm", "".join(lines)))["documents"] <= 40


def make_customer_records(customer_count, rows_each):
    """Each customer has a vocabulary of its own and an arbitrary label."""
    generator = random.Random(1)
    return [
        {
            "text": " ".join(word(40 * customer + generator.randrange(40)) for _ in range(8)),
            "customer": customer,
            "label": "abcd"[customer % 4],
        }
        for customer in range(customer_count)
        for _ in range(rows_each)
    ]


def test_a_group_stays_on_one_side(nnsim):
    records = make_customer_records(100, 10)
    lines = nnsim.write("a.jsonl", "".join(json.dumps(record) + "\n" for record in records))
    rows = "".join(",".join(map(str, record.values())) + "\n" for record in records)
    table = nnsim.write("a.csv", "text,customer,label\n" + rows)
    assert train_model(nnsim, table)["accuracy"] > 0.95
    validation = train_model(nnsim, table, "--group-column", "customer")
    assert validation["documents"] == 200 and validation["accuracy"] < 0.6
    assert "groups in 'customer'" in nnsim.training_stderr
    # A customer's rows are right or wrong together, so they count as far fewer than 200.
    assert validation["margin"] > 0.1
    assert train_model(nnsim, lines, "--group-column", "Customer") == validation
    for corpus in (table, lines):
        nnsim.assert_fails(
            "train", corpus, "--group-column", "client", expected_stderr=["'client'"]
        )
    nnsim.write("tree/a/1.txt", "one"), nnsim.write("tree/b/1.txt", "two")
    nnsim.assert_fails(
        "train", "tree", "--group-column", "client", expected_stderr=["has no columns"]
    )


@pytest.mark.parametrize("share", [0.5, 0.9])
def test_random_labels_get_a_warning_beside_the_baseline(nnsim, share):
    rows = documents(1000, [0], 1)
    labels = ["a" if index < 1000 * share else "b" for index in range(1000)]
    corpus = format_lines(zip(labels, (text for _, text in rows), strict=True))
    validation = train_model(nnsim, nnsim.write("a.txt", corpus))
    assert validation["baseline"] == pytest.approx(share, abs=0.01)
    assert f"most frequent label: {100 * validation['baseline']:.1f}%" in nnsim.training_stderr
    assert "not clearly better than chance" in nnsim.training_stderr


def test_the_interval_is_wilsons_and_ends_at_100_percent(nnsim):
    corpus = nnsim.write("a.txt", format_lines(documents(100, range(2), 1, topical=1)))
    validation = train_model(nnsim, corpus)
    assert validation["accuracy"] == 1 and "chance" not in nnsim.training_stderr
    expected = binomtest(20, 20).proportion_ci(method="wilson")
    assert validation["interval"] == pytest.approx(list(expected), abs=1e-4)
    for text in (nnsim.training_stderr, nnsim("info", "model.nnsim")):
        assert "83.9% to 100.0%" in text
        assert max(map(float, re.findall(r"([\d.]+)%", text))) == 100


def write_clusters(nnsim, name, labels, seed):
    values = np.random.default_rng(seed).normal(size=(len(labels), 8)) + 2.5 * np.eye(8)[labels]
    return write_table(nnsim, name, values, labels)


def test_continuing_a_table_model_keeps_its_labels_or_is_refused(nnsim):
    train_model(nnsim, write_clusters(nnsim, "old.csv", [0, 1, 2, 3] * 200, 1))
    test = write_clusters(nnsim, "test.csv", [0, 1, 2, 3] * 500, 2)
    command = ("train", "new.csv", "--from", "model.nnsim", "-o", "new.nnsim")
    for labels in ([0] * 500, [4] * 500, [0, 1, 2] * 200, [0, 1, 2, 3] * 5 + [4] * 500):
        write_clusters(nnsim, "new.csv", labels, 3)
        nnsim.assert_fails(*command, expected_stderr=["would forget", "of its training rows"])
    write_clusters(nnsim, "new.csv", [0, 0, 1, 2, 3] * 60, 3)
    nnsim(*command)
    assert measure_accuracy(nnsim, test, "new.nnsim") >= measure_accuracy(nnsim, test) - 0.02


def test_a_wide_table_gets_a_lower_learning_rate(nnsim):
    generator = np.random.default_rng(1)
    labels = np.arange(24) % 2
    values = generator.normal(size=(24, 1)) + 0.5 * generator.normal(size=(24, 8000))
    values[:, ::20] += labels[:, None]
    corpus = write_table(nnsim, "a.csv", values, labels)
    train_model(nnsim, corpus, "--epochs", 40)
    assert json.loads(nnsim("info", "model.nnsim", "--json"))["training"]["rate"] == 0.002 / 8
    assert measure_accuracy(nnsim, corpus) == 1


def test_the_held_out_loss_decides_how_long_a_table_trains(nnsim):
    values = np.random.default_rng(1).uniform(-1, 1, (2000, 10))
    tasks = {
        "noisy": values[:, 0] + np.random.default_rng(2).normal(size=2000) > 0,
        "intricate": np.sin(7 * values[:, 0]) * np.sin(7 * values[:, 1]) > 0,
    }
    epochs, accuracies = {}, {}
    for name, labels in tasks.items():
        columns = values if name == "noisy" else values[:, :2]
        train_model(nnsim, write_table(nnsim, "a.csv", columns[:1000], labels[:1000]))
        epochs[name] = json.loads(nnsim("info", "model.nnsim", "--json"))["training"]["epochs"]
        test = write_table(nnsim, "b.csv", columns[1000:], labels[1000:])
        accuracies[name] = measure_accuracy(nnsim, test)
    assert epochs["noisy"] <= 30 and epochs["intricate"] >= 150
    assert accuracies["intricate"] >= 0.88
    train_model(
        nnsim, write_table(nnsim, "a.csv", values[:1000], tasks["noisy"][:1000]), "--epochs", 150
    )
    test = write_table(nnsim, "b.csv", values[1000:], tasks["noisy"][1000:])
    assert accuracies["noisy"] >= measure_accuracy(nnsim, test) + 0.02


@pytest.mark.parametrize("rare_count", [1, 3, 8])
def test_balance_does_not_flood_with_a_rare_label(nnsim, rare_count):
    rows = make_noisy_rows(2400, 1, range(8)) + make_noisy_rows(rare_count, 2, [20])
    train_model(nnsim, nnsim.write("a.txt", format_lines(rows)), "--balance")
    test = nnsim.write("b.txt", format_lines(make_noisy_rows(1000, 3, range(8))))
    assert get_top_labels(nnsim("simulate", "model.nnsim", test)).count("c20") <= 10


def test_tfidf_values_train_as_well_as_counts(nnsim):
    """The rare words are noise, so applying the IDF twice loses accuracy."""
    labels, texts = zip(*documents(5000, range(20), 1, length=25, topical=0.12), strict=True)
    label_ids = [int(label[1:]) for label in labels]
    accuracies = []
    for vectoriser in (TfidfVectorizer(use_idf=False, norm=None), TfidfVectorizer()):
        rows = vectoriser.fit(texts[:2000]).transform(texts)
        dump_svmlight_file(rows[:2000], label_ids[:2000], str(nnsim.directory / "a.svm"))
        dump_svmlight_file(rows[2000:], label_ids[2000:], str(nnsim.directory / "b.svm"))
        train_model(nnsim, "a.svm")
        accuracies.append(measure_accuracy(nnsim, "b.svm"))
    assert accuracies[1] >= accuracies[0] - 0.01
