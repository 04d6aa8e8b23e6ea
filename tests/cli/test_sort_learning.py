"""What `train` learns from the inbox, the journal and the model that it replaces."""

import json
import random

import pytest
from mail_samples import deliver, make_maildir, message, rows
from topics import text

INBOX_TOPIC = 2


def make_message(generator, topic, sender=None):
    sender = sender or f"{generator.randrange(200)}@example.org"
    return message(text(generator, [topic], 4, 0.4), text(generator, [topic], 60, 0.4), sender)


def create_store(nnsim, generator):
    store = make_maildir(nnsim.directory / "Maildir")
    for number in range(600):
        topic = number % 3
        folder = store if topic == INBOX_TOPIC else store / f".t{topic}"
        deliver(folder, f"cur/{number}:2,S", make_message(generator, topic))
    return store


def get_labels(nnsim):
    labels = json.loads(nnsim("info", "Maildir.nnsim", "--json"))["labels"]
    return sorted(labels)


@pytest.mark.parametrize("backlog_count", [20, 300])
def test_a_read_and_old_backlog_moves_and_the_inbox_mail_stays(nnsim, backlog_count):
    generator = random.Random(backlog_count)
    store = create_store(nnsim, generator)
    for number in range(backlog_count):
        deliver(
            store, f"cur/backlog-t{number % 2}-{number}:2,S", make_message(generator, number % 2)
        )
    nnsim("train", "Maildir")
    assert "not yet filed" in nnsim.stderr
    for number in range(100):
        deliver(store, f"new/good-{number}", make_message(generator, INBOX_TOPIC))
    moves = [row for row in rows(nnsim("sort", "Maildir.nnsim", "Maildir")) if row[0] == "move"]
    correct_count = sum(f"backlog-{label}-" in path for _, label, _, path, _ in moves)
    assert correct_count >= 0.75 * backlog_count
    assert len(moves) - correct_count <= 2


def test_a_small_inbox_of_one_topic_is_not_taken_for_a_backlog(nnsim):
    generator = random.Random(4)
    store = make_maildir(nnsim.directory / "Maildir")
    for number in range(600):
        folder, topic = (".Junk", 10 + number % 10) if number % 3 else (".t0", 0)
        deliver(store / folder, f"cur/{number}:2,S", make_message(generator, topic))
    for number in range(30):
        deliver(store, f"cur/{number}:2,S", make_message(generator, INBOX_TOPIC))
    nnsim("train", "Maildir")
    plan = rows(nnsim("sort", "Maildir.nnsim", "Maildir"))
    assert sum(row[0] == "move" for row in plan) <= 1


def test_the_model_does_not_depend_on_the_thread_count(nnsim):
    create_store(nnsim, random.Random(1))
    assert nnsim.train_model("Maildir", "--threads", 1) == nnsim.train_model(
        "Maildir", "--threads", 3
    )


def test_a_message_that_was_moved_back_is_learned_and_protects_its_sender(nnsim):
    generator = random.Random(2)
    store = create_store(nnsim, generator)
    nnsim("train", "Maildir")
    deliver(store, "cur/first:2,S", make_message(generator, 0, "Ann <ann@example.net>"))
    nnsim("sort", "Maildir.nnsim", "Maildir", "--apply")
    (store / ".t0/cur/first:2,S").rename(store / "cur/first:2,S")
    nnsim("train", "Maildir")
    assert "not yet filed" not in nnsim.stderr

    nnsim("sort", "Maildir.nnsim", "Maildir", "--apply")
    (store / "cur/first:2,S").unlink()
    deliver(store, "new/1", make_message(generator, 0, "ANN@example.net"))
    deliver(store, "new/2", make_message(generator, 1, "ann@example.net"))
    deliver(store, "new/3", make_message(generator, 0, "bob@example.net"))
    plan = rows(nnsim("sort", "Maildir.nnsim", "Maildir", "--threshold", 0))
    assert [row[0] for row in plan[-3:]] == ["stay:moved-back", "move", "move"]


def test_retraining_keeps_the_folder_flags_until_others_are_given(nnsim):
    create_store(nnsim, random.Random(3))
    nnsim("train", "Maildir", "--skip-folder", "t1")
    first_model = nnsim.read("Maildir.nnsim")
    nnsim("train", "Maildir")
    assert "--skip-folder" in nnsim.stderr
    assert get_labels(nnsim) == ["INBOX", "t0"] and nnsim.read("Maildir.nnsim") == first_model
    nnsim("train", "Maildir", "--skip-folder", "INBOX")
    assert get_labels(nnsim) == ["t0", "t1"]
