"""Threads, fork, Ctrl-C, and what the package leaves alone."""

import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import nnsim
import pytest
from conftest import LABELS, NEW, TEXTS, run


def run_simulate(model, lexicon):
    batches = (NEW[:1], NEW[:100], NEW * 12)
    return [(model.predict(b, k=2), model.explain(b[:80]), lexicon.match(b)) for b in batches]


@pytest.fixture
def shared(model_path):
    return nnsim.load(model_path, threads=2), nnsim.Lexicon(["ba", "ce di"], threads=2)


def test_threads_share_a_model_and_a_lexicon(shared):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: run_simulate(*shared), range(12)))
    assert results == [run_simulate(*shared)] * 12


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_during_a_call_can_use_the_model(shared):
    expected = run_simulate(*shared)
    stop = threading.Event()

    def keep_busy():
        while not stop.is_set():
            shared[0].explain(NEW * 12)

    def check():
        trained = nnsim.train(TEXTS, LABELS, threads=2)
        sys.exit(
            run_simulate(*shared) != expected or trained.predict(NEW) != shared[0].predict(NEW)
        )

    with ThreadPoolExecutor() as pool:
        busy = pool.submit(keep_busy)
        try:
            for _ in range(4):
                child = multiprocessing.get_context("fork").Process(target=check, daemon=True)
                child.start()
                child.join(60)
                assert child.exitcode == 0
        finally:
            stop.set()
        busy.result()


@pytest.mark.parametrize("job", ["train", "predict", "explain", "match"])
def test_ctrl_c_stops_a_long_call_while_other_threads_run(job, shared):
    model, lexicon = shared
    endless = ["zzz " * 250_000] * 1_000_000  # a terabyte, all in one string
    jobs = {
        "train": lambda: nnsim.train(TEXTS, LABELS, epochs=1_000_000),
        "predict": lambda: model.predict(endless),
        "explain": lambda: model.explain(endless),
        "match": lambda: lexicon.match(endless),
    }
    expected = run_simulate(*shared)
    # The timer's thread runs only if the call has released the GIL.
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        jobs[job]()
    signal.signal(signal.SIGINT, previous)
    assert run_simulate(*shared) == expected


def test_the_process_is_left_as_it_was(corpus):
    program = """
import os, sys, numpy
def state():
    lines = open("/proc/self/status").read().splitlines()
    return [line for line in lines if line.startswith(("SigIgn", "Threads"))], dict(os.environ)
before = state()
import nnsim
nnsim.train(sys.argv[1], threads=3).predict(["some text"] * 50000)
assert state() == before
assert not {"sklearn", "scipy", "pandas", "pyarrow", "pyspark"} & set(sys.modules)
"""
    assert run(sys.executable, "-c", program, corpus) == ""
