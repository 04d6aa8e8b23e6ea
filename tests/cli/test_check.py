import json
from collections import Counter

from conftest import ROWS, format_lines


def get_problems(report):
    return {
        p["kind"]: (p["count"], [f"{at['path']}:{at['line']}" for at in p["places"]])
        for p in report["problems"]
    }


def test_a_clean_corpus(nnsim):
    corpus = nnsim.write("a.txt", format_lines(ROWS))
    report = json.loads(nnsim("check", corpus, "--json"))
    assert (report["documents"], report["labels"]) == (
        len(ROWS),
        Counter(label for label, _ in ROWS),
    )
    assert report["problems"] == [] and "No problems" in nnsim("check", corpus)


def test_each_problem_has_its_lines(nnsim):
    rows = ['"Hello,\nworld";card lost', "hello , WORLD;Card_Lost", ";card lost", "other;"]
    rows += [
        f"text {i};{label}" for i in range(5) for label in ("card lost", "-1", "1", "C", "C++")
    ]
    train = nnsim.write("train.csv", "Message;Class\n" + "\n".join(rows))
    test = nnsim.write("test.txt", "__label__1 new\n__label__C Hello, world\n")
    report = json.loads(nnsim("check", train, test, "--json"))
    assert report["inputs"][0] == dict(
        path=train, format="csv", separator=";", text_columns=["Message"], label_column="Class"
    )
    found = get_problems(report)
    assert found.pop("conflicting_duplicates")[1][:2] == ["train.csv:2", "train.csv:4"]
    assert found.pop("near_duplicates")[1][:2] == ["train.csv:2", "train.csv:4"]
    assert found == {
        "unlabelled": (1, ["train.csv:6"]),
        "empty_documents": (1, ["train.csv:5"]),
        "overlap": (1, ["train.csv:2", "test.txt:2"]),
        "similar_labels": (1, ["train.csv:4"]),
        "small_classes": (1, ["train.csv:4"]),
    }
    assert "text in 'Message', label in 'Class'" in nnsim("check", train)
    nnsim("train", train)
    assert "'Card_Lost' and 'card lost'" in nnsim.stderr


def test_bad_records_are_all_counted_and_fail_the_check(nnsim):
    corpus = nnsim.write("a.csv", "text,label\na,x\nb\nc,y\nd,e,f\n")
    result = nnsim.assert_fails("check", corpus, "--json", expected_stderr=["a.csv:3"])
    assert get_problems(json.loads(result.stdout))["bad_records"] == (2, ["a.csv:3", "a.csv:5"])


def test_a_label_cannot_command_the_terminal(nnsim):
    corpus = nnsim.write("a.csv", "text,label\na,x\x1b[2J\x9b\n")
    out = nnsim("check", corpus)
    assert "x?[2J?" in out and "\x1b" not in out
