"""An output for each input, and finishing a job that was stopped."""

import gzip
import json
import lzma
import os
import subprocess
import time

import pytest
from conftest import ROWS, format_lines

RECORDS = "".join(
    json.dumps(dict(id=i, text=text)) + "\n" for i, (_, text) in enumerate(ROWS)
).encode()


def contents(directory):
    return {
        str(p.relative_to(directory)): p.read_bytes() for p in directory.rglob("*") if p.is_file()
    }


def compute_identities(directory):
    return {p.name: (p.stat().st_ino, p.stat().st_mtime_ns) for p in directory.glob("[!.]*")}


def unzstd(data):
    return subprocess.run(["zstd", "-dc"], input=data, capture_output=True, check=True).stdout


@pytest.mark.parametrize("threads", [1, 2])
def test_each_output_is_compressed_like_its_input(nnsim, model, threads):
    nnsim.write("in/a.jsonl", RECORDS)
    nnsim.write("in/b.jsonl.gz", gzip.compress(RECORDS))
    nnsim.write("in/day=2/b.jsonl.xz", lzma.compress(RECORDS))
    nnsim.write(
        "in/c.jsonl.zst", subprocess.run(["zstd"], input=RECORDS, capture_output=True).stdout
    )
    nnsim.write("in/d.jsonl", "")
    for flags, kind in (([], "tsv"), (["--annotate"], "jsonl")):
        nnsim("simulate", model, "in", "-o", "out/", "--threads", threads, *flags)
        expected = nnsim("simulate", model, "in/a.jsonl", *flags).encode()
        assert nnsim.read(f"out/a.{kind}") == expected
        assert gzip.decompress(nnsim.read(f"out/b.{kind}.gz")) == expected
        assert lzma.decompress(nnsim.read(f"out/day=2/b.{kind}.xz")) == expected
        assert unzstd(nnsim.read(f"out/c.{kind}.zst")) == expected
        assert nnsim.read(f"out/d.{kind}") == b""


def test_the_same_command_finishes_a_killed_job(nnsim, model):
    for shard in range(10):
        nnsim.write(f"in/{shard}.jsonl.gz", gzip.compress(RECORDS * (100 + shard), 1))
    nnsim("simulate", model, "in", "-o", "whole/")
    out = nnsim.directory / "out"
    job = nnsim.start("simulate", model, "in", "-o", "out/", "--threads", 2)
    while job.poll() is None and not compute_identities(out):
        time.sleep(0.001)
    job.kill()
    job.wait()
    finished = compute_identities(out)
    nnsim("simulate", model, "in", "-o", "out/")
    assert contents(out) == contents(nnsim.directory / "whole")
    assert finished and finished.items() <= compute_identities(out).items()


def test_an_output_from_another_model_input_or_flags_is_made_again(nnsim, model):
    nnsim.write("in/a.jsonl", RECORDS)
    other = "other.nnsim"
    nnsim("train", nnsim.write("other.txt", format_lines(ROWS[:60])))

    def check(model, *flags, overwrite=False):
        nnsim("simulate", model, "in", "-o", "out/", *flags, *["--overwrite"] * overwrite)
        reused = "reused" in nnsim.stderr
        assert nnsim.read("out/a.tsv").decode() == nnsim("simulate", model, "in", *flags)
        return reused

    assert not check(model) and check(model, "--threads", 3)
    assert not check(other, overwrite=True)
    for flags in (["-k", 2], ["--threshold", 0.99], ["--id-column", "id"], []):
        assert not check(other, *flags)
    before = (nnsim.directory / "in/a.jsonl").stat()
    nnsim.write("in/a.jsonl", RECORDS.replace(b"flight", b"refund"))
    os.utime(nnsim.directory / "in/a.jsonl", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not check(other)
    nnsim.write("out/a.tsv", "edited")
    assert not check(other) and check(other)


def test_a_bad_shard_leaves_no_output_of_its_own(nnsim, model):
    nnsim.write("in/a.jsonl", RECORDS)
    nnsim.write("in/b.jsonl.gz", gzip.compress(RECORDS)[:-20])
    nnsim.assert_fails(
        "simulate",
        model,
        "in",
        "-o",
        "out/",
        "--threads",
        1,
        "--skip-bad",
        expected_stderr=["in/b.jsonl.gz:"],
    )
    assert list(compute_identities(nnsim.directory / "out")) == ["a.tsv"]


def test_outputs_never_meet_inputs_or_each_other(nnsim, model):
    nnsim.write("in/a.jsonl", RECORDS)
    nnsim.write("more/a.jsonl", RECORDS)
    before = contents(nnsim.directory)
    nnsim.assert_fails("simulate", model, "in", "-o", "in", expected_stderr=["within the input"])
    nnsim.assert_fails(
        "simulate", model, "in", "-o", "in/out/", expected_stderr=["within the input"]
    )
    nnsim.assert_fails(
        "simulate",
        model,
        "in/a.jsonl",
        "-o",
        "in/",
        "--annotate",
        expected_stderr=["also an input"],
    )
    nnsim.assert_fails("simulate", model, "in", "more", "-o", "out/", expected_stderr=["same name"])
    nnsim.assert_fails("simulate", model, "-", "-o", "out/", expected_stderr=["one output file"])
    assert contents(nnsim.directory) == before
