import csv
import io
import json
import random

import pytest
from conftest import ROWS


def table(rows=ROWS, header=("label", "text"), **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows([header, *rows] if header else rows)
    return out.getvalue()


def get_labels(nnsim, *arguments):
    return json.loads(nnsim("check", *arguments, "--json"))["labels"]


SAME = {
    "excel.csv": "\ufeff" + table(),
    "unix.csv": table(lineterminator="\n")[:-1],
    "mac.csv": table(lineterminator="\r"),
    "quoted.csv": "\ufeff" + table(quoting=csv.QUOTE_ALL),
    "semicolons.csv": table(delimiter=";"),
    "tabs.csv": table(delimiter="\t"),
    "tabs.tsv": table(delimiter="\t"),
    "commas.tsv": table(),
    "pipes.csv": table(delimiter="|"),
    "unnamed": table(delimiter=";"),
    "sep.csv": "\ufeffsep=;\r\n" + table(delimiter=";"),
    "titles.csv": 'Text\r\n"Mail, sorted",\r\n,\r\n\r\nThe "best\r\n' + table(),
    "names.csv": table(header=(" LABEL ", "Text\u00a0")),
    "usual.csv": table(header=("category", "body")),
    "ranked.csv": table(
        [(i, "x", b, a, "y") for i, (a, b) in enumerate(ROWS)],
        ("", "title", "text", "label", "class"),
    ),
    "breaks.csv": table([(a, b.replace(" ", "\r\n", 2)) for a, b in ROWS]),
    "breaks.tsv": table([(a, b.replace(" ", "\n", 2)) for a, b in ROWS], delimiter="\t"),
    "blank.csv": table() + "\r\n,\r\n , \r\n",
    "spaced.csv": "text, label\n"
    + "".join('"{}" , "{}"\n'.format(b.replace('"', '""'), a) for a, b in ROWS),
    "joined.csv": "\ufeff" + table(ROWS[:60]) + "\ufeff" + table(ROWS[60:]),
    "list.csv": table([(repr([a]), b) for a, b in ROWS]),
}


@pytest.mark.parametrize("name", SAME)
def test_a_table_as_people_save_it_gives_the_same_model(nnsim, clean_model, name):
    assert nnsim.train_model(nnsim.write(name, SAME[name])) == clean_model


def test_excels_unicode_text(nnsim, clean_model):
    corpus = nnsim.write("a.txt", table(delimiter="\t").encode("utf-16"))
    nnsim.assert_fails("train", corpus, expected_stderr=["--encoding UTF-16"])
    assert nnsim.train_model(corpus, "--encoding", "UTF-16", "--input-format", "tsv") == clean_model


@pytest.mark.parametrize("name, separator", [("a.csv", ","), ("a.csv", ";"), ("a.tsv", "\t")])
def test_a_table_without_a_header_needs_numbers(nnsim, clean_model, name, separator):
    corpus = nnsim.write(name, table(header=None, delimiter=separator))
    numbers = ["--label-column", "1", "--text-column", "2"]
    nnsim.assert_fails("train", corpus, expected_stderr=[ROWS[0][1][:20], " ".join(numbers)])
    assert nnsim.train_model(corpus, *numbers) == clean_model
    assert nnsim.train_model(nnsim.write(name, table(delimiter=separator)), *numbers) == clean_model
    assert (
        nnsim.train_model(
            nnsim.write(name, table(header="01", delimiter=separator)), *numbers, "--header"
        )
        == clean_model
    )


def test_other_names_need_flags_and_text_columns_join(nnsim, clean_model):
    rows = [(a, *b.partition(" ")[::2]) for a, b in ROWS]
    corpus = nnsim.write("a.csv", table(rows, ("Ordner", "Betreff", "Inhalt")))
    nnsim.assert_fails(
        "train",
        corpus,
        expected_stderr=["'Ordner', 'Betreff', 'Inhalt'", "--text-column", "--label-column"],
    )
    texts = ["--text-column", "betreff", "--text-column", "Inhalt"]
    nnsim.assert_fails("train", corpus, *texts, expected_stderr=["no label column"])
    assert nnsim.train_model(corpus, *texts, "--label-column", "Ordner") == clean_model


@pytest.mark.parametrize(
    "content, expected_stderr",
    [
        ("label,Text,text\na,b,c\n", ["'Text'", "'text'", "--text-column"]),
        ("category,class,text\na,b,c\n", ["'category'", "'class'", "--label-column"]),
        ('label,text\na,"b\nc"\n\nd,e,f\n', ["a.csv:5:", "3 fields", "has 2"]),
        ("label,text\na,b\nc\n", ["a.csv:3:", "1 field,", "has 2"]),
        ('label,text\na,b\nc,"d\ne,f\n', ["a.csv:3:", "never closed"]),
        ('label,text\na,"b\nc,"d"\n', ["a.csv:2:", "after its closing quote"]),
        ("label,text\n,a\n,b\n", ["no line has a label", "'label'"]),
        ("label,text\n", ["no documents"]),
    ],
)
def test_a_bad_table_is_explained(nnsim, content, expected_stderr):
    nnsim.assert_fails("train", nnsim.write("a.csv", content), expected_stderr=expected_stderr)


def test_a_cell_of_data_is_not_taken_for_the_header(nnsim, model):
    corpus = nnsim.write("a.csv", "1,hello\n2,Question\n3,goodbye\n")
    nnsim.assert_fails(
        "simulate", model, corpus, expected_stderr=["'1', 'hello'", "--text-column 2"]
    )
    corpus = nnsim.write("a.csv", "Export,\nid,Question\n3,goodbye\n")
    assert len(nnsim("simulate", model, corpus).splitlines()) == 1
    assert "1 row above the header skipped" in nnsim.stderr


def test_labels_are_kept_as_written(nnsim):
    names = [
        "null",
        "NA",
        "None",
        "nan",
        "007",
        "1.0",
        "true",
        "Card lost",
        "[misc]",
        "a,b",
        'say "x"',
    ]
    assert get_labels(
        nnsim, nnsim.write("a.csv", table([(name, name) for name in names]))
    ) == dict.fromkeys(names, 1)


def test_a_label_is_the_same_with_its_accents_apart(nnsim):
    corpus = nnsim.write("a.csv", table([("caf\u00e9", "x"), ("cafe\u0301", "y")]))
    assert get_labels(nnsim, corpus) == {"caf\u00e9": 2}


def test_a_list_is_several_labels(nnsim):
    corpus = nnsim.write(
        "a.csv", table([('["a", "b, c"]', "x"), ("['a', 3]", "y"), ("a|d", "z"), ("[]", "w")])
    )
    assert get_labels(nnsim, corpus, "--label-separator", "|") == {
        "a": 3,
        "b, c": 1,
        "3": 1,
        "d": 1,
    }


def test_quotes_in_a_tsv_are_read_the_one_way_that_makes_rows(nnsim):
    content = 'label\ttext\na\t"open\nb\tmiddle\nc\t"Hi" he said\nd\t"two\n\t\tlines"\ne\t"\n'
    assert get_labels(nnsim, nnsim.write("a.tsv", content)) == dict.fromkeys("abcde", 1)
    content = 'label\ttext\na\t"open\n' + "b\tmiddle\n" * 200 + 'c\tclose"\n'
    assert get_labels(nnsim, nnsim.write("a.tsv", content)) == dict(a=1, b=200, c=1)


def test_quotes_in_a_tsv_that_read_both_ways_need_a_flag(nnsim):
    corpus = nnsim.write("a.tsv", 'label\ttext\na\t"open\n\nb\tmiddle\nc\tclose"\n')
    nnsim.assert_fails(
        "train", corpus, expected_stderr=["a.tsv:2:", "--quoting standard", "--quoting none"]
    )
    assert get_labels(nnsim, corpus, "--quoting", "none") == dict.fromkeys("abc", 1)
    assert get_labels(nnsim, corpus, "--quoting", "standard") == dict(a=1)


def test_sparks_backslashes(nnsim, clean_model):
    content = table(quoting=csv.QUOTE_ALL, doublequote=False, escapechar="\\")
    corpus = nnsim.write("a.csv", content)
    nnsim.assert_fails("train", corpus, expected_stderr=["--quoting backslash"])
    assert nnsim.train_model(corpus, "--quoting", "backslash") == clean_model


@pytest.mark.parametrize(
    "name, content, flags",
    [
        ("a.csv", "Title,Q3 survey\n\nid,body\n1,flight\n2,invoice\n", []),
        ("a.csv", "Exported by,me\nn,text\n1,flight\n2,invoice\n", []),
        ("a.csv", "Export\nComment\nflight\ninvoice\n", ["--text-column", "Comment"]),
        ("a.csv", "n,text\n1,flight\n2,invoice\n", ["--text-column", "2"]),
        ("a.csv", 'n,text\r1,"flight\nhotel"\r2,invoice', []),
        ("a.csv", "n,text\r\r\n1,flight\r\r\n2,invoice\r\r\n", []),
        ("a.csv", "sep=;\nn;text\n1;flight\nsep=;\nN;Text\n2;invoice\n", []),
        ("a.csv", "\ufefftext\nflight\n\ufefftext\ninvoice\n", []),
        ("unnamed", 'ticket,subject,body\n1,hi,"flight\nhotel"\n2,yo,invoice\n', []),
        ("unnamed", '"","text"\n"1","flight"\n"2","invoice"\n', []),
        ("unnamed", "flight, message, hotel\ninvoice\n", []),
    ],
)
def test_an_unlabelled_table_has_one_result_for_each_row(nnsim, model, name, content, flags):
    out = nnsim("simulate", model, nnsim.write(name, content), *flags)
    assert out.split()[::2] == ["travel", "billing"]


def test_the_first_header_wins_over_a_later_one_with_another_separator(nnsim):
    corpus = nnsim.write("a.csv", "text,label\nid\ttext\tlabel\n1\ta\tx\n")
    nnsim.assert_fails("train", corpus, expected_stderr=["a.csv:2:", "1 field,"])


def test_joined_tables_with_unlike_headers_stop_the_job(nnsim):
    corpus = nnsim.write("a.csv", "text,label\na,x\nlabel,text\ny,b\n")
    nnsim.assert_fails("train", corpus, "--skip-bad", expected_stderr=["another order"])


def test_labels_from_fasttext_or_json_in_a_cell(nnsim):
    rows = [("__label__a __label__b", "x"), (json.dumps(["caf\u00e9", 'q"']), "y")]
    corpus = nnsim.write("a.csv", table(rows))
    assert get_labels(nnsim, corpus) == {"a": 1, "b": 1, "caf\u00e9": 1, 'q"': 1}
    nnsim.assert_fails(
        "train", nnsim.write("b.csv", "__label__a,x y\n"), expected_stderr=["--label-column 1"]
    )


@pytest.mark.parametrize("separator", ",;\t")
def test_random_tables_come_back_as_pythons_csv_reads_them(nnsim, model, separator):
    """Over a megabyte, so that records straddle blocks."""
    generator = random.Random(separator)
    pieces = ["a", "word ", "é", '"', '""', ",", ";", "\n", "\r\n", " ", "x" * 200]
    rows = [
        [f"r{i}", *("".join(generator.choices(pieces, k=generator.randrange(8))) for _ in "ab")]
        for i in range(9000)
    ]
    corpus = nnsim.write("a.csv", table(rows, ("id", "text", "note"), delimiter=separator))
    out = nnsim("simulate", model, corpus, "--annotate", "--threads", 1)
    back = list(csv.reader(io.StringIO(out, newline=""), delimiter=separator))[1:]
    assert [[cell.removeprefix("'") for cell in row[:3]] for row in back] == rows
    texts = "".join(" ".join(row[1].split()) + "\n" for row in rows)
    assert ["\t".join(row[3:]) for row in back] == nnsim(
        "simulate", model, "-", stdin=texts
    ).splitlines()
