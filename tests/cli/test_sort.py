"""What sort moves, and what --undo puts back."""

import gzip
import json
import os
import shutil

import pytest
from conftest import ROOT
from mail_samples import (
    ENVELOPE,
    FOLDERS,
    contents,
    create_filed_store,
    deliver,
    make_maildir,
    make_topic_message,
    mbox,
    message,
    rows,
)

TRAVEL, SPAM = make_topic_message("travel", 100), make_topic_message("spam", 100)
EVERYTHING = ("--apply", "--threshold", 0)


@pytest.fixture
def store(nnsim):
    for label in FOLDERS:
        make_maildir(nnsim.directory / "Maildir" / f".{label}")
    return make_maildir(nnsim.directory / "Maildir")


@pytest.fixture
def sort(nnsim, mail_model, store):
    """Returns the fates."""
    return lambda: [row[0] for row in rows(nnsim("sort", mail_model, store, *EVERYTHING))]


def get_model(nnsim, label):
    """It gives that label to TRAVEL."""
    records = ({"text": TRAVEL.decode(), "label": label}, {"text": "zzz", "label": "other"})
    nnsim("train", nnsim.write("labels.jsonl", "\n".join(map(json.dumps, records))))
    return "labels.nnsim"


def test_from_a_mailbox_to_sorted_mail_with_no_flags(nnsim):
    store = create_filed_store(nnsim.directory / "Maildir")
    deliver(store, "new/1.a", TRAVEL)
    deliver(store, "new/2.a", message("Qwerty", "zxcv", "nobody@nowhere"))
    nnsim("train", "Maildir")
    before = sorted(store.rglob("*")), contents(store)
    plan = nnsim("sort", "Maildir.nnsim", "Maildir")
    assert (sorted(store.rglob("*")), contents(store)) == before
    assert "would move 1 of 2 messages" in nnsim.stderr
    first, second = rows(plan)
    assert (first[:2], first[3]) == (["move", "travel"], "Maildir/new/1.a")
    assert (second[0], second[4]) == ("stay:unsure", "Qwerty")

    assert nnsim("sort", "Maildir.nnsim", "Maildir", "--apply") == plan
    assert set(contents(store)) ^ set(before[1]) == {"new/1.a", ".travel/new/1.a"}
    assert nnsim("sort", "--undo", "Maildir") == "Maildir/.travel/new/1.a\tMaildir/new/1.a\n"
    assert contents(store) == before[1]


@pytest.mark.parametrize(
    ("name", "moved"),
    [
        ("cur/1.a:2,FRS", "cur/1.a:2,FRS"),
        ("cur/1.a,U=7:2,S", "cur/1.a:2,S"),
        ("new/1.a,U=7", "new/1.a"),
        ("cur/1_0.a,U=7,FMD5=7e33429f656f1e6e9d79b29c3f82c57e!2,S", "cur/1_0.a!2,S"),
        ("cur/1.a,S=10,U=7,W=12:2,", "cur/1.a,S=10,W=12:2,"),
        (os.fsdecode(b"new/1 %41\t\n\xe9"), os.fsdecode(b"new/1 %41\t\n\xe9")),
    ],
)
def test_a_move_keeps_bytes_flags_and_time_and_drops_the_uid(nnsim, store, sort, name, moved):
    deliver(store, name, TRAVEL)
    [kept] = contents(store).values()
    assert sort() == ["move"]
    assert contents(store) == {f".travel/{moved}": kept}
    nnsim("sort", "--undo", store)
    assert contents(store) == {moved: kept}


def test_a_compressed_message_moves_as_it_is(store, sort):
    raw = gzip.compress(TRAVEL)
    deliver(store, "cur/1:2,S", raw)
    assert sort() == ["move"]
    assert (store / ".travel/cur/1:2,S").read_bytes() == raw


def test_a_name_that_is_taken_is_not_used(nnsim, store, sort):
    deliver(store / ".travel", "cur/1.a:2,R", b"earlier")
    deliver(store, "new/1.a", TRAVEL)
    deliver(store, "cur/1.a:2,R", make_topic_message("travel", 101))
    before = contents(store)
    assert sort() == ["move", "move"]
    after = contents(store)
    assert sorted(after.values()) == sorted(before.values())
    assert len({path.split("/")[2].split(":")[0] for path in after}) == 3
    deliver(store, "new/1.a", b"later")
    nnsim("sort", "--undo", store)
    assert (store / "new/1.a").read_bytes() == b"later"
    assert [path for path in contents(store) if "travel" in path] == [".travel/cur/1.a:2,R"]
    assert len(contents(store)) == 4


def test_dovecots_folders_get_fresh_names_and_their_own_keywords(nnsim, store, sort):
    for folder, keywords in ((store, "0 $Todo\n1 $Later\n"), (store / ".travel", "2 $Todo\n")):
        (folder / "dovecot-keywords").write_text(keywords)
        (folder / "dovecot-uidlist").write_text("3 V1 N1\n")
    deliver(store, "cur/17.a,S=5:2,Sab", TRAVEL)
    sort()
    [moved] = contents(store)
    assert moved.startswith(".travel/cur/17.R") and moved.endswith(",S=5:2,Sac")
    assert (store / ".travel/dovecot-keywords").read_text() == "0 $Later\n2 $Todo\n"
    nnsim("sort", "--undo", store)
    [back] = contents(store)
    assert back.startswith("cur/17.R") and back.endswith(",S=5:2,Sab")


def test_deleted_unreadable_and_linked_messages_stay(store, sort):
    deliver(store, "cur/1:2,ST", TRAVEL)
    deliver(store, "cur/2:2,", b"")
    (store / "cur/3:2,").symlink_to("1:2,ST")
    before = contents(store)
    assert sort() == ["stay:deleted", "stay:unreadable", "stay:changed"]
    assert contents(store) == before


@pytest.mark.parametrize(
    ("existing", "label", "folder"),
    [
        (["", ".Fl&APw-ge"], "Flüge", ".Fl&APw-ge"),
        (["", ".Flu\u0308ge"], "Flüge", ".Flu\u0308ge"),
        (["", ".Lists.Debian"], "lists/debian", ".Lists.Debian"),
        (["", ".sci.med"], "sci.med", ".sci.med"),
        (["INBOX", "Lists/Debian"], "Lists/Debian", "Lists/Debian"),
        ([""], "Büro/R&D 台北", ".B&APw-ro.R&-D &U,BTFw-"),
        (["", ".Café"], "Büro", ".Büro"),
        (["Inbox", "Work"], "Lists/Debian", "Lists/Debian"),
    ],
)
def test_a_label_finds_its_folder_or_makes_it(nnsim, existing, label, folder):
    store = nnsim.directory / "Mail"
    for name in existing:
        make_maildir(store / name)
    store.chmod(0o700)
    deliver(store / existing[0], "new/1", TRAVEL)
    nnsim("sort", get_model(nnsim, label), store, *EVERYTHING)
    assert list(contents(store)) == [f"{folder}/new/1"]
    assert {path.parent for path in store.rglob("tmp")} == {store / n for n in (*existing, folder)}
    assert ("created the folder" in nnsim.stderr) == (folder not in existing)
    assert folder in existing or (store / folder).stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("inbox", ["", "INBOX"])
def test_nothing_is_written_outside_the_store(nnsim, inbox):
    store = nnsim.directory / "home/Mail"
    deliver(store / inbox, "new/1", TRAVEL)
    outside = make_maildir(nnsim.directory / "home/outside")
    (store / ("linked" if inbox else ".linked")).symlink_to(outside)
    nnsim.write("home/in.mbox", mbox([TRAVEL]))
    labels = ["../outside", "..", ".", str(outside), "a/../../outside", "a//b", "a\nb", "x" * 300]
    for label in (*labels, "linked", *(["linked/sub", "INBOX/cur"] if inbox else [])):
        before = set(store.parent.rglob("*"))
        [[fate, *_]] = rows(nnsim("sort", get_model(nnsim, label), store, *EVERYTHING))
        assert fate == "stay:no-folder", label
        assert set(store.parent.rglob("*")) - before <= {store / "nnsim-journal"}
        if label in labels:
            nnsim("sort", "labels.nnsim", "home/in.mbox", *EVERYTHING)
            added = {path.name for path in set(store.parent.rglob("*")) - before}
            assert added - {"nnsim-journal"} == {"in.sorted", "INBOX.mbox"}
            shutil.rmtree(store.parent / "in.sorted")


def test_a_label_for_the_inbox_moves_nothing(nnsim, store):
    deliver(store, "new/1", TRAVEL)
    assert rows(nnsim("sort", get_model(nnsim, "Inbox"), store, *EVERYTHING))[0][0] == "stay:inbox"


def test_undo_follows_what_clients_and_sync_programs_do(nnsim, store, sort):
    for number in range(5):
        deliver(store, f"new/{number}.a", make_topic_message("travel", number))
    sort()
    travel = store / ".travel"
    (travel / "new/0.a").rename(travel / "cur/0.a,U=3:2,RS")
    (travel / "new/1.a").rename(travel / "cur/99_0.other,U=4,FMD5=ab:2,F")
    (travel / "new/2.a").rename(store / ".spam/new/2.a")
    (travel / "new/3.a").rename(travel / "cur/3.a:2,T")
    (travel / "new/4.a").unlink()
    nnsim("sort", "--undo", store)
    assert "skipped 3 messages" in nnsim.stderr
    kept = {".spam/new/2.a", ".travel/cur/3.a:2,T"}
    assert set(contents(store)) == {"cur/0.a:2,RS", "cur/1.a:2,F", *kept}
    assert nnsim("sort", "--undo", store) == ""
    assert sort() == ["move", "move"]


@pytest.mark.parametrize("way", ["rename", "download", "copy and mark"])
def test_a_message_that_the_user_moved_back_is_left_alone(nnsim, store, sort, way):
    deliver(store, "new/1.a", TRAVEL)
    sort()
    moved = store / ".travel/new/1.a"
    if way == "rename":
        moved.rename(store / "new/1.a")
    elif way == "download":
        moved.unlink()
        deliver(store, "cur/9.b,U=9:2,S", b"X-TUID: abc\r\n" + TRAVEL.replace(b"\n", b"\r\n"), 5)
    else:
        moved.rename(store / ".travel/cur/1.a:2,T")
        deliver(store, "cur/9.b:2,", TRAVEL)
    before = contents(store)
    assert sort() == ["stay:moved-back"]
    assert nnsim("sort", "--undo", store) == ""
    assert sort() == ["stay:moved-back"]
    assert contents(store) == before


def test_a_message_stays_if_its_folder_has_no_free_keyword_letter(store, sort):
    (store / "dovecot-keywords").write_text("0 $Todo\n")
    (store / ".travel/dovecot-keywords").write_text("".join(f"{n} k{n}\n" for n in range(26)))
    deliver(store, "cur/1:2,a", TRAVEL)
    assert sort() == ["stay:keyword"]


def test_keyword_letters_that_no_file_defines_are_kept(store, sort):
    deliver(store, "cur/1:2,Sb", TRAVEL)
    sort()
    assert list(contents(store)) == [".travel/cur/1:2,Sb"]


def test_thunderbirds_maildir_store_is_refused(nnsim, mail_model):
    path = deliver(nnsim.directory / "Local/Inbox", "cur/1.eml", TRAVEL)
    nnsim.write("Local/Inbox.msf", "// <!-- <mdb:mork:z v=1.4/> -->")
    nnsim.assert_fails("sort", mail_model, "Local", *EVERYTHING, expected_stderr=["Thunderbird"])
    assert path.exists()


@pytest.mark.parametrize("field", [b"X-Mozilla-Status: 0009", b"X-Status: D"])
def test_a_deleted_message_of_an_mbox_stays(nnsim, mail_model, field):
    path = nnsim.write("in.mbox", mbox([field + b"\n" + TRAVEL, TRAVEL]))
    plan = rows(nnsim("sort", mail_model, path, "--threshold", 0))
    assert [row[0] for row in plan] == ["stay:deleted", "move"]


def test_a_second_copy_of_a_message_is_sorted_too(nnsim, store, sort):
    for name in ("new/1", "new/2"):
        deliver(store, name, TRAVEL)
        assert sort() == ["move"]
    nnsim("sort", "--undo", store, "--all")
    assert set(contents(store)) == {"new/1", "new/2"}


def test_undo_takes_the_latest_runs_or_all(nnsim, store, sort):
    for number in range(5):
        deliver(store, f"new/{number}", make_topic_message("spam", number))
        sort()
        sort()
    for flags, inbox in (([], "4"), (["--runs", 2], "234"), (["--all"], "01234")):
        nnsim("sort", "--undo", store, *flags)
        assert sorted(os.listdir(store / "new")) == list(inbox)


def test_undo_follows_a_message_through_two_sorts(nnsim, store, sort):
    for folder in (store / ".travel", store / ".spam"):
        (folder / "dovecot-uidlist").touch()
    deliver(store, "new/1", TRAVEL)
    before = contents(store)
    sort()
    nnsim("sort", get_model(nnsim, "spam"), store, "--inbox", "travel", *EVERYTHING)
    assert len(os.listdir(store / ".spam/new")) == 1
    nnsim("sort", "--undo", store, "--all")
    assert contents(store) == before


def test_a_released_journal_is_still_read(nnsim, store, sort):
    """Its moves: made; undone; made, and moved back by the user; stopped after the rename; stopped
    before it; and a line that was cut short."""
    shutil.copy(ROOT / "tests/released/journal-1.tsv", store / "nnsim-journal")
    raws = [b"From: news@travel.example\nMessage-ID: <%d@x>\n\nflight\n" % n for n in range(5)]
    now = [".travel/cur/other:2,S", "new/1", "cur/again:2,", ".travel/new/3", "new/4"]
    for path, raw in zip(now, raws, strict=True):
        deliver(store, path, raw)
    nnsim("sort", "--undo", store, "--all")
    found = {path: raw for path, (raw, _) in contents(store).items()}
    assert found == dict(zip(["cur/0 %é:2,S", *now[1:3], "new/3", "new/4"], raws, strict=True))
    # They all have the sender of the message that was moved back.
    deliver(store, "new/5", TRAVEL.replace(b"news@", b"other@"))
    assert sort() == ["stay:moved-back"] * 5 + ["move"]
    assert (store / "nnsim-journal").read_text().startswith("nnsim-journal\t2\n")


@pytest.mark.parametrize(
    ("journal", "expected_stderr"),
    [
        ("nnsim-journal\t3\n", ["version 3", "up to 2"]),
        ("something else\n", ["nnsim-journal:1:", "damaged"]),
        ("nnsim-journal\t1\nmoved\t1\n", ["nnsim-journal:2:", "damaged"]),
        ("nnsim-journal\t1\nmove\t1\t0\t1\t1\t%2E./new/1\tnew/1\n", ["nnsim-journal:2:"]),
    ],
)
def test_a_newer_or_damaged_journal_is_refused(nnsim, mail_model, store, journal, expected_stderr):
    deliver(store, "new/1", TRAVEL)
    (store / "nnsim-journal").write_text(journal)
    nnsim.assert_fails("sort", "--undo", store, expected_stderr=expected_stderr)
    nnsim.assert_fails("sort", mail_model, store, *EVERYTHING, expected_stderr=expected_stderr)
    assert list(contents(store)) == ["new/1"]
    assert (store / "nnsim-journal").read_text() == journal


def test_an_mbox_is_split_and_never_rewritten(nnsim, mail_model):
    travel = ENVELOPE + TRAVEL + b">From here\nFrom there\n\n"
    spam = (ENVELOPE + SPAM + b"\n").replace(b"\n", b"\r\n")
    unsure = ENVELOPE + message("Qwerty", "zxcv", "nobody@nowhere").rstrip()
    whole = travel + spam + travel + unsure
    nnsim.write("in.mbox", whole)
    plan = nnsim("sort", mail_model, "in.mbox")
    assert os.listdir(nnsim.directory) == ["in.mbox"]
    assert nnsim("sort", mail_model, "in.mbox", "--apply") == plan
    nnsim("sort", mail_model, "-", "--apply", "-o", "piped/", stdin=gzip.compress(whole))
    for folder in ("in.sorted", "piped"):
        written = {path.name: path.read_bytes() for path in (nnsim.directory / folder).iterdir()}
        assert written == {"travel.mbox": travel * 2, "spam.mbox": spam, "INBOX.mbox": unsure}
    nnsim.assert_fails(
        "sort", mail_model, "in.mbox", "--apply", expected_stderr=["in.sorted", "never overwrites"]
    )
    assert nnsim.read("in.mbox") == whole


def test_mistakes_are_named(nnsim, mail_model, store):
    nnsim.write("loose/1.eml", TRAVEL)
    make_maildir(nnsim.directory / "Mail/INBOX")
    for arguments, words in (
        ([mail_model, "loose"], "not a Maildir"),
        ([mail_model, "loose/1.eml"], "not an mbox"),
        ([mail_model, "missing"], "missing: cannot open"),
        ([mail_model, "Mail/INBOX"], "whole store"),
        ([mail_model, "Maildir/.spam"], "whole store"),
        ([mail_model, store, "--inbox", "Post"], "no folder called 'Post'"),
        (["--undo", "missing"], "missing: cannot open"),
    ):
        nnsim.assert_fails("sort", *arguments, expected_stderr=[words])
    for arguments in (
        [store],
        ["--undo", mail_model, store],
        ["--undo", store, "--threshold", 1],
        [mail_model, store, "--runs", 1],
        [mail_model, store, "-o", "out"],
        [mail_model, "-"],
    ):
        nnsim.assert_fails("sort", *arguments, expected_stderr=[], status=2)
    assert nnsim("sort", "--undo", store) == ""
    assert not (store / "nnsim-journal").exists()
