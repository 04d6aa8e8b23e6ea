"""fastText models, against the fasttext program that made them."""

import gzip
import json
import os
import random
import resource
import struct
import subprocess

import pytest

SCRIPTS = ["abcdeéß", "абвгдеж", "日本語中文字", "ابتثجح", "αβγ😀🙂δ"]
SUBWORDS = "-minn 2 -maxn 4"
# How each is trained, and then quantised.
RECIPES = {
    "softmax": ("", None),
    "bigrams": ("-wordNgrams 2 -dim 24", None),
    "hs": (f"-loss hs {SUBWORDS}", None),
    "ova": ("-loss ova -wordNgrams 3", None),
    "ns": ("-loss ns -minn 1 -maxn 2", None),
    "prefix": ("-label # -wordNgrams 2", None),
    "quantised": ("-wordNgrams 2 -dim 5 -bucket 100", "-dsub 3"),
    "pruned": (f"-loss hs {SUBWORDS} -wordNgrams 2 -dim 6", "-cutoff 400 -qnorm -dsub 4"),
    "qout": ("-dim 2", "-qout -qnorm"),
}
TABLE_STEP = 1 / 128


def fasttext(directory, command, stdin=b""):
    # With one thread, fastText leaves most of its matrix as malloc gave it.
    environment = {**os.environ, "MALLOC_PERTURB_": "255"}
    return subprocess.run(
        ["fasttext", *command.split()],
        cwd=directory,
        input=stdin,
        capture_output=True,
        check=True,
        env=environment,
    ).stdout.decode()


def documents(seed, count, labels=10):
    """A label has a script, and some words of its own among the script's."""
    generator = random.Random(seed)
    for _ in range(count):
        label = min(generator.randrange(labels), generator.randrange(labels + labels // 2))
        own = random.Random(label)
        letters = SCRIPTS[label % len(SCRIPTS)]
        words = ["".join(own.choices(letters, k=own.randint(1, 7))) for _ in range(12)]
        words += ["".join(generator.choices(letters, k=2)) for _ in range(6)] + ["The", "of,"]
        yield label, " ".join(generator.choices(words, k=generator.randint(1, 15)))


def labelled(seed, count, prefix="__label__", labels=10):
    return "".join(f"{prefix}{i}é {text}\n" for i, text in documents(seed, count, labels))


TEXTS = [text for _, text in documents(2, 60)]
ODD = ["", " ", "unheard-of", "The\tof,\vThe\fof,\0The\rof,", "The __label__1é __label__ #1é of,"]
ODD += ["ＴＨＥ The\u00a0of, e\u0301 \u2028 \x1a", " ".join(TEXTS)]
LINES = "".join(text + "\n" for text in TEXTS + ODD).encode()


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    directory = tmp_path_factory.mktemp("fasttext")

    def make(name):
        training, quantising = RECIPES[name]
        path = directory / f"{name}.{'ftz' if quantising else 'bin'}"
        if not path.exists():
            prefix = "#" if name == "prefix" else "__label__"
            corpus = labelled(1, 1500, prefix, 300 if name == "qout" else 10)
            (directory / "train.txt").write_text(corpus)
            files = f"-input train.txt -output {name} -thread 1 -verbose 0"
            fasttext(directory, f"supervised {files} -dim 20 -bucket 3001 -lr 1 {training}")
            if quantising:
                fasttext(directory, f"quantize {files} {quantising}")
        return path

    return make


def run_simulate(output):
    lines = [line.split() for line in output.split("\n")[:-1]]
    return [dict(zip(words[::2], map(float, words[1::2]), strict=True)) for words in lines]


def assert_same(actual, reference, tolerance=1e-4, edge=1e-5):
    """A label at the `edge` of what is printed may be on either side of it."""
    for got, expected in zip(run_simulate(actual), run_simulate(reference), strict=True):
        assert list(got.values()) == sorted(got.values(), reverse=True)
        for label in got.keys() & expected.keys():
            assert got[label] == pytest.approx(expected[label], abs=tolerance)
        for label in got.keys() ^ expected.keys():
            assert {**got, **expected}[label] == pytest.approx(edge, rel=0.02)


@pytest.mark.parametrize("name", RECIPES)
def test_the_answers_are_fasttexts(nnsim, made, name):
    model = made(name)
    lines = LINES + b"caf\xe9 \x80\xbf The \xff\n"
    reference = fasttext(nnsim.directory, f"predict-prob {model} - -1", lines)
    assert len({next(iter(line)) for line in run_simulate(reference)}) > 3
    tolerance = TABLE_STEP if name in ("ova", "ns") else 1e-4
    nnsim("convert", model, "-o", "converted.nnsim")
    for path in (model, "converted.nnsim"):
        # One line is too little to precompute for.
        for count in (1, lines.count(b"\n")):
            some = b"\n".join(lines.split(b"\n")[:count]) + b"\n"
            actual = nnsim("simulate", path, "-", "-k", 999, "--format", "fasttext", stdin=some)
            assert_same(actual, "\n".join(reference.split("\n")[:count]) + "\n", tolerance)


@pytest.mark.parametrize("name", ["softmax", "hs", "ova"])
def test_k_and_threshold_choose_as_in_fasttext(nnsim, made, name):
    for k, threshold in ((1, 0), (3, 0.05), (1, 0.5)):
        reference = fasttext(nnsim.directory, f"predict-prob {made(name)} - {k} {threshold}", LINES)
        flags = ["--format", "fasttext", "--threshold", threshold, *(["-k", k] if k > 1 else [])]
        actual = nnsim("simulate", made(name), "-", *flags, stdin=LINES)
        for got, expected in zip(run_simulate(actual), run_simulate(reference), strict=True):
            tolerance = TABLE_STEP if name == "ova" else 1e-4
            assert list(got.values()) == pytest.approx(list(expected.values()), abs=tolerance)
        assert all(word == f"{float(word):g}" for word in actual.split()[1::2])


@pytest.mark.parametrize("name", ["hs", "ova", "softmax"])
def test_other_formats_give_probabilities_and_bare_labels(nnsim, made, name):
    reference = run_simulate(fasttext(nnsim.directory, f"predict-prob {made(name)} - -1", LINES))
    actual = nnsim("simulate", made(name), "-", "-k", 10, "--format", "jsonl", stdin=LINES)
    for line, expected in zip(actual.splitlines(), reference, strict=True):
        got = json.loads(line)
        assert len(got["labels"]) == 10
        for label, probability in zip(got["labels"], got["probabilities"], strict=True):
            assert 0 <= probability <= 1
            assert probability == pytest.approx(
                expected.get("__label__" + label, 0), abs=TABLE_STEP if name == "ova" else 1e-4
            )


@pytest.mark.parametrize(
    "first",
    ['{"text": "The"}', "id,text", "From: a@b.org\nSubject: The\n", "%PDF-1.4 The", "a\rb\rc\rd"],
)
def test_web_text_in_a_pipeline_is_only_lines(nnsim, made, first):
    lines = first.encode() + b"\nThe of,\n"
    assert_same(
        nnsim("simulate", made("hs"), "-", "--format", "fasttext", stdin=lines),
        fasttext(nnsim.directory, f"predict-prob {made('hs')} -", lines),
    )


def test_a_line_is_one_record_however_it_ends(nnsim, made):
    def result(text):
        return nnsim("simulate", made("bigrams"), "-", stdin=text)

    assert result(TEXTS[0]) == result(TEXTS[0] + "\r\n") == result(f"{TEXTS[0]} </s> {TEXTS[1]}\n")
    record = json.dumps({"text": TEXTS[0].replace(" ", "\n")})
    assert result(record) == result(TEXTS[0])


def test_a_line_without_rows_gets_an_empty_line(nnsim):
    nnsim.write("train.txt", "__label__a x x x x\n__label__b y y y y\n")
    fasttext(nnsim.directory, "supervised -input train.txt -output m -minCount 3 -dim 2 -thread 1")
    actual = nnsim("simulate", "m.bin", "-", "-k", 2, "--format", "fasttext", stdin="z\nx\n")
    assert actual.startswith("\n__label__")
    assert_same(actual, fasttext(nnsim.directory, "predict-prob m.bin - 2", b"z\nx\n"))
    assert nnsim("simulate", "m.bin", "-", stdin="z\n").endswith("\t0.500000\n")


@pytest.mark.parametrize("name, prefix", [("pruned", "__label__"), ("prefix", "#")])
def test_verify_scores_as_fasttext_does(nnsim, made, name, prefix):
    nnsim.write("test.txt", labelled(3, 200, prefix))
    reference = fasttext(nnsim.directory, f"test {made(name)} test.txt").split()
    flags = ["--json", "--label-prefix", prefix, "--report", "page.html"]
    actual = json.loads(nnsim("verify", made(name), "test.txt", *flags))
    assert actual["documents"] == int(reference[1])
    assert actual["accuracy"] == pytest.approx(float(reference[3]), abs=1e-3)
    assert actual["accuracy"] > 0.3


def test_another_prefix_is_printed_as_stored(nnsim, made):
    assert nnsim("simulate", made("prefix"), "-", stdin=TEXTS[0]).startswith("#")
    assert "#0é" in json.loads(nnsim("info", made("prefix"), "--json"))["labels"]


def test_a_label_that_is_not_utf8_is_spelled_out(nnsim):
    nnsim.write("train.txt", b"__label__caf\xe9 x\n__label__b y\n")
    fasttext(nnsim.directory, "supervised -input train.txt -output m -dim 2 -thread 1 -verbose 0")
    nnsim("convert", "m.bin")
    result = nnsim("simulate", "m.nnsim", "-", "-k", 2, "--format", "jsonl", stdin="x")
    assert set(json.loads(result)["labels"]) == {"caf\\xE9", "b"}


@pytest.mark.parametrize("name", ["bigrams", "pruned", "ova"])
def test_explain_names_the_words_as_written(nnsim, made, name):
    label, text = next(pair for pair in documents(2, 60) if len(pair[1].split()) > 9)
    found = json.loads(nnsim("explain", made(name), "-", "--json", stdin=text))
    assert found["label"] == f"{label}é"
    assert found["for"]
    for term in found["for"] + found["against"]:
        assert {text.encode()[a:b].decode() for a, b in term["offsets"]} == {term["text"]}
        assert f" {term['text']} " in f" {text} "


def test_info_tells_the_settings(nnsim, made):
    info = json.loads(nnsim("info", made("pruned"), "--json"))
    expected = {"loss": "hs", "dim": 6, "wordNgrams": 2, "minn": 2, "maxn": 4, "bucket": 3001}
    assert expected.items() < info["fasttext"].items()
    assert (info["features"], info["fasttext"]["quantised"]) == (400, True)
    assert "-loss hs -dim 6" in nnsim("info", made("pruned"))
    nnsim("convert", made("bigrams"), "-o", "m")
    assert json.loads(nnsim("info", "m", "--json"))["fasttext"]["folded"]
    assert len(nnsim.read("m")) < made("bigrams").stat().st_size / 2


def test_shards_are_classified_and_resumed(nnsim, made):
    records = "".join(json.dumps({"id": i, "text": t}) + "\n" for i, t in enumerate(TEXTS * 9))
    for shard in range(4):
        nnsim.write(f"in/{shard}.jsonl.gz", gzip.compress(records.encode()))
    whole = nnsim("simulate", made("hs"), "in")
    nnsim("simulate", made("hs"), "in", "-o", "out/", "--threads", 2)
    assert gzip.decompress(nnsim.read("out/3.tsv.gz")).decode() * 4 == whole
    nnsim("simulate", made("hs"), "in", "-o", "out/")
    assert "reused 4 finished outputs" in nnsim.stderr
    nnsim("simulate", made("ns"), "in", "-o", "out/", "--overwrite")
    assert "reused" not in nnsim.stderr
    kept = nnsim("simulate", made("hs"), "in", "--keep", "0é")
    assert kept.count("\n") == whole.count("0é") > 0


@pytest.mark.parametrize("name", ["bigrams", "pruned"])
def test_a_model_that_is_cut_short_is_refused(nnsim, made, name):
    whole = made(name).read_bytes()
    for size in (5, 63, 100, len(whole) // 2, len(whole) - 1):
        nnsim.assert_fails(
            "info", nnsim.write("m", whole[:size]), expected_stderr=["m: ", "corrupt", "Copy it"]
        )


@pytest.mark.parametrize("offset", [8, 28, 32, 36, 40, 48, 64, 68, 72, 84])
def test_a_huge_size_is_refused_without_memory(nnsim, made, offset):
    changed = bytearray(made("pruned").read_bytes())
    struct.pack_into("<i", changed, offset, 2**31 - 1)
    limits = [(resource.RLIMIT_DATA, 100 << 20)]
    nnsim.assert_fails(
        "info", nnsim.write("m", bytes(changed)), expected_stderr=["corrupt"], limits=limits
    )


def test_versions(nnsim, made):
    whole = made("hs").read_bytes()
    nnsim.write("new", whole[:4] + struct.pack("<i", 13) + whole[8:])
    nnsim.assert_fails("info", "new", expected_stderr=["version 13", "version 12"])
    nnsim.write("old", whole[:4] + struct.pack("<i", 11) + whole[8:])
    actual = nnsim("simulate", "old", "-", "-k", 10, "--format", "fasttext", stdin=LINES)
    assert_same(actual, fasttext(nnsim.directory, "predict-prob old - -1", LINES))


def test_what_is_no_classifier_is_named(nnsim, made, model):
    nnsim.write("text.txt", LINES)
    flags = "-input text.txt -output v -dim 2 -bucket 9 -epoch 1 -minCount 1 -thread 1"
    fasttext(nnsim.directory, f"skipgram {flags}")
    nnsim.assert_fails("simulate", "v.bin", "text.txt", expected_stderr=["v.bin", "no labels"])
    nnsim.assert_fails(
        "simulate", "v.vec", "text.txt", expected_stderr=["v.vec", "not a classifier", ".ftz"]
    )
    nnsim.assert_fails(
        "simulate", "text.txt", made("hs"), expected_stderr=["not an nnsim model", "comes first"]
    )
    nnsim.assert_fails("simulate", model, made("hs"), expected_stderr=["this is a model"])
    nnsim.assert_fails("convert", model, "-o", "out", expected_stderr=["not a fastText model"])


def test_what_cannot_be_done_is_refused(nnsim, made):
    nnsim.write("train.txt", labelled(1, 50))
    nnsim.assert_fails(
        "train", "train.txt", "--from", made("hs"), expected_stderr=["fastText", "--from"]
    )
    before = made("hs").read_bytes()
    nnsim.assert_fails("convert", made("hs"), "-o", made("hs"), expected_stderr=["also an input"])
    assert made("hs").read_bytes() == before
