"""Files that change under a running job, and the memory that one very long record takes."""

import json
import random
import subprocess

import pytest
from conftest import PROGRAM, ROWS, format_lines, skip_if_sanitized


@pytest.mark.parametrize("command", ["simulate", "explain", "match"])
@pytest.mark.parametrize("change", ["truncate", "scramble"])
def test_a_file_that_is_overwritten_in_use_gives_an_error_and_no_result(
    nnsim, model, command, change
):
    if command == "match":
        nnsim("match", nnsim.write("words.txt", "flight\nhotel\n"), "--compile", "live")
    else:
        nnsim.write("live", model.read_bytes())
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    flags = ["--json"] if command == "explain" else []
    with nnsim.start(command, "live", "-", *flags, bufsize=0, **pipes) as process:
        process.stdin.write(b"your flight\n")
        assert process.stdout.readline()
        size = 0 if change == "truncate" else len(nnsim.read("live"))
        nnsim.write("live", random.Random(1).randbytes(size))
        output, errors = process.communicate(b"your flight\n", timeout=60)
    assert (process.returncode, output) == (1, b"")
    assert b"live: the file was overwritten while it was in use" in errors


def test_a_model_that_is_replaced_by_renaming_keeps_its_results(nnsim, model):
    nnsim.write("live", model.read_bytes())
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    with nnsim.start("simulate", "live", "-", bufsize=0, **pipes) as process:
        process.stdin.write(b"your flight\n")
        expected = process.stdout.readline()
        nnsim("train", nnsim.write("other.txt", format_lines(ROWS[::2])), "-o", "live")
        assert process.communicate(b"your flight\n", timeout=60)[0] == expected
    assert process.returncode == 0


RECORD_FORMATS = {
    "a.txt": "{}\n".format,
    "a.csv": 'text\n"{}"\n'.format,
    "a.jsonl": lambda text: json.dumps({"text": text}) + "\n",
}


@pytest.mark.parametrize("name", RECORD_FORMATS)
@pytest.mark.parametrize("unit", ["your flight to the hotel ", "0123456789abcdef"])
def test_a_long_record_takes_at_most_four_times_its_size(nnsim, model, name, unit):
    skip_if_sanitized("a sanitizer has its own allocator")

    def measure_peak_bytes(text):
        path = nnsim.directory / nnsim.write(name, RECORD_FORMATS[name](text))
        command = ["/usr/bin/time", "-f", "%M", PROGRAM, "simulate", model, path]
        return 1024 * int(
            subprocess.run(command, capture_output=True, check=True).stderr.split()[-1]
        )

    text = unit * (20_000_000 // len(unit))
    assert measure_peak_bytes(text) - measure_peak_bytes(unit) <= 4 * len(text)
