"""Which messages sort moves with no threshold given."""

import random
import re

import pytest
from mail_samples import deliver, make_maildir, mbox, message, rows
from topics import text


def mail(generator, topic, topical):
    sender = f"{generator.randrange(200)}@example.org"
    return message(
        text(generator, [topic], 4, topical), text(generator, [topic], 60, topical), sender
    )


def train(nnsim, generator, folders, topical):
    store = make_maildir(nnsim.directory / "Maildir")
    for number in range(600):
        topic = number % folders
        deliver(store / f".t{topic}", f"cur/{number}:2,S", mail(generator, topic, topical))
    nnsim("train", "Maildir")


def run_plan(nnsim, messages):
    return rows(nnsim("sort", "Maildir.nnsim", nnsim.write("in.mbox", mbox(messages))))


@pytest.mark.parametrize(("folders", "topical"), [(2, 0.5), (2, 0.3), (6, 0.3)])
def test_mail_of_folders_left_out_of_training_stays(nnsim, folders, topical):
    generator = random.Random(folders)
    train(nnsim, generator, folders, topical)
    strange = run_plan(nnsim, [mail(generator, 10 + number % 10, topical) for number in range(200)])
    assert sum(fate == "move" for fate, *_ in strange) <= 40
    assert "stay:unfamiliar" in {fate for fate, *_ in strange}

    default = run_plan(nnsim, [mail(generator, number % folders, topical) for number in range(300)])
    moves = [row[1] == f"t{n % folders}" for n, row in enumerate(default) if row[0] == "move"]
    expected = int(re.search(r"expect to move (\d+)%", nnsim.stderr)[1])
    assert sum(moves) >= 0.95 * len(moves)
    assert expected - 15 < 100 * len(moves) / len(default)


def test_easy_inbox_mail_does_not_vouch_for_moves_between_like_folders(nnsim):
    generator = random.Random(1)
    store = make_maildir(nnsim.directory / "Maildir")
    for number in range(700):
        folder = [".a", ".b", "", "", "", "", "", "", "", ""][number % 10]
        deliver(store / folder, f"cur/{number}:2,S", mail(generator, 1 if folder else 0, 0.5))
    nnsim("train", "Maildir", "--folder", "INBOX", "--folder", "a", "--folder", "b")
    fates = [row[0] for row in run_plan(nnsim, [mail(generator, 1, 0.5) for _ in range(100)])]
    assert fates.count("move") <= 10 and "expect to move" not in nnsim.stderr


def test_a_model_that_guesses_moves_next_to_nothing(nnsim):
    generator = random.Random(1)
    train(nnsim, generator, 3, 0)
    fates = [row[0] for row in run_plan(nnsim, [mail(generator, 0, 0) for _ in range(100)])]
    assert fates.count("move") <= 2
    assert "--threshold" in nnsim.stderr
