"""libsvm and Extreme Classification rows, as scikit-learn writes them."""

import gzip
import io

import numpy as np
import pytest
from number_samples import assert_same_documents, get_top_labels, run_check
from sklearn.datasets import dump_svmlight_file

RANDOM = np.random.default_rng(1)
CLASSES = np.arange(90) % 3
VALUES = RANDOM.normal(size=(90, 30)) * 10.0 ** RANDOM.integers(-6, 1, size=(90, 30))
VALUES[RANDOM.random(VALUES.shape) < 0.8] = 0
VALUES[np.arange(90), CLASSES] = 9 + RANDOM.random(90)


def dump_rows(labels=CLASSES, **options):
    file = io.BytesIO()
    dump_svmlight_file(VALUES, labels, file, **options)
    return file.getvalue().decode()


def compute_reference(label_of=str, order=list, gap=" ", first=0):
    """With the digits that tell one 32-bit float from the next."""
    return "".join(
        gap.join(
            [label_of(label)]
            + order(
                [f"{i + first}:{np.float32(value):.8e}" for i, value in enumerate(row) if value]
            )
        )
        + "\n"
        for row, label in zip(VALUES, CLASSES, strict=True)
    )


SPELLINGS = {
    "plain": dump_rows(),
    "comments and queries": dump_rows(comment="made, today", query_id=np.arange(90)),
    "header": "90 30 3\n" + dump_rows() + "\n",
    "windows": "\ufeff90 30 3\r\n" + dump_rows().replace("\n", "\r\n").rstrip(),
    "plus signs": compute_reference(label_of="+{}".format),
    "unsorted": compute_reference(order=lambda pairs: pairs[::-1]),
    "zeros and remarks": compute_reference(
        order=lambda pairs: [*pairs, "77:0", "# a:b"], gap=" \t"
    ),
    "gzip": gzip.compress(dump_rows().encode()),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_each_spelling_gives_the_same_rows(nnsim, name):
    first, second = nnsim.write("a", compute_reference()), nnsim.write("b", SPELLINGS[name])
    report = assert_same_documents(nnsim, first, second, 90)
    assert [one["format"] for one in report["inputs"]] == ["sparse", "sparse"]


def test_decimals_of_every_length_are_rounded_as_python_does(nnsim):
    random = np.random.default_rng(5)
    numbers = [
        f"{random.random() * 10**whole:.{places}f}" for whole in range(18) for places in range(18)
    ]
    first = "".join(f"1 {i}:{number} 999:1\n" for i, number in enumerate(numbers))
    second = "".join(f"1 {i}:{np.float32(float(one)):.8e} 999:1\n" for i, one in enumerate(numbers))
    assert_same_documents(nnsim, nnsim.write("a", first), nnsim.write("b", second), len(numbers))


def test_several_labels_and_none(nnsim):
    labels = np.random.default_rng(2).random((90, 4)) < 0.4
    report = run_check(
        nnsim, nnsim.write("a.txt", "90 30 4\n" + dump_rows(labels, multilabel=True))
    )
    assert report["labels"] == {str(i): count for i, count in enumerate(labels.sum(0))}
    assert report["problems"]["unlabelled"] == (~labels.any(1)).sum() > 0


@pytest.mark.parametrize(
    ("content", "expected_stderr"),
    [
        ("1 1:1\n2 5:1 3:1 5:2\n", ["a:2:", "index 5 occurs twice"]),
        ("1 1:1\n2 1:1\n2 5:x\n", ["a:3:", "'5:x'"]),
        ("1 1:1\n2 5:1e39\n", ["a:2:", "finite"]),
        ("1 1:1\n2 5:nan\n", ["a:2:", "finite"]),
        ("1 1:1\n2 4294967296:1\n", ["a:2:", "limit"]),
        ("3 9 9\n1 1:1\n2 5:1\n", ["a:1:", "declares 3 rows, and 2"]),
        ("1 9 9\n1 1:1\n2 5:1\n", ["a:1:", "declares 1 rows, and 2"]),
        ("2 5 9\n1 1:1\n2 5:1\n", ["a:3:", "feature 5", "5 features", "start at 1"]),
        ("2 9 2\n1 1:1\n7 5:1\n", ["a:3:", "label 7", "2 labels"]),
        (" 1:1\n 2:1\n", ["no line has a label", "3,23 0:1"]),
    ],
)
def test_errors(nnsim, content, expected_stderr):
    nnsim.assert_fails("train", nnsim.write("a", content), expected_stderr=expected_stderr)


def test_a_model_answers_every_row(nnsim, model):
    nnsim("train", nnsim.write("a.svm", dump_rows(zero_based=False)))
    assert get_top_labels(nnsim("simulate", "a.nnsim", "a.svm")) == [str(one) for one in CLASSES]
    rows = "# remark\n 3:9\n\n2:9 999:1\n0 1:x\n"
    labels = get_top_labels(nnsim("simulate", "a.nnsim", "-", "--skip-bad", stdin=rows))
    assert (len(labels), labels[0], labels[2], labels[3]) == (4, "2", "1", "")
    assert nnsim("simulate", "a.nnsim", "-", "--keep", "2", stdin="3:9\n2:9\n") == "3:9\n"
    expected_stderr = ["holds text", "the model reads sparse rows"]
    nnsim.assert_fails(
        "simulate", "a.nnsim", "-", stdin="Lunch at noon?\n", expected_stderr=expected_stderr
    )
    nnsim.assert_fails(
        "verify", "a.nnsim", nnsim.write("a.csv", "1,2,0\n"), expected_stderr=["holds a table"]
    )
    assert len(nnsim("simulate", model, "a.svm").splitlines()) == 90
