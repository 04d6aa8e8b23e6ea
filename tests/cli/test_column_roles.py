"""Which columns and labels are learned, and what a model remembers of them."""

import json
import random

import pytest
from conftest import ROOT
from number_samples import get_top_labels, run_check
from topics import text

TEXT_FLAGS = ("--text-column", "Subject", "--text-column", "Notes")


def write_records(nnsim, name, header, rows, separator=","):
    """Writes a table, or JSON Lines without the fields that are None."""
    if name.endswith(".jsonl"):
        records = (
            {k: v for k, v in zip(header, row, strict=True) if v is not None} for row in rows
        )
        return nnsim.write(name, "".join(json.dumps(record) + "\n" for record in records))
    cells = (["" if value is None else str(value) for value in row] for row in [header, *rows])
    return nnsim.write(name, "".join(separator.join(row) + "\n" for row in cells))


def make_tickets(count, seed=1):
    """Returns (first text, second text, label) rows, in which only the first shows the label."""
    generator = random.Random(seed)
    return [
        (text(generator, [i % 2], 8, 1), text(generator, [5], 8), "ab"[i % 2]) for i in range(count)
    ]


def train_and_describe(nnsim, *arguments):
    nnsim("train", *arguments, "-o", "model.nnsim")
    nnsim.training_stderr = nnsim.stderr
    return json.loads(nnsim("info", "model.nnsim", "--json"))


def measure_accuracy(nnsim, *arguments):
    return json.loads(nnsim("verify", "model.nnsim", *arguments, "--json"))["accuracy"]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_a_model_remembers_its_columns(nnsim, name):
    corpus = write_records(nnsim, "train.csv", ("Subject", "Notes", "Team"), make_tickets(200))
    info = train_and_describe(nnsim, corpus, *TEXT_FLAGS, "--label-column", "Team")
    assert (info["text_columns"], info["label_column"]) == (["Subject", "Notes"], "Team")
    assert info["format_version"] == 4
    assert "text in 'Subject' and 'Notes', label in 'Team'" in nnsim("info", "model.nnsim")
    rows = [("x", notes, team, subject, "y") for subject, notes, team in make_tickets(50, 2)]
    write_records(nnsim, name, ("text", "notes", "Team", "subject", "label"), rows)
    for command in ("simulate", "explain"):
        expected = nnsim(command, "model.nnsim", name, *TEXT_FLAGS)
        assert nnsim(command, "model.nnsim", name) == expected
        assert nnsim(command, "model.nnsim", "-", stdin=nnsim.read(name)) == expected
    assert measure_accuracy(nnsim, name) > 0.95
    nnsim("train", name, "--from", "model.nnsim", "-o", "next.nnsim")
    assert json.loads(nnsim("info", "next.nnsim", "--json"))["labels"] == ["a", "b"]

    write_records(nnsim, name, ("Subject", "body", "label"), make_tickets(20, 3))
    nnsim.assert_fails(
        "simulate", "model.nnsim", name, expected_stderr=["'Notes'", "--text-column"]
    )
    nnsim.assert_fails(
        "simulate", "model.nnsim", "-", stdin=nnsim.read(name), expected_stderr=["'Notes'"]
    )
    nnsim.assert_fails(
        "verify", "model.nnsim", name, "--text-column", "Subject", expected_stderr=["'Team'"]
    )
    assert measure_accuracy(nnsim, name, "--text-column", "Subject", "--label-column", "label") == 1


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
@pytest.mark.parametrize(
    "names", [("subject", "body"), ("Title", "text"), ("title", "description")]
)
def test_a_title_is_read_with_the_body(nnsim, name, names):
    rows = [(None, "no title", "a", 1), *((*row, 7) for row in make_tickets(200))]
    write_records(nnsim, name, (*names, "label", "batch"), rows)
    assert train_and_describe(nnsim, name)["text_columns"] == list(names)
    expected = f"text in '{names[0]}' and '{names[1]}', label in 'label', ignoring 'batch'"
    assert expected in nnsim.training_stderr
    assert measure_accuracy(nnsim, name) > 0.95


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_a_subject_column_of_categories_is_not_text(nnsim, name):
    rows = [(f"{label} news", body, label) for body, _, label in make_tickets(60)]
    write_records(nnsim, name, ("subject", "text", "label"), rows)
    assert train_and_describe(nnsim, name)["text_columns"] == ["text"]
    assert "ignoring 'subject'" in nnsim.training_stderr


def test_only_a_new_model_of_lines_reads_a_title_by_default(nnsim, model):
    table = write_records(nnsim, "a.csv", ("subject", "body"), [("free prize", "lunch meeting")])
    both = ("--text-column", "subject", "--text-column", "body")
    assert nnsim("simulate", model, table) == nnsim("simulate", model, table, *both)
    released = ROOT / "tests/released/version-2.nnsim"
    assert nnsim("simulate", released, table) == nnsim("simulate", released, table, *both[2:])
    assert nnsim("simulate", released, table) != nnsim("simulate", released, table, *both)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_named_field_must_be_in_some_record(nnsim, model, threads):
    rows = [(subject, None, label) for subject, _, label in make_tickets(4000)]
    header, flags = ("Subject", "Notes", "label"), (*TEXT_FLAGS, "--threads", threads)
    write_records(nnsim, "a.jsonl", header, rows)
    for command in (("train",), ("check",), ("simulate", model), ("verify", model)):
        nnsim.assert_fails(
            *command, "a.jsonl", *flags, expected_stderr=["no record has the field 'Notes'"]
        )
    rows[3000] = make_tickets(1)[0]
    assert (
        run_check(nnsim, write_records(nnsim, "a.jsonl", header, rows), *flags)["documents"] == 4000
    )


def make_numbers(row_count, column_count):
    generator = random.Random(1)
    return [[f"{generator.random():.3f}" for _ in range(column_count)] for _ in range(row_count)]


@pytest.mark.parametrize(
    "header, expected",
    [
        ("a,b,sex,y", "y"),
        ("a,y,b,sex", "y"),
        ("x,b,sex,y", "y"),
        ("x,y,b,sex", "sex"),
        ("a,b,c,sex", "sex"),
        ("a,sex,b,price", "no label column"),
        ("a,b,category,y", "both 'category' and 'y'"),
    ],
)
def test_the_label_column_of_a_numeric_table(nnsim, header, expected):
    names = header.split(",")
    rows = make_numbers(40, 4)
    for index, row in enumerate(rows):
        row[names.index("sex" if "sex" in names else "category")] = "fm"[index % 2]
    result = nnsim.run("check", write_records(nnsim, "a.csv", names, rows), "--json")
    if expected in names and result.returncode == 0:
        assert json.loads(result.stdout)["inputs"][0]["label_column"] == expected
    else:
        assert (
            f"label in '{expected}'" if expected in names else expected
        ) in result.stderr.decode()


@pytest.mark.parametrize("name", ["numbers.csv", "text.csv", "text.jsonl"])
def test_hundreds_of_integers_are_not_classes(nnsim, name):
    first = ("x", "z") if name == "numbers.csv" else ("text", "z")
    rows = [(*row, 25 + index % 214) for index, row in enumerate(make_numbers(442, 2))]
    write_records(nnsim, name, (*first, "target"), rows)
    nnsim.assert_fails(
        "train", name, expected_stderr=["214 distinct numbers in 442 documents", "--task"]
    )
    info = train_and_describe(nnsim, name, "--task", "classification", "--epochs", 1)
    assert len(info["labels"]) == 214


def test_class_indices_of_a_text_corpus_are_classes(nnsim):
    rows = [(row[0], index % 150) for index, row in enumerate(make_tickets(750))]
    corpus = write_records(nnsim, "a.csv", ("text", "label"), rows)
    assert len(train_and_describe(nnsim, corpus, "--epochs", 1)["labels"]) == 150


def test_a_title_of_categories_does_not_displace_numeric_columns(nnsim):
    titles = ["Mr", "Mrs", "Dr"]
    rows = [(*row, titles[i % 3], "ab"[i % 2]) for i, row in enumerate(make_numbers(60, 5))]
    corpus = write_records(nnsim, "a.csv", (*"abcde", "title", "label"), rows)
    nnsim.assert_fails("train", corpus, expected_stderr=["do not hold numbers: 'title'"])


INDICATORS = [[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [0, 0, 0]]


@pytest.mark.parametrize(
    "name, spell",
    [
        ("a.jsonl", list),
        ("a.jsonl", lambda row: [float(value) for value in row]),
        ("a.jsonl", lambda row: [bool(value) for value in row]),
        ("a.tsv", str),
        ("a.tsv", lambda row: str([bool(value) for value in row])),
        ("a.tsv", lambda row: f"[{' '.join(f'{value}.' for value in row)}]"),
    ],
)
def test_an_indicator_list_has_a_label_for_each_position(nnsim, name, spell):
    rows = [(f"text {index}", spell(row)) for index, row in enumerate(INDICATORS)]
    report = run_check(nnsim, write_records(nnsim, name, ("text", "label"), rows, "\t"))
    assert report["labels"] == {"0": 2, "1": 1, "2": 2} and report["problems"]["unlabelled"] == 1
    write_records(nnsim, name, ("text", "label"), [*rows, ("short", spell([1, 0]))], "\t")
    nnsim.assert_fails("check", name, expected_stderr=["not a list of 3 zeros and ones"])


def test_lists_of_two_are_indicators_only_if_all_are(nnsim):
    def count_labels(*lists):
        rows = [("a text", labels) for labels in lists]
        return run_check(nnsim, write_records(nnsim, "a.jsonl", ("text", "label"), rows))["labels"]

    assert count_labels([1, 0], [1, 0], [0, 1]) == {"0": 2, "1": 1}
    assert count_labels([0, 1], [0, 1], [1]) == {"0": 2, "1": 3}


def test_spellings_of_a_label_are_one_class(nnsim):
    merged = {"1.0": "1", "1.00": "1", "SPAM": "spam", "Spam": "spam", "ÉTÉ": "été"}
    distinct = ["1", "spam", "spam", "été", "été", "007", "7", "A", "a", "1.1", "1.10"]
    rows = [(f"word{index}", label) for index, label in enumerate([*merged, *distinct])]
    corpus = write_records(nnsim, "a.csv", ("text", "label"), rows)
    assert set(train_and_describe(nnsim, corpus)["labels"]) == set(distinct)
    assert all(f"'{old}' as '{new}'" in nnsim.training_stderr for old, new in merged.items())
    assert run_check(nnsim, corpus)["problems"]["merged_labels"] == len(merged)
    scores = json.loads(nnsim("verify", "model.nnsim", corpus, "--json"))["per_label"]
    assert scores["spam"]["support"] == 4 and set(scores) == set(distinct)
    assert "'SPAM'" in nnsim.run("verify", "model.nnsim", corpus, "--exact-labels").stderr.decode()
    update = write_records(nnsim, "b.csv", ("text", "label"), [("x", "SPAM"), ("y", "7.0")])
    nnsim("train", update, "--from", "model.nnsim", "--valid", update, "-o", "next.nnsim")
    assert set(json.loads(nnsim("info", "next.nnsim", "--json"))["labels"]) == set(distinct)
    info = train_and_describe(nnsim, corpus, "--exact-labels")
    assert set(info["labels"]) == {*merged, *distinct}


def test_labels_with_different_symbols_are_not_similar(nnsim):
    labels = ["<=50K", ">50K", "$5", "5%", "C", "C++", "C#", "A", "a"]
    corpus = write_records(nnsim, "a.csv", ("text", "label"), zip(labels, labels, strict=True))
    assert "similar_labels" not in run_check(nnsim, corpus)["problems"]


def write_tree(nnsim, *directories, content="some words"):
    for directory in directories:
        nnsim.write(f"root/{directory}/1.txt", f"{content} {directory}")
    return "root"


@pytest.mark.parametrize(
    "directories",
    [
        ("train/pos", "train/neg", "test/pos", "test/neg"),
        ("seg_train/a", "seg_train/b", "seg_test/a", "seg_pred"),
        ("Training/a", "Training/b", "val"),
        ("train", "test"),
    ],
)
@pytest.mark.parametrize("content", ["some words", "From: a@b.org\nSubject: hello\n\nwords"])
def test_a_training_set_and_a_test_set_are_not_labels(nnsim, model, directories, content):
    root = write_tree(nnsim, *directories, content=content)
    for command in (("train",), ("check",), ("verify", model)):
        nnsim.assert_fails(
            *command, root, expected_stderr=["a training set and a test set", directories[0][:5]]
        )
    assert len(nnsim("simulate", model, root).splitlines()) == len(directories)
    assert run_check(nnsim, root, "--folder", "*")["documents"] == len(directories)


def test_class_directories_can_be_selected(nnsim):
    root = write_tree(nnsim, "train", "test", "car", "unsup/deep")
    assert set(run_check(nnsim, root)["labels"]) == {"train", "test", "car", "unsup"}
    report = run_check(nnsim, root, "--skip-folder", "unsup", "--skip-folder", "bus")
    assert set(report["labels"]) == {"train", "test", "car"}
    assert (report["problems"]["skipped_files"], report["problems"]["unknown_folder"]) == (1, 1)
    assert set(run_check(nnsim, root, "--folder", "t*")["labels"]) == {"train", "test"}
    nnsim.assert_fails(
        "train", root, "--skip-folder", "*", expected_stderr=["every directory is excluded"]
    )


def test_a_point_among_decimal_commas_separates_thousands(nnsim):
    rows = [(price, "0,5", "high" if price > 1000 else "low") for price in range(5, 4000, 40)]
    train_and_describe(nnsim, write_records(nnsim, "a.csv", ("price", "kg", "label"), rows, ";"))

    def simulate(*rows, flags=()):
        table = write_records(nnsim, "b.csv", ("price", "kg"), rows, ";")
        return nnsim("simulate", "model.nnsim", table, *flags)

    expected = simulate(("3500", "0,5"), ("1234,5", "1"), ("1234567", "1"))
    assert get_top_labels(expected) == ["high"] * 3
    assert simulate(("3.500", "0,5"), ("1.234,5", "1"), ("1.234.567", "1")) == expected
    assert simulate(("3.500", "0.5")) == simulate(("3,5", "0,5"))
    assert simulate(("3.500", "1"), flags=("--decimal", "comma")) == simulate(("3500", "1"))
    assert simulate(("3.500", "1"), flags=("--decimal", "point")) == simulate(("3,5", "1"))
    for others in ([], [("0.5", "0,5")]):
        table = write_records(nnsim, "b.csv", ("price", "kg"), [("3.500", "1"), *others], ";")
        nnsim.assert_fails(
            "simulate", "model.nnsim", table, expected_stderr=["b.csv:2", "thousands", "--decimal"]
        )


def test_missing_values_are_counted(nnsim):
    rows = [(*row, "ab"[index % 2]) for index, row in enumerate(make_numbers(20, 2))]
    rows += [("", "NA", "a"), ("?", "1", "b"), ("NaN", "1", "b")]
    corpus = write_records(nnsim, "a.csv", ("p", "q", "label"), rows)
    for command in (("train",), ("simulate", "a.nnsim"), ("verify", "a.nnsim")):
        nnsim(*command, corpus)
        assert "4 missing values in numeric features (a.csv:22, 23, 24)" in nnsim.stderr
