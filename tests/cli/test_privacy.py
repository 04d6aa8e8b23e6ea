"""Outputs are as private as their sources, and a model stores no rare word as text."""

import os
import shutil
import stat
import subprocess
import time

import pytest
from conftest import ROWS, format_lines
from mail_samples import create_filed_store, deliver, list_filed_messages, mbox, message


@pytest.fixture(autouse=True)
def set_umask():
    previous_umask = os.umask(0o022)
    yield
    os.umask(previous_umask)


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


COMMANDS = {
    "train": (["train", "in/a.txt", "-o", "out"], "out"),
    "profile": (["train", "in/a.txt", "-o", "out", "--profile"], "out.profile.json"),
    "valid": (["train", "a.txt", "--valid", "in/a.txt", "-o", "out"], "out"),
    "from": (["train", "a.txt", "--from", "in/a.nnsim", "-o", "out"], "out"),
    "lexicon": (["train", "a.txt", "--lexicon", "in/a.txt", "-o", "out"], "out"),
    "simulate": (["simulate", "a.nnsim", "in/a.txt", "-o", "out"], "out"),
    "shards": (["simulate", "a.nnsim", "in/a.txt", "-o", "out/"], "out/a.tsv"),
    "model": (["explain", "in/a.nnsim", "a.txt", "-o", "out"], "out"),
    "verify": (["verify", "a.nnsim", "in/a.txt", "--report", "out"], "out"),
    "match": (["match", "a.txt", "in/a.txt", "-o", "out"], "out"),
    "compile": (["match", "in/a.txt", "--compile", "out"], "out"),
    "sort": (
        ["sort", "a.nnsim", "in/a.mbox", "--apply", "--threshold", 1, "-o", "out"],
        "out/INBOX.mbox",
    ),
}


@pytest.mark.parametrize("command", COMMANDS)
def test_an_output_is_as_private_as_its_sources(nnsim, model, command):
    arguments, output = COMMANDS[command]
    contents = {
        "a.txt": format_lines(ROWS),
        "a.nnsim": model.read_bytes(),
        "a.mbox": mbox([message()]),
    }
    # pytest's own directory has mode 0700, and protects the output too.
    for directory_mode, file_mode, expected in [
        (0o755, 0o644, 0o644),
        (0o755, 0o640, 0o640),
        (0o700, 0o644, 0o600),
    ]:
        for name, content in contents.items():
            nnsim.write(name, content)
            (nnsim.directory / nnsim.write(f"in/{name}", content)).chmod(file_mode)
        (nnsim.directory / "in").chmod(directory_mode)
        shutil.rmtree(nnsim.directory / "out", ignore_errors=True)
        nnsim(*arguments)
        assert get_mode(nnsim.directory / output) == expected


def test_private_messages_in_public_directories_give_a_private_checkpoint(nnsim):
    for path in create_filed_store(nnsim.directory / "Mail").rglob("*.filed*"):
        path.chmod(0o600)
    flags = ["--epochs", 100_000, "--checkpoint-every", 0.01]
    checkpoint = nnsim.directory / "Mail.nnsim.checkpoint"
    with nnsim.start("train", "Mail", *flags, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not checkpoint.exists():
            time.sleep(0.01)
        process.kill()
    assert get_mode(checkpoint) == 0o600


def test_redirected_input_and_links_count_and_a_pipe_does_not(nnsim):
    corpus = nnsim.directory / nnsim.write("private/a.txt", format_lines(ROWS))
    corpus.parent.chmod(0o700)
    (nnsim.directory / "link.txt").symlink_to(corpus)
    nnsim("train", "link.txt")
    with corpus.open() as file:
        assert nnsim.start("train", "-", "-o", "redirected.nnsim", stdin=file).wait() == 0
    nnsim("train", "-", "-o", "piped.nnsim", stdin=format_lines(ROWS))
    modes = [
        get_mode(nnsim.directory / f"{name}.nnsim") for name in ("link", "redirected", "piped")
    ]
    assert modes == [0o600, 0o600, 0o644]


@pytest.mark.parametrize("count", [4, 5])
def test_a_word_is_stored_only_if_five_threads_have_it(nnsim, count):
    raws = [raw for _, raw in list_filed_messages()]
    for index in range(9):
        raws += [
            message(f"{'AW: ' * index}[list] Wi-Fi", f"{index} samesubject"),
            message(f"s{index}", "samereferences", References=f"<root@x> <{index}@x>"),
            message(f"Re: t{index % count}", f"{index} separatethreads"),
        ]
    for index, raw in enumerate(raws):
        deliver(nnsim.directory / "Mail" / "ab"[index % 2], f"cur/{index}:2,S", raw)
    model = nnsim.train_model("Mail")
    assert b"samesubject" not in model and b"samereferences" not in model
    assert (b"separatethreads" in model) == (count == 5)

    lines = [("travel", "copied")] * 9 + [("spam", f"{index} distinct") for index in range(count)]
    model = nnsim.train_model(nnsim.write("a.txt", format_lines(ROWS + lines)))
    assert b"copied" not in model and (b"distinct" in model) == (count == 5)
