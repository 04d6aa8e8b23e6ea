import json
import os
import re
import subprocess

import pytest
from conftest import ROWS, format_lines, skip_if_sanitized

PHASES = ["read", "train", "lookup", "simulate", "verify"]
END_TO_END = ["train end to end", "simulate end to end", "verify end to end"]


def test_threads_double_up_to_all_and_give_one_model(nnsim):
    corpus = nnsim.write("a.txt", format_lines(ROWS))
    report = json.loads(nnsim("speedup", corpus, "--json", "--threads", 5, "--device", "cpu"))
    assert [re.findall(r"\d", d["device"]) for d in report["devices"]] == [[n] for n in "1245"]
    assert report["devices_agree"]
    for device in report["devices"]:
        assert device["same_model"] and device["agreement"] == 1
        assert list(device["seconds"]) == PHASES + END_TO_END
        assert device["seconds"]["train end to end"] > device["seconds"]["train"]
        for row, (low, high) in device["quartiles"].items():
            assert 0 < low <= device["seconds"][row] <= high


def test_a_warning_names_a_shortage_of_cores(nnsim):
    corpus = nnsim.write("a.txt", format_lines(ROWS))
    core = {min(os.sched_getaffinity(0))}
    with nnsim.start(
        "speedup",
        corpus,
        "--json",
        "--threads",
        2,
        "--device",
        "cpu",
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: os.sched_setaffinity(0, core),
    ) as process:
        output, errors = process.communicate()
    assert 0 < json.loads(output)["available_cpu"] < 0.55
    assert b"the machine is busy" in errors


def test_layers_are_timed_at_each_batch_size(nnsim):
    corpus = nnsim.write("a.txt", format_lines(ROWS))
    flags = ["--layers", "dense:16,dense:8", "--json", "--threads", 1]
    assert list(
        json.loads(nnsim("speedup", corpus, *flags))["devices"][0]["layers"]["seconds"]
    ) == [
        f"batch {batch}: {layer}"
        for batch in (16, 32, 64, 128)
        for layer in ("0 dense:16", "1 dense:8", "2 output")
    ]
    nnsim.assert_fails("speedup", *flags, expected_stderr=["needs a corpus"], status=2)


def test_the_page_loads_nothing_and_keeps_names_as_text(nnsim):
    corpus = nnsim.write("<img src=x>.txt", format_lines(ROWS))
    table = nnsim("speedup", corpus, "--threads", 2, "--report", "r.html")
    page = nnsim.read("r.html").decode()
    assert "P@1 on the training set" in table and "The devices agree." in table
    assert (
        "&lt;img src=x&gt;" in page
        and "<img" not in page
        and "http" not in page.replace("http-equiv", "")
    )
    assert page.count("<polyline") == 1 + len(PHASES)
    nnsim.assert_fails("speedup", corpus, "--report", corpus, expected_stderr=["also an input"])


def test_the_suite_needs_no_corpus(nnsim):
    skip_if_sanitized("the suite takes minutes under a sanitizer")
    report = json.loads(
        nnsim("speedup", "--json", "--threads", 2, "--device", "cpu", "--report", "r.html")
    )
    assert report["devices"][0]["accuracy"] > 0.9 and report["cnn"]["devices"][0]["accuracy"] > 0.9
    assert len(report["cnn"]["devices"][0]["layers"]["seconds"]) == 4 * 9
    assert list(report["match"]["devices"][0]["seconds"]) == ["count the matches of 10000 words"]
    for benchmark in (report, report["cnn"], report["match"], *report["blas"].values()):
        one_thread, two_threads = benchmark["devices"]
        assert two_threads["seconds"] != one_thread["seconds"]
        assert two_threads["speedup"] == {
            row: pytest.approx(seconds / two_threads["seconds"][row])
            for row, seconds in one_thread["seconds"].items()
        }
    assert list(report["blas"]) == ["axpy", "dot", "gemv", "gemm"]
    assert nnsim.read("r.html").count(b"<svg") == 2 + 4  # scaling plots and BLAS plots
