"""What simulate writes."""

import csv
import gzip
import io
import json
import random
import signal
import subprocess

import pytest
from conftest import ROWS, format_lines

TEXTS = [text for _, text in ROWS]


def text_lines(texts):
    return "".join(text + "\n" for text in texts)


def test_each_line_has_its_result_in_order_at_any_thread_count(nnsim, model):
    alone = dict(
        zip(TEXTS, nnsim("simulate", model, "-", stdin=text_lines(TEXTS)).splitlines(), strict=True)
    )
    many = random.Random(1).choices(TEXTS, k=60000)
    corpus = nnsim.write("a.txt", text_lines(many))
    for threads in (1, 2, 5):
        assert nnsim("simulate", model, corpus, "--threads", threads).splitlines() == [
            alone[text] for text in many
        ]


def test_odd_lines_are_one_record_each(nnsim, model):
    odd = [
        "a </s> b",
        "a\0b",
        "a\x1ab",
        "a\u2028b\x85c\x0b\x0c",
        "a\rb",
        "",
        "  ",
        "\u0416\u0416",
        "__label__x",
        "last",
    ]
    lines = nnsim("simulate", model, "-", stdin="\n".join(odd)).splitlines()
    assert len(lines) == len(odd)
    assert len(set(lines[5:9])) == 1 and 0 < float(lines[5].split("\t")[1]) < 1


def test_labels_in_the_input_change_nothing(nnsim, model):
    wrong = format_lines(("spam", text) for text in TEXTS)
    assert nnsim("simulate", model, "-", stdin=wrong) == nnsim(
        "simulate", model, "-", stdin=text_lines(TEXTS)
    )


def test_k_and_threshold(nnsim, model):
    fields = nnsim("simulate", model, "-", "-k", 99, stdin="flight invoice").split()
    probabilities = [float(p) for p in fields[1::2]]
    assert len(set(fields[::2])) == 5 and probabilities == sorted(probabilities, reverse=True)
    assert sum(probabilities) == pytest.approx(1, abs=1e-5)
    assert (
        nnsim(
            "simulate", model, "-", "-k", 5, "--threshold", fields[3], stdin="flight invoice"
        ).split()
        == fields[:4]
    )
    assert nnsim("simulate", model, "-", "--threshold", 1, stdin="a\nb\n") == "\n\n"


def test_each_format_escapes_labels_and_ids(nnsim):
    names = ['a,"b"', "c\td\\", "=1+1", "-1"]
    records = [dict(id=f"@{name}\n", label=name, text=f"w{i}") for i, name in enumerate(names)]
    corpus = nnsim.write("a.jsonl", text_lines(map(json.dumps, records)))
    nnsim("train", corpus)

    def results(*flags):
        return nnsim("simulate", "a.nnsim", corpus, "--id-column", "id", *flags)

    objects = [json.loads(line) for line in results("--format", "jsonl").splitlines()]
    assert [(o["id"], o["labels"]) for o in objects] == [(r["id"], [r["label"]]) for r in records]
    rows = [
        [f.encode().decode("unicode_escape") for f in line.split("\t")]
        for line in results().splitlines()
    ]
    assert rows == [[o["id"], o["labels"][0], f"{o['probabilities'][0]:.6f}"] for o in objects]
    header, *cells = csv.reader(io.StringIO(results("--format", "csv"), newline=""))
    assert header == ["id", "label", "probability"]
    assert cells == [["'" + i, label.replace("=", "'="), p] for i, label, p in rows]
    words = [line.split(" ") for line in results("--format", "fasttext").splitlines()]
    assert [w[0] for w in words] == ["__label__" + name.replace("\t", "_") for name in names]
    assert [float(w[1]) for w in words] == pytest.approx([float(row[2]) for row in rows], abs=2e-6)


def test_json_ids_keep_their_type_and_default_to_the_number(nnsim, model):
    corpus = '{"n":18446744073709551616,"text":"a"}\n\n{"n":"7","text":"b"}\n'
    for flags, ids in (([], [1, 2]), (["--id-column", "n"], [2**64, "7"])):
        out = nnsim("simulate", model, "-", "--format", "jsonl", *flags, stdin=corpus)
        assert [json.loads(line)["id"] for line in out.splitlines()] == ids


@pytest.mark.parametrize(
    "flags", [("--format", "jsonl", "-k", 2), ("--annotate",), ("--keep", "travel")]
)
def test_many_results_are_the_same_from_several_threads(nnsim, model, flags):
    texts = ["my flight", '"a prize, free"', "too,wide", "the invoice"]
    table = nnsim.write("a.csv", "n,text\n" + "".join(f"{n},{texts[n % 4]}\n" for n in range(3001)))

    def results(threads):
        out = nnsim("simulate", model, table, "--skip-bad", *flags, "--threads", threads)
        return out, nnsim.stderr.partition("kept")[2]

    assert results(3) == results(1)


def test_annotate_keeps_a_json_record_as_written(nnsim, model):
    record = '{"n": 1.50, "text": "my flight", "x": {"y": []}'
    out = nnsim("simulate", model, "-", "--annotate", stdin=record + "}\r\n")
    assert out.startswith(record) and json.loads(out)["predicted_labels"] == ["travel"]


@pytest.mark.parametrize(
    "name, content",
    [
        ("a.jsonl", '{"predicted_by": {"predicted_labels": 1}, "text": "my flight"}\n'),
        ("a.csv", 'predicted_label_x,text\n1,"my, flight"\n,\n'),
    ],
)
def test_annotating_again_replaces_the_earlier_prediction(nnsim, model, name, content):
    def annotated(text, k):
        return nnsim("simulate", model, nnsim.write(name, text), "--annotate", "-k", k)

    assert annotated(annotated(content, 3), 1) == annotated(content, 1)
    assert "predicted_by" in annotated(content, 1) or "predicted_label_x" in annotated(content, 1)


def test_an_earlier_prediction_is_replaced_wherever_it_stands(nnsim, model):
    record = '{ "predicted_labels" : ["a,"] , "text": "my flight" , "predicted_probabilities": 1 }'
    out = nnsim("simulate", model, "-", "--annotate", stdin=record)
    names = [name for name, _ in json.loads(out, object_pairs_hook=list)]
    assert names == ["text", "predicted_labels", "predicted_probabilities"]
    out = nnsim(
        "simulate", model, nnsim.write("a.csv", "predicted_label,text\nx,my flight\n"), "--annotate"
    )
    assert [row[:2] for row in csv.reader(io.StringIO(out))] == [
        ["text", "predicted_label"],
        ["my flight", "travel"],
    ]


def test_annotate_keeps_a_tables_form_and_its_formulas_stay_text(nnsim, model):
    content = "\ufeffn;text\r\n-1,5;=cmd|' /C calc'!A0\r\n+a;\"flight\nhotel\"\r\n;\r\n"
    out = nnsim(
        "simulate", model, nnsim.write("a.csv", content), "--annotate", "-k", 2, "--threshold", 0.9
    )
    rows = list(csv.reader(io.StringIO(out, newline=""), delimiter=";"))
    assert rows[0] == [
        "\ufeffn",
        "text",
        "predicted_label",
        "predicted_probability",
        "predicted_label_2",
        "predicted_probability_2",
    ]
    assert [row[:2] for row in rows[1:]] == [
        ["-1,5", "'=cmd|' /C calc'!A0"],
        ["'+a", "flight\nhotel"],
        ["", ""],
    ]
    assert rows[2][2] == "travel" and {len(row) for row in rows} == {6} and out.endswith("\r\n")


@pytest.mark.parametrize("threshold", [0, 0.001, 0.9])
def test_keep_takes_the_records_that_reach_the_threshold(nnsim, model, threshold):
    records = [json.dumps(dict(text=text)) for text in TEXTS]
    corpus = nnsim.write("a.jsonl", text_lines(records))
    ranked = nnsim(
        "simulate", model, corpus, "-k", 5 if threshold else 1, "--threshold", threshold
    ).splitlines()
    expected = [record for record, line in zip(records, ranked, strict=True) if "spam" in line]
    assert (
        nnsim("simulate", model, corpus, "--keep", "spam", "--threshold", threshold).splitlines()
        == expected
        != []
    )
    nnsim.assert_fails(
        "simulate", model, corpus, "--keep", "Spam", expected_stderr=["no label 'Spam'"]
    )


@pytest.mark.parametrize(
    "name, content",
    [
        ("a.jsonl", '{"text":"flight"}\noops\n{"text":"invoice"}\n'),
        ("a.csv", 'text\nflight\n"oops\ninvoice\n'),
    ],
)
def test_a_bad_record_keeps_its_place_only_when_asked(nnsim, model, name, content):
    corpus = nnsim.write(name, content)
    assert nnsim.assert_fails("simulate", model, corpus, expected_stderr=[name]).stdout.split()[
        ::2
    ] == [b"travel"]
    nnsim.write("out", "earlier")
    nnsim.assert_fails("simulate", model, corpus, "-o", "out", expected_stderr=[name])
    assert nnsim.read("out") == b"earlier"
    lines = nnsim("simulate", model, corpus, "--skip-bad").splitlines()
    assert [line.split("\t")[0] for line in lines] == ["travel", "", "billing"]
    assert "1 bad record" in nnsim.stderr
    assert "oops" in nnsim("simulate", model, corpus, "--skip-bad", "--annotate").splitlines()[-2]


def test_unlike_files_are_not_written_as_one(nnsim, model):
    first, second = nnsim.write("a.csv", "text,n\na,1\n"), nnsim.write("b.csv", "n,text\n2,b\n")
    assert len(nnsim("simulate", model, first, first, "--annotate").splitlines()) == 3
    nnsim.assert_fails(
        "simulate", model, first, second, "--annotate", expected_stderr=["b.csv", "differ"]
    )


def test_an_empty_file_is_an_error_and_an_empty_pipe_is_not(nnsim, model):
    nnsim.assert_fails(
        "simulate", model, nnsim.write("a.txt", ""), expected_stderr=["a.txt", "empty"]
    )
    assert nnsim("simulate", model, "-") == ""
    assert (
        nnsim("simulate", model, nnsim.write("a.csv", "text\n"), "--annotate")
        == "text,predicted_label,predicted_probability\n"
    )


def test_outputs(nnsim, model):
    corpus = nnsim.write("a.txt", text_lines(TEXTS))
    nnsim("simulate", model, corpus, "-o", "out.tsv.gz")
    assert gzip.decompress(nnsim.read("out.tsv.gz")).decode() == nnsim("simulate", model, corpus)
    nnsim("simulate", model, corpus, "-o", "out.csv")
    assert nnsim.read("out.csv").decode() == nnsim("simulate", model, corpus, "--format", "csv")
    for target in (corpus, model):
        nnsim.assert_fails(
            "simulate", model, corpus, "-o", target, expected_stderr=["also an input"]
        )
    with open(nnsim.directory / corpus, "ab") as appended:
        nnsim.assert_fails(
            "simulate", model, corpus, stdout=appended, expected_stderr=["also an input"]
        )
    with open("/dev/full", "wb") as full:
        nnsim.assert_fails(
            "simulate", model, corpus, stdout=full, expected_stderr=["No space left"]
        )
        nnsim.assert_fails("info", model, stdout=full, expected_stderr=["No space left"])


def test_a_closed_pipe_is_a_quiet_stop(nnsim, model):
    job = nnsim.start(
        "simulate",
        model,
        nnsim.write("a.txt", "a\n" * 10**6),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    job.stdout.readline()
    job.stdout.close()
    assert (job.wait(), job.stderr.read()) == (-signal.SIGPIPE, b"")


@pytest.mark.parametrize(
    "header, form", [("", "{}\n"), ("", '{{"text":"{}"}}\n'), ("text,label\n", '"{}\n",\n')]
)
def test_a_child_process_answers_each_record_as_it_comes(nnsim, model, header, form):
    job = nnsim.start(
        "simulate", model, "-", stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    job.stdin.write(header)
    for text, label in (("flight", "travel"), ("invoice", "billing")) * 2:
        job.stdin.write(form.format(text))
        job.stdin.flush()
        assert job.stdout.readline().startswith(label)
    job.stdin.close()
    assert job.wait() == 0
