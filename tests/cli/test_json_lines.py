import json

import pytest
from conftest import ROWS


def lines(make, **options):
    return "".join(json.dumps(make(label, text), **options) + "\n" for label, text in ROWS)


CLEAN = lines(lambda label, text: dict(label=label, text=text), ensure_ascii=False)
SAME = {
    "clean.jsonl": CLEAN,
    "unnamed": CLEAN,
    "windows.json": "\ufeff" + CLEAN.replace("\n", " \r\n\r\n"),
    "escapes.jsonl": lines(lambda a, b: dict(text=b.replace(" ", "\n"), label=a)).replace(
        '"text"', '"te\\u0078t"'
    ),
    "names.ndjson": lines(lambda a, b: {"Body": b, "labels": [a]}),
    "others.jsonl": lines(
        lambda a, b: dict(
            n=float("nan"), big=10**30, m={"text": 1, "x": ["}", []]}, text=b, label=a, e={}
        )
    ),
    "deep.jsonl": CLEAN.replace("{", '{"deep":' + "[" * 5000 + "]" * 5000 + ",", 1),
}


@pytest.mark.parametrize("name", SAME)
def test_json_as_programs_write_it_gives_the_same_model(nnsim, clean_model, name):
    assert nnsim.train_model(nnsim.write(name, SAME[name])) == clean_model


def test_fields_by_name_and_path(nnsim, clean_model):
    def make(label, text):
        first, _, rest = text.partition(" ")
        return {"a.b": first, "c": {"d": rest or None}, "meta": {"x": {"y": label}}}

    flags = ["--text-column", "a.b", "--text-column", "c.d", "--label-column", "meta.x.y"]
    corpus = nnsim.write("a.jsonl", lines(make))
    nnsim.assert_fails(
        "train", corpus, expected_stderr=["a.jsonl:1:", "'a.b', 'c', 'meta'", "--text-column"]
    )
    assert nnsim.train_model(corpus, *flags) == clean_model


def test_a_better_name_in_a_later_record_is_not_passed_over(nnsim, model):
    corpus = nnsim.write("a.jsonl", '{"title":"hi"}\n{"title":"yo","text":"flight"}\n')
    nnsim.assert_fails(
        "simulate", model, corpus, expected_stderr=["a.jsonl:2:", "'title'", "--text-column"]
    )


def test_surrogates_are_their_characters(nnsim):
    rows = [("a", "\U0001f600"), ("b", "\U0001f601"), ("c", "\ufffd \\ud83d")] * 5
    clean = nnsim.train_model(nnsim.write("a.txt", "".join(f"__label__{a} {b}\n" for a, b in rows)))
    escaped = "".join(
        json.dumps(dict(label=a, text=b.replace("\ufffd", "\ud83d"))) + "\n" for a, b in rows
    )
    assert nnsim.train_model(nnsim.write("a.jsonl", escaped)) == clean


def test_labels_are_kept_as_written(nnsim):
    values = [
        "null",
        '"007"',
        "1.0",
        "1e3",
        "-1",
        "true",
        '["x", 2, null]',
        "[]",
        '""',
        "12345678901234567890123",
    ]
    corpus = nnsim.write(
        "a.jsonl", '{"text":"t"}\n' + "".join(f'{{"text":"t","label":{v} }}\n' for v in values)
    )
    report = json.loads(nnsim("check", corpus, "--json"))
    assert report["labels"] == dict.fromkeys(
        ["007", "1.0", "1e3", "-1", "true", "x", "2", values[-1]], 1
    )
    assert [
        problem["count"] for problem in report["problems"] if problem["kind"] == "unlabelled"
    ] == [4]


BAD = {
    '{"label":"a"}': "'text' is missing",
    '{"label":"a","text":null}': "'text' is null",
    '{"label":"a","text":5}': "'text' is a number",
    '{"label":"a","text":["b"]}': "'text' is a list",
    '{"label":{},"text":"b"}': "'label' is an object",
    '{"label":oops,"text":"b"}': "not valid JSON",
    '{"label":"a","text":"\\q"}': "not valid JSON",
    '{"label":"a","text":"b"': "not one JSON object",
    '{"label":"a","text":"b}': "not one JSON object",
    '{"label":"a" "text":"b"}': "not one JSON object",
    '{"label":"a","text":"b"}{"label":"c","text":"d"}': "not one JSON object",
    '{"label":"a","text":"b"},': "not one JSON object",
    "plain words": "not one JSON object",
}


@pytest.mark.parametrize("line", BAD)
def test_a_bad_record_stops_the_job_or_is_counted(nnsim, clean_model, line):
    corpus = nnsim.write("a.jsonl", CLEAN.replace("\n", f"\n{line}\n", 1))
    nnsim.assert_fails("train", corpus, expected_stderr=["a.jsonl:2:", BAD[line], "--skip-bad"])
    assert nnsim.train_model(corpus, "--skip-bad") == clean_model
    assert "1 bad record" in nnsim.stderr


@pytest.mark.parametrize("name, indent", [("a.json", None), ("a.json", 2), ("a", None), ("a", 2)])
def test_one_array_is_explained(nnsim, model, name, indent):
    corpus = nnsim.write(name, json.dumps([dict(label=a, text=b) for a, b in ROWS], indent=indent))
    nnsim.assert_fails("train", corpus, expected_stderr=["one JSON object on each line"])
    nnsim.assert_fails("simulate", model, corpus, expected_stderr=["one JSON object on each line"])
