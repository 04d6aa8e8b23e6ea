"""verify's figures against a plain count over simulate's output, and its page."""

import json
import random
from collections import Counter
from html.parser import HTMLParser

import pytest
from conftest import ROWS, Nnsim, format_lines

LABELS = [f"t{number}" for number in range(12)]


def make_noisy_rows(count, most_labels, seed):
    """Most labels have their word in the text, among words that mislead."""
    dice = random.Random(seed)
    rows = []
    for _ in range(count):
        labels = dice.sample(LABELS, dice.randint(1, most_labels))
        named = [label for label in labels if dice.random() < 0.85] + dice.sample(LABELS, 1)
        rows.append((labels, " ".join(f"{label}word" for label in named)))
    return rows


def format_json_lines(rows):
    return "".join(json.dumps({"label": labels, "text": text}) + "\n" for labels, text in rows)


@pytest.fixture(scope="module", params=[1, 9], ids=["one label", "several labels"])
def scored(request, tmp_path_factory):
    """A model, its test rows, and every label's probability for each, best first."""
    nnsim = Nnsim(tmp_path_factory.mktemp("scored"))
    training = format_json_lines(make_noisy_rows(1500, request.param, 1))
    nnsim("train", nnsim.write("train.jsonl", training), "-o", "a.nnsim")
    rows = make_noisy_rows(400, request.param, 2) + [(["unseen"], "t1word")]
    nnsim.write("test.jsonl", format_json_lines(rows))
    lines = nnsim("simulate", "a.nnsim", "test.jsonl", "-k", 99, "--format", "jsonl").splitlines()
    ranked = [
        list(zip(one["labels"], one["probabilities"], strict=True))
        for one in map(json.loads, lines)
    ]
    return nnsim, list(zip((set(labels) for labels, _ in rows), ranked, strict=True))


@pytest.mark.parametrize("threshold", [None, 0, 0.02, 0.3, 0.9, 1])
def test_micro_f1_is_of_the_chosen_labels(scored, threshold):
    nnsim, results = scored
    flags = [] if threshold is None else ["--threshold", threshold]
    scores = json.loads(nnsim("verify", "a.nnsim", "test.jsonl", "--json", *flags))
    right = chosen = expected = 0
    for targets, ranked in results:
        least = 0.5 if threshold is None else threshold
        labels = {label for label, probability in ranked if probability >= least}
        if threshold is None:
            labels.add(ranked[0][0])
        right += len(labels & targets)
        chosen += len(labels)
        expected += len(targets)
    assert scores["micro_precision"] == pytest.approx(right / max(chosen, 1))
    assert scores["micro_recall"] == pytest.approx(right / expected)
    assert scores["micro_f1"] == pytest.approx(2 * right / (chosen + expected))


def test_recall_and_coverage_in_json_and_in_the_table(scored):
    nnsim, results = scored
    scores = json.loads(nnsim("verify", "a.nnsim", "test.jsonl", "--json"))
    table = [line.split() for line in nnsim("verify", "a.nnsim", "test.jsonl").splitlines()]
    assert ["micro", "F1", f"{scores['micro_f1']:.4f}"] in table
    for k in (1, 3, 5):
        hits = sum(label in targets for targets, ranked in results for label, _ in ranked[:k])
        recall = hits / sum(len(targets) for targets, _ in results)
        assert scores["recall_at"][str(k)] == pytest.approx(recall)
        assert [f"R@{k}", f"{recall:.4f}"] in table
    assert [row["threshold"] for row in scores["coverage"]] == [0, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99]
    for row in scores["coverage"]:
        answers = [best in targets for targets, ((best, p), *_) in results if p >= row["threshold"]]
        assert row["documents"] == len(answers)
        assert row["answered"] == pytest.approx(len(answers) / len(results))
        assert row["accuracy"] == (pytest.approx(sum(answers) / len(answers)) if answers else None)
        accuracy = f"{row['accuracy']:.4f}" if answers else "-"
        assert [
            f"{row['threshold']:.2f}",
            str(len(answers)),
            f"{row['answered']:.4f}",
            accuracy,
        ] in table


class Page(HTMLParser):
    """A report's tags, and the text of each table's cells and of each mistake."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes = Counter(), set()
        self.tables, self.mistakes = [], []
        self.texts = None
        self.feed(html.decode())

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        self.attributes |= {name for name, _ in attributes}
        if tag == "table":
            self.tables.append([])
        elif tag == "tr":
            self.tables[-1].append([])
        elif tag in ("td", "th", "li"):
            self.texts = self.mistakes if tag == "li" else self.tables[-1][-1]
            self.texts.append("")

    def handle_endtag(self, tag):
        if tag in ("tr", "table", "li"):
            self.texts = None

    def handle_data(self, data):
        if self.texts is not None:
            self.texts[-1] += data


def test_the_page_has_the_confusions_and_the_most_confident_mistakes(scored):
    nnsim, results = scored
    printed = nnsim("verify", "a.nnsim", "test.jsonl", "--report", "page.html")
    assert printed == nnsim("verify", "a.nnsim", "test.jsonl")
    page = Page(nnsim.read("page.html"))

    expected = Counter()
    for targets, ((best, _), *_) in results:
        expected.update((label, best) for label in ([best] if best in targets else targets))
    (_, *columns), *rows = page.tables[1]
    assert [row[0] for row in rows] == columns
    assert expected == {
        (label, column): int(cell)
        for label, *cells in rows
        for column, cell in zip(columns, cells, strict=True)
        if cell
    }

    wrong = {
        line: ranked[0]
        for line, (targets, ranked) in enumerate(results, 1)
        if ranked[0][0] not in targets
    }
    shown = []
    for mistake in page.mistakes:
        line = int(mistake.split("test.jsonl:")[1].split("t")[0])
        assert mistake.startswith(f"Predicted {wrong[line][0]} at ")
        shown.append(wrong[line][1])
    assert shown == sorted((probability for _, probability in wrong.values()), reverse=True)[:50]
    assert page.tags["mark"] >= len(shown) > 0


def test_text_labels_and_names_stay_text(nnsim):
    markup = ["</script><img src=x onerror=f()>", "<!--&amp;\"'", "</style></table><a href=//x>{}"]
    markup += ["{{>page.js}}{{{title}}}"]
    rows = [([label], f"word{i} {label}") for i, label in enumerate(markup)] * 20
    nnsim("train", nnsim.write("train.jsonl", format_json_lines(rows)), "-o", "<i>.nnsim")
    mislabelled = [(["<u>"], text) for _, text in rows[: len(markup)]]
    corpus = nnsim.write("<s>.jsonl", format_json_lines(rows + mislabelled))
    nnsim("verify", "<i>.nnsim", corpus, "--report", "page.html")
    html = nnsim.read("page.html")
    page = Page(html)
    assert (page.tags["script"], page.tags["style"]) == (1, 1)
    assert not {"img", "a", "i", "u", "s", "link"} & set(page.tags)
    assert not {"src", "href", "onerror"} & page.attributes
    assert b"url(" not in html and b"default-src 'none'" in html
    assert {row[0] for row in page.tables[2][1:]} == {*markup, "<u> (unseen)"}
    for _, text in mislabelled:
        assert any(text in mistake for mistake in page.mistakes)


def test_the_page_stays_small_with_many_labels_and_long_texts(nnsim, model):
    rows = [(f"label{i}", ROWS[i % len(ROWS)][1]) for i in range(50000)]
    rows += [("x" * 10000, "win a free prize " * 50000)]
    nnsim("verify", model, nnsim.write("many.txt", format_lines(rows)), "--report", "page.html")
    html = nnsim.read("page.html")
    assert len(html) < 700_000
    assert b"1,000 most frequent of 50," in html


def test_a_report_that_cannot_be_written_fails_before_the_work(nnsim, model):
    corpus = nnsim.write("test.txt", b"__label__a \xff is not UTF-8\n")
    nnsim.assert_fails(
        "verify",
        model,
        corpus,
        "--report",
        "absent/page.html",
        expected_stderr=["absent/page.html"],
    )
    for target in (corpus, model):
        nnsim.assert_fails(
            "verify", model, corpus, "--report", target, expected_stderr=["also an input"]
        )
    nnsim.assert_fails(
        "verify", model, corpus, "--report", "-", "--json", expected_stderr=["--report"], status=2
    )
    nnsim.write("page.html", "earlier")
    nnsim.assert_fails("verify", model, corpus, "--report", "page.html", expected_stderr=["UTF-8"])
    assert nnsim.read("page.html") == b"earlier"
