"""sort when it is killed, when the disk is full, and beside other programs."""

import functools
import os
import random
import resource
import shutil
import signal
import subprocess

import pytest
from conftest import PROGRAM
from mail_samples import FOLDERS, contents, deliver, make_maildir, make_topic_message, mbox

MESSAGES = 200


@functools.cache
def inbox():
    """Some twice over. Only the first folder exists at the start."""
    names = ("new/{}.a", "cur/{}.a:2,S")
    return [
        (
            names[n % 2].format(n),
            FOLDERS[n % len(FOLDERS)],
            make_topic_message(FOLDERS[n % len(FOLDERS)], n % 180),
        )
        for n in range(MESSAGES)
    ]


def run_with_fault(fault, at=0):
    library = PROGRAM.with_name("faults.so")
    assert library.exists(), "make build/faults.so"
    return {"LD_PRELOAD": str(library), "NN_FAULT": fault, "NN_FAULT_AT": str(at)}


class Trial:
    def __init__(self, nnsim, model):
        self.nnsim = nnsim
        self.store = nnsim.directory / "Maildir"
        self.sort = ("sort", model, "Maildir", "--apply", "--threshold", 0, "--threads", 1)
        self.undo = ("sort", "--undo", "--all", "Maildir")
        make_maildir(self.store / f".{FOLDERS[0]}")
        for number, (name, _, raw) in enumerate(inbox()):
            deliver(self.store, name, raw, 1_600_000_000 + number)
        self.original = contents(self.store)
        self.unsorted = self.files()
        self.sorted = {f".{label}/{name}": self.unsorted[name] for name, label, _ in inbox()}

    def files(self):
        """A file with the same inode, size and times has the same bytes."""
        found = {}
        for folder in ("", *(f".{label}/" for label in FOLDERS)):
            for part in (folder + "cur", folder + "new"):
                for entry in os.scandir(self.store / part) if (self.store / part).exists() else ():
                    status = entry.stat()
                    found[f"{part}/{entry.name}"] = (
                        status.st_ino,
                        status.st_size,
                        status.st_mtime_ns,
                    )
        return found

    def reset(self):
        """Of an inbox that is whole again."""
        (self.store / "nnsim-journal").unlink(missing_ok=True)
        for label in FOLDERS[1:]:
            shutil.rmtree(self.store / f".{label}", ignore_errors=True)

    def count_calls(self, command):
        self.nnsim(*command, env={**run_with_fault("none"), "NN_FAULT_COUNT": "count"})
        return int(self.nnsim.read("count"))

    def points(self, count, seed):
        """Seeded calls of a sort and of its undo, with all at either end, where most differ."""
        chosen = []
        for calls in (self.count_calls(self.sort), self.count_calls(self.undo)):
            ends = min(count // 4, 25)
            middle = random.Random(seed).sample(range(ends + 1, calls - ends + 1), count - 2 * ends)
            chosen.append([*range(1, ends + 1), *middle, *range(calls - ends + 1, calls + 1)])
        self.reset()
        return chosen

    def fail(self, command, fault, at):
        result = self.nnsim.run(*command, env=run_with_fault(fault, at))
        assert result.returncode == (-signal.SIGKILL if fault == "kill" else 1), (at, result.stderr)
        assert fault == "kill" or b"No space left" in result.stderr
        assert sorted(self.files().values()) == sorted(self.unsorted.values()), at

    def finish(self, command):
        self.nnsim(*command, env=run_with_fault("none"))
        assert self.files() == (self.sorted if command == self.sort else self.unsorted)


@pytest.fixture
def trial(nnsim, mail_model):
    trial = Trial(nnsim, mail_model)
    yield trial
    trial.finish(trial.undo)
    assert contents(trial.store) == trial.original


@pytest.mark.parametrize(("fault", "count"), [("kill", 200), ("full", 20)])
def test_a_stopped_sort_loses_nothing_and_can_be_finished_or_undone(trial, fault, count):
    for number, at in enumerate(trial.points(count, 1)[0]):
        trial.fail(trial.sort, fault, at)
        if number % 2 == 0:
            trial.finish(trial.sort)
        trial.finish(trial.undo)
        trial.reset()


@pytest.mark.parametrize("fault", ["kill", "full"])
def test_a_stopped_undo_can_be_finished_or_sorted_again(trial, fault):
    for number, at in enumerate(trial.points(12, 2)[1]):
        trial.finish(trial.sort)
        trial.fail(trial.undo, fault, at)
        if number % 2 == 0:
            trial.finish(trial.sort)
        trial.finish(trial.undo)
        trial.reset()


def test_nothing_moves_that_the_journal_has_no_room_for(nnsim, trial):
    nnsim.assert_fails(
        *trial.sort, limits=[(resource.RLIMIT_FSIZE, 3000)], expected_stderr=["No message is lost"]
    )
    assert trial.files() == trial.unsorted
    trial.finish(trial.sort)


def test_a_file_system_without_rename_flags_is_sorted(nnsim, trial):
    nnsim(*trial.sort, env=run_with_fault("no-flags"))
    assert trial.files() == trial.sorted


def interrupt_before_moves(trial):
    job = trial.nnsim.start(*trial.sort, env=run_with_fault("stop", 4), stdout=subprocess.PIPE)
    assert os.WIFSTOPPED(os.waitpid(job.pid, os.WUNTRACED)[1])
    assert trial.files() == trial.unsorted
    return job


def test_a_second_sort_waits_for_the_first(nnsim, trial):
    first = interrupt_before_moves(trial)
    second = nnsim.start(*trial.sort, stdout=subprocess.PIPE)
    try:
        with pytest.raises(subprocess.TimeoutExpired):
            second.wait(0.3)
    finally:
        first.send_signal(signal.SIGCONT)
    assert (first.communicate()[0].count(b"move\t"), second.communicate()[0]) == (MESSAGES, b"")
    assert (first.returncode, second.returncode, trial.files()) == (0, 0, trial.sorted)


def test_mail_may_arrive_and_change_during_a_sort(nnsim, mail_model):
    trial = Trial(nnsim, mail_model)
    for label in FOLDERS:
        make_maildir(trial.store / f".{label}")
    job = interrupt_before_moves(trial)
    (trial.store / "new/0.a").rename(trial.store / "cur/0.a:2,S")
    in_the_way = deliver(trial.store / f".{inbox()[2][1]}", "new/2.a", b"Subject: mine\n")
    deliver(trial.store, "new/late", make_topic_message("spam", 999))
    before = sorted(contents(trial.store).values())
    job.send_signal(signal.SIGCONT)
    assert job.communicate()[0].count(b"stay:changed") == 2
    assert nnsim(*trial.sort).count("move\t") == 3
    assert sorted(contents(trial.store).values()) == before
    assert in_the_way.read_bytes() == b"Subject: mine\n"


@pytest.mark.parametrize("fault", ["kill", "full"])
def test_a_split_mbox_appears_whole_or_not_at_all(nnsim, mail_model, fault):
    whole = mbox(raw for _, _, raw in inbox())
    split = ("sort", mail_model, nnsim.write("in.mbox", whole), "--apply")
    for at in (1, 50, MESSAGES + 1):
        assert nnsim.run(*split, env=run_with_fault(fault, at)).returncode != 0
        assert not (nnsim.directory / "in.sorted").exists()
    assert fault == "kill" or os.listdir(nnsim.directory) == ["in.mbox"]
    nnsim(*split)
    assert sum(path.stat().st_size for path in (nnsim.directory / "in.sorted").iterdir()) == len(
        whole
    )
