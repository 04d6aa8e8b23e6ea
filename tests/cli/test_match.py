"""`match`, and `train --lexicon`."""

import gzip
import json
import random
import time

import pytest
from conftest import ROOT, ROWS, format_lines
from mail_samples import mbox, message


def match(nnsim, lexicon, text, *flags):
    return nnsim("match", nnsim.write("lexicon.txt", lexicon), nnsim.write("in.txt", text), *flags)


def find_matches(nnsim, lexicon, text, *flags):
    """What the offsets cut out of each line."""
    lines = text.encode().split(b"\n")
    rows = [row.split("\t") for row in match(nnsim, lexicon, text, *flags).splitlines()]
    return [lines[int(row[0]) - 1][int(row[1]) : int(row[2])].decode() for row in rows]


def test_output_has_document_offsets_entry_and_tag(nnsim):
    text = "I love new york.\n\n__label__ __label__x Rome\n"
    expected = "1\t7\t15\tNew York\tcity\n3\t21\t25\trome\n"
    assert match(nnsim, "New York\tcity\nyork\nrome\n", text) == expected


@pytest.mark.parametrize(
    "lexicon",
    [
        "\ufeffone\r\n\r\n  two  \r\n \t\r\n\u200d\r\nthree\t",
        "one\rtwo\rthree\r",
        gzip.compress(b"one\ntwo\nthree"),
    ],
)
def test_marks_line_ends_and_spaces_in_a_lexicon(nnsim, lexicon):
    assert match(nnsim, lexicon, "one two three") == "1\t0\t3\tone\n1\t4\t7\ttwo\n1\t8\t13\tthree\n"


def test_a_repeat_counts_once_and_both_tags_are_reported(nnsim):
    lexicon = "paris\tcity\nParis\tcity\nparis\tname\nparis\tname\n"
    assert match(nnsim, lexicon, "Paris") == "1\t0\t5\tparis\tcity\n1\t0\t5\tparis\tname\n"
    assert match(nnsim, lexicon, "Paris", "--count") == "2\n"


@pytest.mark.parametrize(
    ("lexicon", "text", "flags", "expected"),
    [
        ("ber", "über u\u0308ber beré ber", [], ["ber"]),
        ("ber", "über", ["--substrings"], ["ber"]),
        ("東京\n大阪\nกา", "東京大阪3東京 東 京 กากา", [], ["東京", "大阪", "東京", "กา", "กา"]),
        ("new york city\nyork", "new york state", [], ["york"]),
        ("abcd\nbc", "abcx", ["--substrings"], ["bc"]),
        ("a b\nb c\nb", "a b c", [], ["a b"]),
        ("a b\nb c\nb", "a b c", ["--overlapping"], ["a b", "b", "b c"]),
        ("C++\n.NET\n$5", "c++, C + +, end. Net .net $50 $5", [], ["c++", ".net", "$5"]),
        ("new york", "new  york, new\t\u00a0york newyork", [], ["new  york", "new\t\u00a0york"]),
        ("strasse\nfin\ncafé", "İ Straße ﬁn CAFE\u0301", [], ["Straße", "ﬁn", "CAFE\u0301"]),
        ("don't", "“don’t”", [], ["don’t"]),
        ("Apple\nÉa", "apple Apple éa E\u0301a", ["--case-sensitive"], ["Apple", "E\u0301a"]),
        ("the\n東京", "The dgo, 東京大阪。42", ["--unknown"], ["dgo", "大阪", "42"]),
        ("absent", "nothing here", [], []),
    ],
)
def test_offsets_cut_the_match_out_of_the_text(nnsim, lexicon, text, flags, expected):
    assert find_matches(nnsim, lexicon, text, *flags) == expected


def test_a_wrapped_phrase_in_a_field_or_a_message(nnsim):
    lexicon = nnsim.write("lexicon.txt", "new york\n")
    table = nnsim.write("in.csv", 'id,text\nx,none\n"a\tb","in New\r\n York"\n')
    assert nnsim("match", lexicon, table, "--id-column", "id") == "a\\tb\t3\t13\tnew york\n"
    assert nnsim("match", lexicon, table, "--documents") == 'id,text\n"a\tb","in New\r\n York"\n'
    box = nnsim.write("in.mbox", mbox([message(body="to New\nYork"), message(body="no")]))
    result = json.loads(nnsim("match", lexicon, box, "--format", "jsonl"))
    assert (result["id"], result["text"]) == ("in.mbox:1", "New\nYork")
    assert nnsim("match", lexicon, box, "--documents") == "in.mbox:1\n"


def test_other_outputs(nnsim):
    lexicon, text = 'a\\"b\tt\ncat\nunused\n', 'Cat\nnone\ncat A\\"b\n'
    assert match(nnsim, lexicon, text, "--count") == "3\n"
    assert match(nnsim, lexicon, text, "--per-entry") == '2\tcat\n1\ta\\\\"b\tt\n'
    assert match(nnsim, lexicon, text, "--documents") == 'Cat\ncat A\\"b\n'
    assert match(nnsim, lexicon, text, "--documents", "--count") == "2\n"
    assert match(nnsim, lexicon, text, "--unknown") == "2\t0\t4\tnone\n"
    counts = match(nnsim, lexicon, text, "--per-entry", "--format", "jsonl")
    assert json.loads(counts.splitlines()[0]) == {"count": 2, "entry": "cat"}
    match(nnsim, lexicon, text, "-o", "out.jsonl")
    last = json.loads(nnsim.read("out.jsonl").splitlines()[-1])
    assert last == {"id": 3, "start": 4, "end": 8, "entry": 'a\\"b', "tag": "t", "text": 'A\\"b'}


def test_many_blocks_keep_their_order_and_numbers(nnsim):
    lexicon = "".join(f"w{i}\n" for i in range(0, 200_000, 7))
    text = "".join(f"filler text w{i}\n" for i in range(200_000))
    expected = [f"{i + 1}\t12\t{13 + len(str(i))}\tw{i}" for i in range(0, 200_000, 7)]
    for threads in (1, 3):
        assert match(nnsim, lexicon, text, "--threads", threads).splitlines() == expected


@pytest.mark.parametrize(
    ("lexicon", "expected_stderr"),
    [
        ("", ["lexicon.txt", "no entries"]),
        ("\ufeff\n \n", ["no entries"]),
        (b"ok\r\n\r\ncaf\xe9\r\n", ["lexicon.txt:3", "--lexicon-encoding"]),
        ("ok\n".encode("utf-16"), ["--lexicon-encoding UTF-16"]),
        ("ok\n" + "x" * 1001, ["lexicon.txt:2", "1000 bytes"]),
        ("\ufdfa" * 100, ["lexicon.txt:1", "normalisation"]),
        ("ok\n\ttag\n", ["lexicon.txt:2", "no entry"]),
        ("a\tb\tc\n", ["lexicon.txt:1", "two columns"]),
    ],
)
def test_a_bad_lexicon_is_refused(nnsim, lexicon, expected_stderr):
    nnsim.assert_fails(
        "match", nnsim.write("lexicon.txt", lexicon), "-", expected_stderr=expected_stderr
    )


@pytest.mark.parametrize("lexicon", ["a,x\nb,y\n", "a;x\nb;y\n", '"a"\t"x"\n"b"\t"y"\n'])
def test_a_table_in_another_dialect_gets_a_notice(nnsim, lexicon):
    assert match(nnsim, lexicon, "a b") == ""
    assert "save it with tabs" in nnsim.stderr
    assert match(nnsim, lexicon + "b\n", "a b") == "1\t2\t3\tb\n"
    assert "save it with tabs" not in nnsim.stderr


def test_a_lexicon_in_another_encoding(nnsim):
    lexicon = "café\r\n".encode("utf-16")
    assert find_matches(nnsim, lexicon, "Café", "--lexicon-encoding", "UTF-16") == ["Café"]
    command = ("match", nnsim.write("bad.txt", b"ok\ncaf\xe9\n"), "-", "--lexicon-encoding")
    nnsim.assert_fails(*command, "GBK", expected_stderr=["bad.txt:2", "--lexicon-encoding"])
    nnsim.assert_fails(*command, "none", expected_stderr=["--lexicon-encoding: 'none'"], status=2)


def test_wrong_usage(nnsim, model):
    lexicon = nnsim.write("lexicon.txt", "a\n")
    nnsim.assert_fails("match", lexicon, expected_stderr=["missing"], status=2)
    nnsim.assert_fails("match", "-", "-", expected_stderr=["standard input"], status=2)
    nnsim.assert_fails(
        "match", lexicon, "-", "--unknown", "--substrings", expected_stderr=["whole"], status=2
    )
    nnsim.assert_fails(
        "match", lexicon, "-", "--unknown", "--per-entry", expected_stderr=["one of"], status=2
    )
    nnsim.assert_fails("match", model, "-", expected_stderr=["not an nnsim compiled lexicon"])
    nnsim.assert_fails("match", lexicon, "--compile", lexicon, expected_stderr=["input"])
    assert nnsim.read(lexicon) == b"a\n"


RELEASED_TEXT = "NEW  YORK Straße 東京 c++ internationalisation Parisian"


@pytest.mark.parametrize("compiled_for", [[], ["--substrings", "--case-sensitive"]])
@pytest.mark.parametrize("flags", [[], ["--substrings", "--case-sensitive"]])
def test_a_compiled_lexicon_gives_the_same_matches(nnsim, compiled_for, flags):
    lexicon = "paris\tcity\nParis\tcity\nnew york\ninternationalisation\n東京"
    expected = match(nnsim, lexicon, RELEASED_TEXT, *flags)
    nnsim("match", "lexicon.txt", "--compile", "compiled", *compiled_for)
    assert nnsim("match", "compiled", "in.txt", *flags) == expected != ""
    assert ("was rebuilt" in nnsim.stderr) == (flags != compiled_for)
    nnsim.write("cut", nnsim.read("compiled")[:-9])
    nnsim.assert_fails("match", "cut", "in.txt", expected_stderr=["corrupt"])


def test_the_released_compiled_lexicon_opens(nnsim):
    released = ROOT / "tests/released/lexicon-1.nnlex"
    assert nnsim("match", released, "-", stdin=RELEASED_TEXT).splitlines() == [
        "1\t0\t9\tNew York\tcity",
        "1\t0\t9\tnew york\tstate",
        "1\t10\t17\tstrasse",
        "1\t18\t24\t東京\tcity",
        "1\t25\t28\tC++",
        "1\t29\t49\tinternationalisation",
    ]
    assert "was rebuilt" not in nnsim.stderr
    newer = nnsim.write("newer", released.read_bytes().replace(b'"version":"1"', b'"version":"7"'))
    nnsim.assert_fails("match", newer, "-", expected_stderr=["version 7", "version 2"])


def test_a_tag_carries_over_to_entries_that_training_never_saw(nnsim):
    names = [f"{n:x}" for n in random.Random(1).sample(range(1 << 20), 240)]
    rows = [(("fruit", "metal")[n % 2], name) for n, name in enumerate(names)]
    lexicon = nnsim.write("tags.txt", "".join(f"{name}\t{tag}\n" for tag, name in rows))
    corpus, unseen = nnsim.write("a.txt", format_lines(rows[:200])), format_lines(rows[200:])

    def accuracy(name):
        return json.loads(nnsim("verify", name, "-", "--json", stdin=unseen))["accuracy"]

    nnsim("train", corpus, "-o", "plain.nnsim")
    nnsim("train", corpus, "--lexicon", lexicon, "--max-size", "20kB", "-o", "tagged.nnsim")
    assert len(nnsim.read("tagged.nnsim")) <= 20_000
    nnsim.assert_fails(
        "train",
        corpus,
        "--lexicon",
        lexicon,
        "--max-size",
        "2kB",
        expected_stderr=["lexicon alone"],
    )
    nnsim.assert_fails(
        "train",
        corpus,
        "--lexicon",
        lexicon,
        "--from",
        "plain.nnsim",
        expected_stderr=["--from"],
        status=2,
    )
    (nnsim.directory / lexicon).unlink()
    nnsim("train", corpus, "--from", "tagged.nnsim", "-o", "later.nnsim")
    assert accuracy("plain.nnsim") < 0.9
    assert accuracy("tagged.nnsim") == accuracy("later.nnsim") == 1
    assert "tag=fruit" in nnsim("explain", "tagged.nnsim", "-", stdin=names[200])


def test_training_takes_a_compiled_lexicon(nnsim):
    corpus = nnsim.write("a.txt", format_lines(ROWS))
    lexicon = nnsim.write("tags.txt", "free\tbait\nflight\n")
    nnsim("match", lexicon, "--compile", "compiled", "--substrings")
    from_text = nnsim.train_model(corpus, "--lexicon", lexicon)
    assert nnsim.train_model(corpus, "--lexicon", "compiled", "--threads", 3) == from_text


def test_a_run_with_a_lexicon_resumes(nnsim):
    lexicon = nnsim.write("tags.txt", "free\tbait\nflight\n")
    command = (nnsim.write("a.txt", format_lines(ROWS)), "--lexicon", lexicon, "--epochs", 500)
    unbroken = nnsim.train_model(*command)
    with nnsim.start("train", *command, "--checkpoint-every", 0.01) as run:
        while not (nnsim.directory / "a.nnsim.checkpoint").exists() and run.poll() is None:
            time.sleep(0.002)
        run.kill()
    nnsim.assert_fails(
        "train", command[0], "--epochs", 500, "--resume", expected_stderr=["other training flags"]
    )
    nnsim("train", *command, "--resume")
    assert "resumed after" in nnsim.stderr
    assert nnsim.read_model("a.nnsim") == unbroken
