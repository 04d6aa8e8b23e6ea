"""Tables of numbers, as Python's csv module writes them."""

import csv
import gzip
import io
import subprocess

import numpy as np
import pytest
from conftest import Nnsim, strip_provenance
from number_samples import assert_same_documents, get_top_labels, run_check

RANDOM = np.random.default_rng(3)
NAMES = ["length", "width", "mass (g)", "age"]
LABELS = ["oak", "silver birch", "elm"] * 30
VALUES = RANDOM.normal(size=(90, 4))
VALUES[np.arange(90), np.arange(90) % 3] += 12
VALUES[:, 3] = RANDOM.integers(0, 10**10, 90)
ROWS = [[*row, label] for row, label in zip(VALUES.tolist(), LABELS, strict=True)]
HEADER = [*NAMES, "species"]


def table(rows=ROWS, header=HEADER, cell=lambda value: value, **dialect):
    file = io.StringIO()
    csv.writer(file, **dialect).writerows(
        ([header] if header else []) + [[cell(value) for value in row] for row in rows]
    )
    return file.getvalue()


def format_exact(value):
    return value if isinstance(value, str) else f"{np.float32(value):+.8E}"


@pytest.fixture(scope="module")
def trees(tmp_path_factory):
    nnsim = Nnsim(tmp_path_factory.mktemp("trees"))
    nnsim("train", nnsim.write("trees.csv", table()))
    return nnsim.directory / "trees.nnsim"


SAVED = {
    "exponents": table(cell=format_exact),
    "quoted": table(quoting=csv.QUOTE_ALL),
    "padded": table(cell=" {} ".format),
    "tabs": table(delimiter="\t"),
    "decimal commas": table(cell=lambda value: str(value).replace(".", ","), delimiter=";"),
    "excel": "\ufeffsep=|\r\n" + table(delimiter="|") + "||||\r\n",
    "titles": "Trees,,,,\nMeasured in May, 2020\n\n" + table(),
    "joined": table(ROWS[:5]) + table(ROWS[5:]),
    "classic mac": table(lineterminator="\r"),
    "gzip": gzip.compress(table().encode()),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_as_people_save_it_gives_the_same_model(nnsim, trees, name):
    assert nnsim.train_model(nnsim.write("a.csv", SAVED[name])) == strip_provenance(
        trees.read_bytes()
    )


ARRANGED = {
    "reversed": table([row[::-1] for row in ROWS], [name.upper() for name in HEADER[::-1]]),
    "extras": table([[7, "a, b", *row] for row in ROWS], ["", "note", *NAMES, "class"]),
    "no header": table(header=None),
}


@pytest.mark.parametrize("name", ARRANGED)
def test_a_later_table_is_matched_by_name_or_position(nnsim, trees, name):
    assert_same_documents(
        nnsim, nnsim.write("a.csv", table()), nnsim.write("b", ARRANGED[name]), 90
    )
    assert get_top_labels(nnsim("simulate", trees, "b")) == LABELS


def test_missing_cells_and_truth_values(nnsim):
    def rows(cells):
        return table([[i, cell, "ab"[i % 2]] for i, cell in enumerate(cells)], ["n", "x", "label"])

    first = nnsim.write("a.csv", rows(["", "", "", "", "", 1, 0, 0]))
    second = nnsim.write(
        "b.csv", rows(["NA", "NaN", "null", "?", "#N/A", "TRUE", "false", "1e-999"])
    )
    assert_same_documents(nnsim, first, second, 8)
    assert run_check(nnsim, first, nnsim.write("c.csv", rows([0] * 8)))["problems"]["overlap"] == 2


@pytest.mark.parametrize(
    ("header", "row", "flags", "label", "numbers"),
    [
        ("a,b,y", "{0},1.5,{1}", [], "y", ["a", "b"]),
        ("x,y,kind", "{0},1.5,k{1}", [], "kind", ["x", "y"]),
        (",Id,a,Target", "{0},{0},1.5,{1}", [], "Target", ["a"]),
        ("subject,a,label", "{0},1.5,{1}", [], "label", ["subject", "a"]),
        ("0,1,2,3,class", "{0},1,2,3,{1}", [], "class", ["0", "1", "2", "3"]),
        ("400,410,grade", "{0},1,{1}", ["--label-column", "grade"], "grade", ["400", "410"]),
        ("a,b,c", "{0},{1},1", ["--label-column", "2"], "b", ["a", "c"]),
        ("text,a,label", "a b,{0},{1}", ["--skip-column", "text"], "label", ["a"]),
        ("text,label", "{0},{1}", ["--input-format", "numbers"], "label", ["text"]),
        ("a,b,label,", "{0},1,{1},", [], "label", ["a", "b"]),
        ("", "{0},1.5,k{1}", [], "3", None),
        ("", "{1} {0} 1.5e+00", ["--label-column", "1"], "1", None),
    ],
)
def test_the_columns_roles(nnsim, header, row, flags, label, numbers):
    lines = [header] + [row.format(i, i % 2) for i in range(12)]
    report = run_check(nnsim, nnsim.write("a.data", "\n".join(lines)), *flags)
    (read,) = report["inputs"]
    assert (read["input"], read["label_column"], read.get("number_columns")) == (
        "table",
        label,
        numbers,
    )
    assert list(report["labels"].values()) == [6, 6]


@pytest.mark.parametrize("header", ["text,a,b,label", "comment,a,b,label"])
def test_numbers_beside_a_text_column_leave_it_a_table_of_text(nnsim, header):
    (read,) = run_check(nnsim, nnsim.write("a.csv", header + "\n12,1,2,a\nfine,1,2,b\n"))["inputs"]
    assert read["text_columns"] == [header.split(",")[0]]


@pytest.mark.parametrize(
    ("content", "flags", "expected_stderr"),
    [
        ("a,b,c\n1,2,3\n4,5,6\n", [], ["no label column", "'c'", "--label-column"]),
        ("1,2,3\n4,5,6\n", [], ["no header", "--label-column"]),
        ("a,b,c,label\n1,2,x,0\n4,5,y,1\n", [], ["'c'", "--skip-column"]),
        ("a,b,c\nI liked it,1,2\nnot at all,2,2\nso so,1,1\n", [], ["--text-column"]),
        ("a,b,label\n1,2,x\n3,4,y\n5,six,y\n", [], ["a.csv:4:", "'six' in column 'b'"]),
        ("a,b,label\n1,2,x\n3,-inf,y\n", [], ["a.csv:3:", "finite"]),
        ("a,b,label\n1,2,x\n3,1e39,y\n", [], ["a.csv:3:", "finite"]),
        ("a,b,label\n1,2,x\n3,4,y\n5,y\n", [], ["a.csv:4:", "2 fields", "has 3"]),
        ("a\tb\tlabel\n1,5\t2,5\tx\n", [], ["a.csv:2:", "decimal point"]),
        ("a,b,label\n1,2,x\n", ["--skip-column", "z"], ["'z'", "--skip-column"]),
        ("a,b,label\n1,2,x\n", ["--image-size", "2x2"], ["2 numbers", "2x2"]),
        ("a,b,label\n1,2,x\n", ["--labels", "a.csv"], ["--labels is for an IDX file"]),
    ],
)
def test_errors(nnsim, content, flags, expected_stderr):
    nnsim.assert_fails(
        "train", nnsim.write("a.csv", content), *flags, expected_stderr=expected_stderr
    )


def test_pixels_get_a_grid(nnsim):
    path = nnsim.write("a.csv", table([[*range(i, i + 12), i % 2] for i in range(1, 9)], None))
    (read,) = run_check(nnsim, path, "--label-column", 13, "--image-size", "3x2")["inputs"]
    assert read["shape"] == {"width": 3, "height": 2, "channels": 2}


@pytest.mark.parametrize("size", ["0", "3x", "x3", "2x2x2x2", "-4", "2000", "3,4"])
def test_a_bad_image_size(nnsim, size):
    nnsim.assert_fails(
        "check", "-", f"--image-size={size}", expected_stderr=["--image-size"], status=2
    )


def test_rows_without_their_label(nnsim):
    nnsim("train", nnsim.write("a.data", table([[row[4], *row[:4]] for row in ROWS], None)))
    assert get_top_labels(nnsim("simulate", "a.nnsim", "-", stdin=table(VALUES, None))) == LABELS
    nnsim.assert_fails(
        "simulate", "a.nnsim", "-", stdin="1,2\n", expected_stderr=["2 columns", "4 numbers"]
    )


def test_verify_finds_the_label_where_it_was(nnsim):
    rows = [[i % 3, *row[:4]] for i, row in enumerate(ROWS)]
    path = nnsim.write("a.csv", table(rows, ["grade", *NAMES]))
    nnsim("train", path, "--label-column", "grade", "--skip-column", "age")
    assert nnsim("verify", "a.nnsim", path) == nnsim("verify", "a.nnsim", path, "--label-column", 1)


def test_results_keep_their_rows(nnsim, trees):
    rows = [[f"t{i}", *row[:4]] for i, row in enumerate(ROWS)]
    path = nnsim.write("a.csv", table(rows, ["tree", *NAMES]))
    annotated = list(csv.reader(io.StringIO(nnsim("simulate", trees, path, "--annotate"))))[1:]
    assert [row[:6] for row in annotated] == [
        [*map(str, row), label] for row, label in zip(rows, LABELS, strict=True)
    ]
    assert nnsim("simulate", trees, path, "--keep", "elm") == table(rows[2::3], ["tree", *NAMES])
    assert nnsim("simulate", trees, path, "--id-column", "tree").startswith("t0\toak\t")


def test_a_pipe_is_answered_row_by_row(nnsim, trees):
    with nnsim.start("simulate", trees, "-", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        for row in ROWS[:3]:
            run.stdin.write(table([row[:4]], None).encode())
            run.stdin.flush()
            assert run.stdout.readline().decode().startswith(row[4])


def test_other_input_is_named(nnsim, trees):
    nnsim.assert_fails(
        "simulate", trees, "-", stdin="width,length\n1,2\n", expected_stderr=["'mass (g)', 'age'"]
    )
    for content, kind in [
        ("Hello, you\n", "text"),
        ("text,n\nhi,1\n", "text"),
        ("1 2:3\n", "sparse"),
    ]:
        expected_stderr = [f"holds {kind}", "the model reads a table of numbers"]
        nnsim.assert_fails("simulate", trees, "-", stdin=content, expected_stderr=expected_stderr)
    first, second = nnsim.write("a.txt", "__label__a b\n"), nnsim.write("b.csv", table())
    nnsim.assert_fails(
        "train", second, first, expected_stderr=["a.txt", "holds text", "b.csv holds a table"]
    )
