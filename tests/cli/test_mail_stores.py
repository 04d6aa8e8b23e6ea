"""Finding the messages and their labels in mailboxes as programs leave them."""

import base64
import bz2
import gzip
import lzma
import mailbox
import os
import subprocess

import pytest
from conftest import PROGRAM, skip_if_sanitized, strip_provenance
from mail_samples import (
    ENVELOPE,
    FOLDERS,
    count_mail_labels,
    create_filed_store,
    deliver,
    list_filed_messages,
    make_maildir,
    make_topic_message,
    mbox,
    message,
    rows,
)

EACH = dict.fromkeys(FOLDERS, 12)
NOTE = message()


def write_files(nnsim, name, change=lambda raw: raw):
    for number, (label, raw) in enumerate(list_filed_messages()):
        nnsim.write(name.format(label, f"{number:03}"), change(raw))


def write_mboxes(nnsim, name, change=lambda raw: raw):
    for label in FOLDERS:
        nnsim.write(
            name.format(label), change(mbox(r for f, r in list_filed_messages() if f == label))
        )


def write_takeout(nnsim):
    stamped = (
        f"X-Gmail-Labels: Opened,{f},Category Updates\n".encode() + r
        for f, r in list_filed_messages()
    )
    export = mbox(stamped, b"From 1712345678901234567@xxx Mon Jan 01 00:00:00 +0000 2024\n")
    nnsim.write("mail/Mail/All mail Including Spam and Trash.mbox", export.replace(b"\n", b"\r\n"))
    nnsim.write("mail/Mail/User Settings/Filters.json", "{}")
    nnsim.write("mail/archive_browser.html", "<html>")


def write_with_python(nnsim):
    store = mailbox.Maildir(nnsim.directory / "mail")
    for number, (label, raw) in enumerate(list_filed_messages()):
        folder = store.add_folder(label)
        new = nnsim.directory / "mail" / f".{label}" / "new"
        (new / folder.add(raw)).rename(new / f"{number:03}")


STORES = {
    "maildir++": write_with_python,
    "nested maildirs": lambda n: create_filed_store(n.directory / "mail", "{}"),
    "maildirs without their empty parts": lambda n: write_files(n, "mail/{}/cur/{}:2,S"),
    "gzip in a maildir": lambda n: write_files(n, "mail/.{}/cur/{}:2,SZ", gzip.compress),
    "xz files": lambda n: write_files(n, "mail/{}/{}", lambda raw: lzma.compress(raw, preset=0)),
    "eml files": lambda n: write_files(n, "mail/{}/{}.eml"),
    "files without extensions": lambda n: write_files(n, "mail/{}/{}"),
    "files with from lines": lambda n: write_files(n, "mail/{}/{}", lambda raw: ENVELOPE + raw),
    "mboxes": lambda n: write_mboxes(n, "mail/{}.mbox"),
    "mboxes without extensions": lambda n: write_mboxes(n, "mail/{}"),
    "gzip mboxes": lambda n: write_mboxes(n, "mail/{}.mbox.gz", gzip.compress),
    "crlf mboxes": lambda n: write_mboxes(n, "mail/{}", lambda raw: raw.replace(b"\n", b"\r\n")),
    "mboxes with no last line end": lambda n: write_mboxes(n, "mail/{}", bytes.rstrip),
    "mboxes with a mark": lambda n: write_mboxes(n, "mail/{}", lambda r: b"\xef\xbb\xbf\n" + r),
    "apple mail": lambda n: write_mboxes(n, "mail/{}.mbox/mbox"),
    "takeout": write_takeout,
}


@pytest.mark.parametrize("store", STORES)
def test_every_store_gives_the_same_model(nnsim, mail_model, store):
    STORES[store](nnsim)
    assert nnsim.train_model("mail") == strip_provenance(mail_model.read_bytes())


def test_named_files_and_folders_give_their_names(nnsim):
    write_mboxes(nnsim, "{}.mbox")
    assert count_mail_labels(nnsim, *(f"{label}.mbox" for label in FOLDERS)) == EACH
    write_files(nnsim, "{}/{}", lambda raw: ENVELOPE + raw)
    assert count_mail_labels(nnsim, *FOLDERS) == EACH
    assert count_mail_labels(nnsim, *nnsim.directory.glob("*/0*")) == EACH
    store = create_filed_store(nnsim.directory / "Maildir")
    assert count_mail_labels(nnsim, *(store / f".{label}" for label in FOLDERS)) == EACH


def test_results_are_the_same_at_any_thread_count(nnsim, mail_model):
    messages = [make_topic_message(FOLDERS[n % len(FOLDERS)], n % 7) for n in range(35)] * 150
    nnsim.write("all.mbox", mbox(messages))
    results = nnsim("simulate", mail_model, "all.mbox", "--threads", 1)
    assert results == nnsim("simulate", mail_model, "all.mbox", "--threads", 5)
    assert [row[1] for row in rows(results)] == [
        FOLDERS[n % 35 % len(FOLDERS)] for n in range(5250)
    ]
    lines = nnsim.read("all.mbox").splitlines(keepends=True)
    starts = [f"all.mbox:{n}" for n, line in enumerate(lines, 1) if line == ENVELOPE]
    assert [row[0] for row in rows(results)] == starts


def test_mail_comes_through_a_pipe_and_beside_other_inputs(nnsim, mail_model):
    first, second = make_topic_message("travel", 0), make_topic_message("spam", 0)
    piped = nnsim("simulate", mail_model, "-", stdin=gzip.compress(mbox([first, second])))
    assert [row[1] for row in rows(piped)] == ["travel", "spam"]
    [[name, label, _]] = rows(nnsim("simulate", mail_model, "-", stdin=first))
    assert (name, label) == ("standard input", "travel")
    nnsim.write("more.txt", "__label__spam win\n")
    nnsim.write("texts/spam/1", "win")
    nnsim.write("travel/1.eml", first)
    assert count_mail_labels(nnsim, "more.txt", "travel", "texts") == {"spam": 2, "travel": 1}
    nnsim("train", "more.txt", "travel", "texts", "travel/1.eml", "more.txt")
    assert "from 5 documents" in nnsim.stderr


def test_text_that_resembles_mail_is_not_mail(nnsim, model):
    for text in ("Subject: one\nSubject: two\n", "From here on\nNote: two\n", "From: a\nFrom: b\n"):
        assert len(rows(nnsim("simulate", model, nnsim.write("lines", text)))) == 2
    for label in ("cur", "old"):
        nnsim.write(f"texts/{label}/1", "Subject: dollars\n\ntext")
    assert count_mail_labels(nnsim, "texts") == {"cur": 1, "old": 1}
    assert nnsim.report["inputs"][0]["format"] == "documents"


PROSE = (
    "From here on it is easy.\n\n"
    "From the desk of the director\nNote: read this\n\n"
    "From 10:30 on 5 May 2024 we are closed\nAgenda: none\n\n"
    "From Bob, who wrote\nFrom: bob@example.org\nSubject: hello\n\n"
    "From bob@example.org Mon Jan  1 10:00:00 2024\nis what a separator looks like\n"
)


@pytest.mark.parametrize(
    "envelope",
    [ENVELOPE, b"From - Mon Jan 01 10:00:00 2024\n", b"From \n", b"From MAILER-DAEMON\n"],
)
def test_prose_starts_no_message(nnsim, envelope):
    nnsim.write("a.mbox", mbox([message(body=PROSE)] * 3, envelope))
    assert count_mail_labels(nnsim, "a.mbox") == {"a": 3}


def test_quoted_from_lines_lose_one_mark(nnsim):
    nnsim.write("b.mbox", mbox([NOTE]))
    nnsim.write("a.mbox", mbox([message(body=">From here\n>>From there\nx >From\n")]))
    nnsim.write("a/1.eml", message(body="From here\n>From there\nx >From\n"))
    assert nnsim.train_model("a.mbox", "b.mbox") == nnsim.train_model("a", "b.mbox")


def test_content_length_counts_only_where_it_is_right(nnsim):
    def with_length(body, error=0):
        return b"From: a@b\nContent-Length: %d\n\n%s" % (len(body) + error, body)

    inner = b"see:\n\n" + ENVELOPE + NOTE
    nnsim.write("a.mbox", mbox([with_length(inner), NOTE, with_length(inner)]))
    assert count_mail_labels(nnsim, "a.mbox") == {"a": 3}
    nnsim.write("a.mbox", mbox(with_length(b"words\n", error) for error in (-3, 9, 10**30, 999)))
    assert count_mail_labels(nnsim, "a.mbox") == {"a": 4}


def test_a_servers_data_and_deleted_messages_are_counted_and_not_learned(nnsim):
    internal = b"X-IMAP: 1 2\nSubject: DON'T DELETE THIS MESSAGE -- FOLDER INTERNAL DATA\n"
    marks = (internal, b"", b"X-Mozilla-Status: 0009\n", b"X-Status: AD\n")
    nnsim.write("a.mbox", mbox(mark + NOTE for mark in marks))
    deliver(nnsim.directory / "b", "cur/1:2,ST", NOTE)
    deliver(nnsim.directory / "b", "cur/2:2,S", NOTE)
    assert count_mail_labels(nnsim, "a.mbox", "b") == {"a": 1, "b": 1}
    assert (nnsim.problems["folder_data"], nnsim.problems["deleted_messages"]) == (1, 3)


def test_a_first_message_with_a_servers_field_is_still_mail(nnsim):
    assert count_mail_labels(nnsim, nnsim.write("a.mbox", mbox([b"X-IMAP: 1 2\n" + NOTE]))) == {
        "a": 1
    }


def test_a_file_that_is_no_mbox_or_is_cut_short_is_an_error(nnsim, mail_model):
    nnsim.assert_fails(
        "check", nnsim.write("a.mbox", NOTE), expected_stderr=["a.mbox:1:", "--input-format mail"]
    )
    whole = gzip.compress(mbox(make_topic_message("spam", n) for n in range(50)))
    nnsim.write("a.mbox.gz", whole[:-200])
    nnsim.assert_fails(
        "simulate", mail_model, "a.mbox.gz", expected_stderr=["a.mbox.gz:", "truncated"]
    )


def test_thunderbirds_folders_nest(nnsim):
    for name, count in {"Inbox": 2, "Work": 2, "Work.sbd/v1.2": 1, "Work.sbd/Empty": 0}.items():
        nnsim.write(f"mail/{name}", mbox([NOTE] * count))
        nnsim.write(f"mail/{name}.msf", "// <!-- <mdb:mork:z v=1.4/> -->")
    assert count_mail_labels(nnsim, "mail") == {"Inbox": 2, "Work": 2, "Work/v1.2": 1}
    assert nnsim.problems["passed_over"] == 4


def test_several_messages_in_one_file_are_noticed(nnsim):
    for number in range(9):
        nnsim.write(f"mail/a/{number}", NOTE)
    nnsim.write("mail/a/joined", mbox([NOTE, NOTE]))
    assert count_mail_labels(nnsim, "mail") == {"a": 10}
    assert nnsim.problems["joined_messages"] == 1


def takeout(nnsim, *lists):
    return nnsim.write("All.mbox", mbox(b"X-Gmail-Labels: " + one + b"\n" + NOTE for one in lists))


def test_gmail_labels_are_decoded_and_then_split(nnsim):
    encoded = base64.b64encode('Büro/Café,Opened,"Läden, Märkte"'.encode())
    export = takeout(nnsim, b"=?UTF-8?B?%s?=" % encoded, b'Unread,Big\n plans,"say ""hi"""')
    found = count_mail_labels(nnsim, export)
    assert set(found) == {"Büro/Café", "Läden, Märkte", "Big plans", 'say "hi"'}


def test_gmail_states_are_no_labels_and_flags_choose_others(nnsim):
    states = b"Inbox,Sent,Archived,Opened,Unread,Important,Starred,Category Updates"
    export = takeout(nnsim, states, b"Work,Opened", b"Spam,Unread", b"Work/Tax,Urgent")
    assert set(count_mail_labels(nnsim, export)) == {"Inbox", "Work", "Spam", "Work/Tax", "Urgent"}
    assert "Urgent" not in count_mail_labels(nnsim, export, "--skip-folder", "Urg*")
    found = count_mail_labels(
        nnsim, export, "--folder", "work", "--folder", "Inbox", "--folder", "Wrok"
    )
    assert set(found) == {"Work", "Work/Tax", "Inbox"}
    assert nnsim.problems["unknown_folder"] == 1


def test_a_sender_cannot_label_a_message_in_an_ordinary_mbox(nnsim):
    nnsim.write("a.mbox", mbox([NOTE, b"X-Gmail-Labels: Forged\n" + NOTE]))
    assert count_mail_labels(nnsim, "a.mbox") == {"a": 2}


def test_only_cur_and_new_are_read(nnsim):
    store = create_filed_store(nnsim.directory / "mail")
    for name in ("dovecot.index.log", "dovecot-uidlist", "tmp/1", "cur/.lock", "fts/1", ".git/1"):
        nnsim.write(f"mail/{name}", NOTE)
        nnsim.write(f"mail/.spam/{name}", NOTE)
    os.mkfifo(store / ".spam/cur/pipe")
    (store / ".alias").symlink_to(".spam")
    (store / ".spam/loop").symlink_to("..")
    assert count_mail_labels(nnsim, "mail") == EACH
    assert nnsim.problems == {}


def test_folder_names_are_decoded_and_special_ones_left_out(nnsim):
    names = {
        ".Fl&APw-ge": "Flüge",
        ".&ZeVnLIqe-.&U,BTFw-": "日本語/台北",
        ".A&-B": "A&B",
        ".R&D-Team": "R&D-Team",
        ".Café": "Café",
        ".INBOX.Work": "INBOX/Work",
        ".Work.Important": "Work/Important",
        ".Junk": "Junk",
    }
    special = ("", ".Sent", ".INBOX.Drafts", ".Trash.Old", ".Deleted Items", ".[Gmail].Starred")
    for name in (*names, *special):
        deliver(nnsim.directory / "mail" / name, "cur/1:2,", NOTE)
    assert set(count_mail_labels(nnsim, "mail")) == {"INBOX", *names.values()}
    assert nnsim.problems["unlearned_folders"] == len(special) - 1
    assert len(count_mail_labels(nnsim, "mail", "--folder", "*")) == len(names) + len(special)


def test_a_store_with_nothing_filed_says_so(nnsim, mail_model):
    make_maildir(nnsim.directory / "mail/.Work")
    nnsim.assert_fails("train", "mail", expected_stderr=["mail/: there are no messages"])
    assert nnsim("simulate", mail_model, "mail") == ""
    deliver(nnsim.directory / "mail", "new/1", NOTE)
    nnsim.assert_fails("train", "mail", expected_stderr=["'INBOX'", "--folder"])
    deliver(nnsim.directory / "mail/.Work", "new/1", NOTE)
    nnsim.assert_fails("train", "mail", expected_stderr=["the one label 'Work'"])
    nnsim.assert_fails(
        "simulate", mail_model, nnsim.write("a.mbox", ""), expected_stderr=["a.mbox", "empty"]
    )
    assert nnsim("sort", mail_model, "a.mbox") == ""


def test_carriage_returns_alone_are_refused(nnsim, mail_model):
    nnsim.write("box", mbox([NOTE, NOTE]).replace(b"\n", b"\r"))
    nnsim.assert_fails(
        "simulate", mail_model, "box", expected_stderr=["box:1:", "carriage return", "tr "]
    )
    assert nnsim("simulate", mail_model, nnsim.write("one", NOTE.replace(b"\n", b"\r"))) == "one\n"
    assert "carriage return" in nnsim.stderr


def test_a_broken_message_stops_nothing(nnsim, mail_model):
    store = create_filed_store(nnsim.directory / "mail")
    broken = (b"", bz2.compress(NOTE), gzip.compress(NOTE)[:-20], b"\x1f\x8b junk", b"no header")
    for number, raw in enumerate(broken):
        deliver(store / ".spam", f"new/{number}", raw)
    (store / ".spam/new/link").symlink_to("nowhere")
    assert nnsim.train_model("mail") == strip_provenance(mail_model.read_bytes())
    assert "6 bad records skipped; in the first, the file is empty" in nnsim.stderr
    assert count_mail_labels(nnsim, "mail") == EACH
    results = rows(nnsim("simulate", mail_model, "mail/.spam"))
    assert [len(row) for row in results] == [3] * 12 + [1] * 6


def test_a_name_that_is_not_utf8_is_read(nnsim, mail_model):
    deliver(nnsim.directory / "mail" / os.fsdecode(b".caf\xe9"), os.fsdecode(b"new/\xe9"), NOTE)
    assert count_mail_labels(nnsim, "mail") == {"caf?": 1}
    assert "new/?" in nnsim("simulate", mail_model, "mail", "--format", "jsonl")


def test_a_message_beyond_the_size_limit_is_classified_by_its_start(nnsim, mail_model):
    head = b"From: news@travel.example\nContent-Type: application/pdf\n\n"
    nnsim.write(
        "a.mbox", mbox([head + (b"x" * 1023 + b"\n") * (65 << 10), make_topic_message("spam", 0)])
    )
    assert [row[1] for row in rows(nnsim("simulate", mail_model, "a.mbox"))] == ["travel", "spam"]
    assert "1 message truncated to 64 MiB" in nnsim.stderr


def test_a_message_is_never_the_output(nnsim, mail_model):
    path = deliver(nnsim.directory / "mail", "new/1", NOTE)
    nnsim.assert_fails(
        "simulate", mail_model, "mail", "-o", path, expected_stderr=["also an input"]
    )
    assert path.read_bytes() == NOTE


def test_memory_does_not_grow_with_an_mbox(nnsim, mail_model):
    skip_if_sanitized("a sanitizer holds on to freed memory")

    def peak_kilobytes(copies):
        nnsim.write("a.mbox", mbox([message(body="some words here\n" * 300)]) * copies)
        command = ["/usr/bin/time", "-f", "%M", PROGRAM, "simulate", mail_model, "a.mbox"]
        result = subprocess.run(
            [*command, "--threads", "2"], cwd=nnsim.directory, capture_output=True
        )
        assert len(result.stdout.splitlines()) == copies
        return int(result.stderr.split()[-1])

    # The second is 45 MB larger.
    assert peak_kilobytes(10_000) < peak_kilobytes(1000) + 5000
