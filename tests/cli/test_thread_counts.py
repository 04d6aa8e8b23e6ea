"""Every command gives the same bytes and the same messages at any thread count."""

import csv
import gzip
import io
import json
import random
import re
import subprocess

import pytest
from conftest import ROWS, skip_if_sanitized

THREAD_COUNTS = (1, 2, 3, 7)
WORDS = " ".join(text for _, text in ROWS).split()


def generate_rows(count, seed):
    """Return labelled texts with line breaks and quotes. Some labels are new to the model."""
    generator = random.Random(seed)
    labels = ["spam", "travel", *(f"new{index}" for index in range(20))]
    words = [*WORDS, "\n", '"', ","]
    return [
        (generator.choice(labels), " ".join(generator.choices(words, k=generator.randint(1, 40))))
        for _ in range(count)
    ]


def write_shards(nnsim, shard_count=6, row_count=1500):
    for shard in range(shard_count):
        table = io.StringIO()
        csv.writer(table).writerows([("label", "text"), *generate_rows(row_count, shard)])
        content = table.getvalue().encode()
        if shard % 3 == 0:
            nnsim.write(f"in/{shard}.csv", content)
        else:
            nnsim.write(f"in/{shard}.csv.gz", gzip.compress(content, 1))
    return "in"


def run_at_each_thread_count(nnsim, *arguments, output=None):
    """Assert that all runs agree, and return the result of the first."""
    outcomes = []
    for threads in THREAD_COUNTS:
        result = nnsim.run(*arguments, "--threads", threads)
        messages = re.sub(rb" in [\d.]+ s on cpu, \d+ threads?", b"", result.stderr)
        content = nnsim.read(output) if output else result.stdout
        outcomes.append((result.returncode, content, messages))
    assert all(outcome == outcomes[0] for outcome in outcomes)
    return outcomes[0]


def test_documents_are_numbered_across_shards(nnsim, model):
    arguments = "simulate", model, write_shards(nnsim), "--format", "jsonl"
    _, output, _ = run_at_each_thread_count(nnsim, *arguments)
    assert [json.loads(line)["id"] for line in output.splitlines()] == list(range(1, 9001))


def test_compressed_output_is_identical(nnsim, model):
    arguments = "simulate", model, write_shards(nnsim), "--annotate", "-k", 3
    _, output, _ = run_at_each_thread_count(nnsim, *arguments, "-o", "a.gz", output="a.gz")
    assert len(gzip.decompress(output)) > 1 << 20
    assert gzip.decompress(output).decode() == nnsim(*arguments)


@pytest.mark.parametrize("flags", [[], ["--unknown"], ["--documents"], ["--per-entry"]])
def test_matches_are_identical(nnsim, flags):
    lexicon = nnsim.write("lexicon", "\n".join(WORDS[:200]))
    status, output, _ = run_at_each_thread_count(
        nnsim, "match", lexicon, write_shards(nnsim), *flags
    )
    assert status == 0 and output


def test_explanations_are_identical(nnsim, model):
    _, output, _ = run_at_each_thread_count(nnsim, "explain", model, write_shards(nnsim, 4, 400))
    assert re.findall(rb"(?:^|\n\n)(\d+)  ", output) == [b"%d" % n for n in range(1, 1601)]


def test_verify_report_and_check_are_identical(nnsim, model):
    shards = write_shards(nnsim)
    _, output, _ = run_at_each_thread_count(nnsim, "verify", model, shards, "--json")
    assert json.loads(output)["documents"] == 9000
    run_at_each_thread_count(nnsim, "verify", model, shards, "--report", "a.html", output="a.html")
    run_at_each_thread_count(nnsim, "check", shards, "--json")


def test_model_is_identical_when_workers_count_features(nnsim):
    """The workers count the features of the text after the first 4 MiB."""
    arguments = "train", write_shards(nnsim, 4, 14000), "--epochs", 1, "-o", "a.nnsim"
    status, _, _ = run_at_each_thread_count(nnsim, *arguments, output="a.nnsim")
    assert status == 0


def test_results_before_the_first_error_are_identical(nnsim, model):
    write_shards(nnsim)
    valid = nnsim.read("in/3.csv")
    nnsim.write("in/3.csv", valid + b"one,field,too many\n")
    nnsim.write("in/4.csv.gz", b"\x1f\x8b")
    status, output, messages = run_at_each_thread_count(nnsim, "simulate", model, "in")
    assert (status, output.count(b"\n")) == (1, 6000)
    assert b"in/3.csv:%d: " % (valid.count(b"\n") + 1) in messages


def test_error_ends_the_job_while_its_pipe_is_open(nnsim, model):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with nnsim.start("simulate", model, "-", "--threads", 3, bufsize=0, **pipes) as job:
        job.stdin.write(b"free prize\n")
        assert job.stdout.readline()
        job.stdin.write(b"\xff\n")
        assert job.wait(timeout=60) == 1


def test_memory_is_bounded_while_the_output_is_not_read(nnsim, model):
    skip_if_sanitized("a sanitizer retains freed memory")
    record = json.dumps({"text": "free prize", "padding": "x" * 10000}).encode() + b"\n"
    shard = gzip.compress(record * 10000, 1)
    for index in range(6):
        nnsim.write(f"in/{index}.jsonl.gz", shard)
    arguments = "simulate", model, "in", "--annotate", "--threads", 2
    with nnsim.start(*arguments, stdout=subprocess.PIPE) as job:
        with pytest.raises(subprocess.TimeoutExpired):
            job.wait(timeout=2)
        with open(f"/proc/{job.pid}/status") as status:
            peak_bytes = 1024 * int(re.search(r"VmHWM:\s*(\d+)", status.read())[1])
        assert sum(1 for _ in job.stdout) == 60000
    assert peak_bytes < 150 << 20
