import json
import os
import pty

import pytest
from conftest import ROWS, SAMPLES, format_lines

COMMANDS = [
    "train",
    "simulate",
    "predict",
    "verify",
    "test",
    "explain",
    "sort",
    "filter",
    "check",
    "speedup",
    "info",
    "devices",
]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(nnsim, command):
    assert "Example:\n  nnsim " in nnsim(command, "--help")
    assert command in nnsim("--help")


def test_version(nnsim):
    assert nnsim("--version").startswith("nnsim 0.")


@pytest.mark.parametrize(
    "arguments, expected_stderr",
    [
        ("", "command"),
        ("learn", "learn"),
        ("train", "CORPUS"),
        ("train a --epoch 3", "--epoch"),
        ("train a --epochs 0", "--epochs"),
        ("train a --epochs 1 --epochs 2", "more than once"),
        ("train a --balance=no", "--balance"),
        ("train a --seed=-1", "--seed"),
        ("train a --rate nan", "--rate"),
        ("train a --layers dense:8,conv:3", "conv:3"),
        ("train a --layers dense:8,", "--layers"),
        ("train a --layers dense:70000", "65536"),
        ("train a --device tpu", "auto, cpu, gpu"),
        ("train a --threads 0", "--threads"),
        ("train -", "-o"),
        ("simulate m a -k two", "-k"),
        ("simulate m a --threshold 50", "--threshold"),
        ("simulate m a --annotate --format csv", "--format"),
        ("info a b", "'b'"),
    ],
)
def test_wrong_usage_has_status_2(nnsim, arguments, expected_stderr):
    nnsim.assert_fails(*arguments.split(), expected_stderr=[expected_stderr], status=2)


def test_the_demo_sorts_its_new_mail(nnsim):
    nnsim("train", SAMPLES / "mail.txt", "-o", "m")
    lines = nnsim("simulate", "m", SAMPLES / "mail-new.txt").splitlines()
    assert [line.split("\t")[0] for line in lines] == [
        "billing",
        "meetings",
        "travel",
        "support",
        "spam",
    ]


def test_a_missing_gpu_is_an_error_with_its_reason(nnsim, model, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    reason = json.loads(nnsim("devices", "--json"))["gpu"]["obstacle"]
    corpus = nnsim.write("a.txt", format_lines(ROWS))
    for command in (["train"], ["speedup"], ["simulate", model], ["verify", model]):
        nnsim.assert_fails(
            *command, corpus, "--device", "gpu", expected_stderr=[reason, "--device cpu"]
        )
    assert os.listdir(nnsim.directory) == [corpus]
    assert reason in nnsim("speedup", corpus)


def test_info_tells_the_settings(nnsim):
    flags = [
        "--layers",
        "dense:20,dense:7",
        "--epochs",
        "9",
        "--batch",
        "10",
        "--rate",
        "0.5",
        "--seed",
        "3",
    ]
    nnsim("train", nnsim.write("a.txt", format_lines(ROWS)), *flags)
    info = json.loads(nnsim("info", "a.nnsim", "--json"))
    assert info["labels"] == sorted({label for label, _ in ROWS})
    assert info["layers"] == "dense:20,dense:7"
    assert info["parameters"] == (info["features"] + 1) * 20 + 21 * 7 + 8 * 5
    assert info["training"] == dict(documents=len(ROWS), epochs=9, batch=10, rate=0.5, seed=3)
    assert "dense:20,dense:7" in nnsim("info", "a.nnsim")


def test_speedup_times_each_phase_on_each_device(nnsim):
    corpus = nnsim.write("a.txt", format_lines(ROWS))
    one, two = json.loads(nnsim("speedup", corpus, "--json", "--device", "cpu", "--threads", 2))[
        "devices"
    ]
    assert (one["device"], two["device"]) == ("cpu, 1 thread", "cpu, 2 threads")
    assert one["accuracy"] == two["accuracy"] > 0.9
    for phase in ("read", "train", "lookup", "simulate", "verify"):
        assert two["speedup"][phase] == pytest.approx(one["seconds"][phase] / two["seconds"][phase])


def test_a_terminal_gets_a_bar(nnsim):
    actual, reference = pty.openpty()
    job = nnsim.start(
        "train", nnsim.write("a.txt", format_lines(ROWS)), "--epochs", 10**6, stderr=reference
    )
    shown = b""
    while b"documents/s" not in shown:
        shown += os.read(actual, 1000)
    job.kill()
    job.wait()
    assert b"training [" in shown and b" left" in shown
    assert os.listdir(nnsim.directory) == ["a.txt"]
