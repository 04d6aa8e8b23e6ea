import contextlib
import json
import os
import pty
import random
import re
import subprocess
from statistics import mean

import pytest
from conftest import ROWS, SAMPLES


def run_explain(nnsim, model, texts, *flags):
    lines = "".join(json.dumps({"text": text}) + "\n" for text in texts)
    output = nnsim("explain", model, nnsim.write("texts.jsonl", lines), "--json", *flags)
    return [json.loads(line) for line in output.split("\n")[:-1]]


def test_removing_the_top_words_lowers_the_probability_more_than_random_ones(nnsim, model):
    lines = (SAMPLES / "mail-test.txt").read_text().splitlines()
    results = run_explain(nnsim, model, [line.split(" ", 1)[1] for line in lines], "--words", 99)
    dice = random.Random(1)

    def mean_probability(choose):
        texts = []
        for result in results:
            words = [term for term in result["for"] + result["against"] if term["text"].isalnum()]
            text = bytearray(result["text"].encode())
            for term in choose(sorted(words, key=lambda term: -term["weight"])):
                for start, end in term["offsets"]:
                    text[start:end] = b" " * (end - start)
            texts.append(text + b"\n")
        output = nnsim("simulate", model, "-", "-k", 99, "--format", "jsonl", stdin=b"".join(texts))
        return mean(
            after["probabilities"][after["labels"].index(before["label"])]
            for before, after in zip(results, map(json.loads, output.splitlines()), strict=True)
        )

    whole = mean_probability(lambda words: [])
    by_chance = whole - mean(
        mean_probability(lambda words: dice.sample(words, 2)) for _ in range(5)
    )
    assert whole - mean_probability(lambda words: words[:2]) > 2 * by_chance > 0
    assert whole - mean_probability(lambda words: words[-2:]) < by_chance


def test_offsets_lead_to_the_words_as_written(nnsim, model):
    text = '\ufb01\u00df \u00bd CAFE\u0301\n\uff3a\u00fcrich\u2026 Caf\u00e9 "\\'
    (result,) = run_explain(nnsim, model, [text], "--words", 99)
    assert result["text"] == text
    written = {}
    for term in result["for"] + result["against"]:
        written[term["text"]] = [
            text.encode()[start:end].decode() for start, end in term["offsets"]
        ]
        assert written[term["text"]][0] == term["text"]
    assert written["CAFE\u0301"] == ["CAFE\u0301", "Caf\u00e9"]
    assert "\uff3a\u00fcrich" in written


def test_each_document_gets_simulates_answer_at_any_thread_count(nnsim, model):
    texts = [text for _, text in ROWS] * 40 + ["", "\u4e2d", ""]
    results = run_explain(nnsim, model, texts, "--words", 2, "--threads", 1)
    assert results == run_explain(nnsim, model, texts, "--words", 2, "--threads", 3)
    assert [(one["id"], one["text"]) for one in results] == list(enumerate(texts, 1))
    answers = nnsim("simulate", model, "texts.jsonl").splitlines()
    assert [f"{one['label']}\t{one['probability']:.6f}" for one in results] == answers
    for one in results[: len(ROWS)]:
        assert 0 < len(one["for"]) <= 2 and len(one["against"]) <= 2
        weights = [term["weight"] for term in one["for"] + one["against"][::-1]]
        assert weights == sorted(weights, reverse=True)
    assert results[-1]["for"] == results[-1]["against"] == []
    assert nnsim("explain", model, "texts.jsonl").count("\n\n") == len(texts) - 1


def test_ids_are_carried_and_a_bad_record_keeps_its_place(nnsim, model):
    corpus = nnsim.write("a.jsonl", '{"n": "a", "text": "free"}\n{oops\n{"n": 7, "text": "x"}\n')
    command = ["explain", model, corpus, "--id-column", "n", "--skip-bad"]
    results = [json.loads(line) for line in nnsim(*command, "--json").splitlines()]
    assert [one["id"] for one in results] == ["a", None, 7]
    assert [one["label"] is None for one in results] == [False, True, False]
    assert "(a bad record)" in nnsim(*command).split("\n\n")[1]
    nnsim.assert_fails(*command, "-o", corpus, expected_stderr=["also an input"])


def test_an_answer_comes_before_the_next_document(nnsim, model):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with nnsim.start("explain", model, "-", "--json", **pipes) as process:
        for _, text in ROWS[:2]:
            process.stdin.write(text.encode() + b"\n")
            assert json.loads(process.stdout.readline())["text"] == text


def test_a_long_document_shows_what_stands_around_its_words(nnsim, model):
    filler = "\u4e2d\u6587" * 20000
    output = nnsim("explain", model, "-", stdin=f"{filler} {ROWS[0][1]} {filler}\n")
    assert len(output) < 1000
    (result,) = run_explain(nnsim, model, [f"{filler} {ROWS[0][1]} {filler}"])
    assert result["for"][0]["text"] in output.splitlines()[1]


def run_on_terminal(nnsim, *arguments, **environment):
    actual, reference = pty.openpty()
    with nnsim.start(*arguments, stdout=reference, env={"TERM": "xterm", **environment}):
        os.close(reference)
        output = b""
        with contextlib.suppress(OSError):  # how a terminal ends
            while chunk := os.read(actual, 4096):
                output += chunk
    os.close(actual)
    return output.decode().replace("\r\n", "\n")


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_terminal_gets_our_colours_and_none_of_the_texts_controls(nnsim, flags):
    controls = "\x1b]0;x\x07\x1b[2J\x9b31m\x7f\x08\r"
    rows = [{"id": controls, "label": f"a{controls}b", "text": f"one{controls}two"}]
    rows.append({"id": "2", "label": "c", "text": "three \u202efour"})
    corpus = nnsim.write("a.jsonl", "".join(json.dumps(row) + "\n" for row in rows * 3))
    nnsim("train", corpus)
    command = ["explain", "a.nnsim", corpus, "--id-column", "id", *flags]
    clean_model = nnsim(*command)
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", clean_model)
    assert run_on_terminal(nnsim, *command, NO_COLOR="1") == clean_model
    uncoloured, colours = re.subn("\x1b\\[[0-9;]+m", "", run_on_terminal(nnsim, *command))
    assert uncoloured == clean_model
    assert (colours == 0) == ("\u202e" in clean_model) == bool(flags)
