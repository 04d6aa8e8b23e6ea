"""Files of lines, and what every format shares: encodings, compression, many files and limits."""

import gzip
import json
import lzma
import resource
import socket
import subprocess

import pytest
from conftest import ROWS, format_lines

CLEAN = format_lines(ROWS)
BOM = "\ufeff"


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


PACKERS = {"gz": gzip.compress, "xz": lzma.compress, "zst": zstd}
SAME = {
    "bom": BOM + CLEAN,
    "bom on each line": "".join(BOM + line for line in CLEAN.splitlines(True)),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN[:-1],
    "blank lines": "\n" + CLEAN.replace("\n", "\n \t\n"),
    "label last": "".join(f"{text} __label__{label}\r\n" for label, text in ROWS),
    "label inside": "".join(
        f"{text} ".replace(" ", f" __label__{label} ", 1) + "\n" for label, text in ROWS
    ),
    "label twice": "".join(f"__label__{label}\t{text} __label__{label}\n" for label, text in ROWS),
    "no-break space": "".join(f"__label__{label}\u00a0{text}\n" for label, text in ROWS),
    "decomposed": CLEAN.replace("é", "e\u0301"),
    "upper case": format_lines((label, text.upper()) for label, text in ROWS),
}


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_people_save_it_gives_the_same_model(nnsim, clean_model, name):
    assert nnsim.train_model(nnsim.write("a.txt", SAME[name])) == clean_model


def test_another_prefix(nnsim, clean_model):
    corpus = nnsim.write("a.txt", CLEAN.replace("__label__", "#is:"))
    assert nnsim.train_model(corpus, "--label-prefix", "#is:") == clean_model


@pytest.mark.parametrize("encoding", ["UTF-16", "UTF-16LE", "UTF-16BE", "CP1252", "GB18030"])
def test_another_encoding_needs_its_name(nnsim, clean_model, encoding):
    corpus = nnsim.write("a.txt", CLEAN.encode(encoding))
    nnsim.assert_fails("train", corpus, expected_stderr=["a.txt:", "not UTF-8", "--encoding"])
    assert nnsim.train_model(corpus, "--encoding", encoding) == clean_model


def test_encoding_errors_name_the_line(nnsim):
    corpus = nnsim.write("a.txt", b"__label__a x\n\n__label__b \x81\n")
    nnsim.assert_fails("train", corpus, expected_stderr=["a.txt:3:"])
    nnsim.assert_fails(
        "train", corpus, "--encoding", "CP1252", expected_stderr=["a.txt:3:", "not CP1252"]
    )
    nnsim.assert_fails(
        "train", corpus, "--encoding", "klingon", expected_stderr=["klingon"], status=2
    )


def test_mixed_line_ends_are_not_guessed(nnsim):
    nnsim.assert_fails(
        "train",
        nnsim.write("a.txt", CLEAN.replace("\n", "\r") * 20 + CLEAN),
        expected_stderr=["line end"],
    )


def test_skipped_lines_are_counted_with_their_numbers(nnsim):
    nnsim("train", nnsim.write("a.txt", "\nno label\nx__label__a\n__label__spam\n" + CLEAN))
    assert "2 records with no label skipped (a.txt:2, 3)" in nnsim.stderr
    assert "1 blank line skipped (a.txt:1)" in nnsim.stderr
    assert "1 document with a label and no text (a.txt:4)" in nnsim.stderr
    assert f"{len(ROWS) + 1} documents ({len(ROWS) + 4} records read, 3 skipped)" in nnsim.stderr


def test_a_line_of_many_megabytes_is_one_document(nnsim, model):
    line = "qqq " * 3_000_000 + "flight hotel airport"
    assert nnsim("simulate", model, "-", stdin=f"{line}\ninvoice").split()[::2] == [
        "travel",
        "billing",
    ]
    nnsim("train", nnsim.write("a.txt", f"{CLEAN}__label__travel {line}\n"))
    assert f"{len(ROWS) + 1} documents" in nnsim.stderr


@pytest.mark.parametrize(
    "name, start", [("a.txt", b""), ("a.jsonl", b'{"text":"'), ("a.csv", b'text\n"\n')]
)
def test_a_record_past_the_limit_is_refused_in_little_memory(nnsim, model, name, start):
    bomb = gzip.compress(start) + gzip.compress((b"a\n" if "csv" in name else b"a ") * 2**22) * 500
    flags = (nnsim.write(name + ".gz", bomb), "--threads", 2, "--skip-bad")
    nnsim.assert_fails(
        "simulate",
        model,
        *flags,
        limits=[(resource.RLIMIT_AS, 600 << 20)],
        expected_stderr=[name, "limit of 64 MiB"],
    )


@pytest.mark.parametrize("kind", PACKERS)
def test_compressed_files_joined_with_cat_are_read_whole(nnsim, clean_model, kind):
    data = CLEAN.encode()
    joined = b"".join(map(PACKERS[kind], (data[:1000], b"", data[1000:])))
    assert nnsim.train_model(nnsim.write(f"a.txt.{kind}", joined)) == clean_model
    assert nnsim.train_model("-", stdin=joined) == clean_model
    nnsim("train", f"a.txt.{kind}")
    assert nnsim.read_model("a.nnsim") == clean_model


@pytest.mark.parametrize("kind", PACKERS)
def test_a_cut_or_damaged_compressed_file_never_passes(nnsim, model, kind):
    first, second = PACKERS[kind](CLEAN.encode()), PACKERS[kind](CLEAN.encode())
    for cut in (1, 3, 20, len(second) // 2, len(second) - 1):
        corpus = nnsim.write("a", first + second[:cut])
        result = nnsim.assert_fails(
            "simulate", model, corpus, expected_stderr=["a:", "last valid record ends on line"]
        )
        assert (
            len(result.stdout.splitlines())
            == int(result.stderr.split(b"ends on line")[1].split()[0])
            >= len(ROWS)
        )
    nnsim.assert_fails("train", nnsim.write("a", first[:12]), expected_stderr=["a:1", "truncated"])
    nnsim.assert_fails("train", nnsim.write("a", first[:-3] + b"xyz"), expected_stderr=["corrupt"])


@pytest.mark.parametrize("kind", [*PACKERS, "named", "utf-16"])
def test_a_stream_may_arrive_a_byte_at_a_time(nnsim, model, kind):
    """Each write to a socket of packets is one read."""
    text = "flight \U0001f600\ninvoice\n"
    member = gzip.compress(text.encode())
    # With every optional part of a gzip header but its checksum: extra field, name and comment.
    named = member[:3] + b"\x1c" + member[4:10] + b"\x02\x00ab" + b"name\0comment\0" + member[10:]
    streams = {"named": named * 2, "utf-16": (text * 2).encode("utf-16")}
    actual, reference = socket.socketpair(type=socket.SOCK_SEQPACKET)
    flags = ["--encoding", "UTF-16"] if kind == "utf-16" else []
    job = nnsim.start("simulate", model, "-", *flags, stdin=reference, stdout=subprocess.PIPE)
    for byte in streams.get(kind) or PACKERS[kind](text.encode()) * 2:
        actual.send(bytes([byte]))
    actual.close()
    assert job.communicate()[0].split()[::2] == [b"travel", b"billing"] * 2
    assert job.returncode == 0


def test_a_gzip_match_that_reaches_before_the_start_is_damage(nnsim):
    data = "1f8b0800d8963b6bebff8b8fcf3b6bebff8b8fcf494caf00494caf00ffffffffffffffffff0000"
    nnsim.assert_fails(
        "train", nnsim.write("a", bytes.fromhex(data)), expected_stderr=["a:1:", "corrupt"]
    )


def test_many_files_and_a_folder_of_shards(nnsim, clean_model):
    nnsim.write("shards/0.txt", format_lines(ROWS[:50])[:-1])
    nnsim.write("shards/1.txt.gz", gzip.compress(format_lines(ROWS[50:90]).encode()))
    nnsim.write(
        "shards/2/part.jsonl",
        "".join(json.dumps(dict(label=a, text=b)) + "\n" for a, b in ROWS[90:]),
    )
    for name in ("_SUCCESS", ".0.txt.crc", "README.md", "0.nnsim.profile.json"):
        nnsim.write(f"shards/{name}", "x")
    nnsim.write("shards/3.txt", "")
    assert nnsim.train_model("shards/0.txt", "shards/1.txt.gz", "shards/2") == clean_model
    nnsim("train", "shards/")
    assert nnsim.read_model("shards.nnsim") == clean_model
    assert "README.md" in nnsim.stderr and "1 empty file (shards/3.txt)" in nnsim.stderr


@pytest.mark.parametrize("first, second", [("a/x", "b/x"), ("day=1/x", "day=2/x")])
def test_shards_in_subfolders_are_not_classes(nnsim, clean_model, first, second):
    nnsim.write(f"in/{first}", format_lines(ROWS[:50]))
    nnsim.write(f"in/{second}", gzip.compress(format_lines(ROWS[50:]).encode()))
    nnsim.write("in/_committed_1", '{"added":[]}')
    assert nnsim.train_model("in") == clean_model


def test_carriage_returns_inside_the_first_line_need_the_format(nnsim, model):
    nnsim.assert_fails(
        "simulate", model, "-", stdin="a\rb\rc\n", expected_stderr=["line end", "--input-format"]
    )
    assert (
        nnsim("simulate", model, "-", "--input-format", "lines", stdin="a\rb\rc\n").count("\n") == 1
    )


def test_a_folder_for_each_class(nnsim):
    rows = sorted(ROWS)
    names = [f"mail/{label}/{i:03}.txt" for i, (label, _) in enumerate(rows)]
    for i, (name, (_, text)) in enumerate(zip(names, rows, strict=True)):
        content = (BOM + text.replace(" ", "\r\n", 1)).encode()
        nnsim.write(name, gzip.compress(content) if i % 2 else content)
    nnsim.write("mail/index.csv", "x")
    nnsim.write("mail/spam/.DS_Store", b"\xff")
    assert nnsim.train_model(nnsim.write("a.txt", format_lines(rows))) == nnsim.train_model("mail")
    assert "index.csv" in nnsim.stderr
    results = [line.split("\t") for line in nnsim("simulate", "trained.nnsim", "mail").splitlines()]
    assert [result[0] for result in results] == names
    flat = nnsim("simulate", "trained.nnsim", "mail/billing", "--input-format", "documents")
    assert [line.split("\t") for line in flat.splitlines()] == [
        r for r in results if "billing" in r[0]
    ]


@pytest.mark.parametrize(
    "start, expected_stderr",
    [(b"PK\x03\x04", "Excel"), (b"PAR1\x15", "Parquet"), (b"BZh91AY&SY", "bzip2")],
)
def test_other_kinds_of_file_are_named(nnsim, start, expected_stderr):
    nnsim.assert_fails(
        "train", nnsim.write("a", start + b"\x00\xff\n"), expected_stderr=[expected_stderr]
    )
