"""Which messages may leave the inbox, and which folders may receive them."""

import json
from email.header import Header

import pytest
from mail_samples import (
    contents,
    count_mail_labels,
    deliver,
    make_maildir,
    make_topic_message,
    mbox,
    message,
    rows,
)

TRAVEL = make_topic_message("travel", 100)
APPLY_FLAGS = ("--apply", "--threshold", 0)
FILE_NAME_BY_PROGRAM = {
    "mbsync": "cur/1.host,U=1:2,S",
    "offlineimap": "cur/1_0.host,U=1,FMD5=7e33429f656f1e6e9d79b29c3f82c57e:2,S",
    "dovecot": "cur/1.host:2,S",
}


def train_model(nnsim, label, other_label="other"):
    """Returns a model that predicts `label` for TRAVEL."""
    records = ({"text": TRAVEL.decode(), "label": label}, {"text": "zzz", "label": other_label})
    nnsim("train", nnsim.write("labels.jsonl", "\n".join(map(json.dumps, records))))
    return "labels.nnsim"


def create_store(nnsim, program, directories):
    """Puts TRAVEL in the first of `directories`, and another message in each of the rest."""
    store = nnsim.directory / "Mail"
    for index, directory in enumerate(directories):
        deliver(store / directory, FILE_NAME_BY_PROGRAM[program], message() if index else TRAVEL)
        if program == "dovecot":
            (store / directory / "dovecot-uidlist").touch()
    return store


def sort_message(nnsim, store, label, *flags, other_label="other"):
    """Returns the Maildir that TRAVEL moves to, or the reason why it stays."""
    before = contents(store)
    model = train_model(nnsim, label, other_label)
    [[fate, *_]] = rows(nnsim("sort", model, store, *APPLY_FLAGS, *flags))
    if fate != "move":
        assert contents(store) == before
        return fate
    [path] = [path for path, (raw, _) in contents(store).items() if raw == TRAVEL]
    return path.rsplit("/", 2)[0]


MULTIPART = "Content-Type: multipart/mixed; boundary=b\n"
PLACEHOLDER_BODY = "Having a size of 327KiB, this message is over the MaxSize limit.\n"


@pytest.mark.parametrize(
    ("fields", "body", "is_partial"),
    [
        ("Subject: [placeholder] Flight\n", PLACEHOLDER_BODY, True),
        ("SUBJECT:[placeholder] \r\n =?utf-8?q?Fl=C3=BCge?=\r\n", "text\n", True),
        ("Subject: =?utf-8?q?=5Bplaceholder=5D_Flight?=\n", PLACEHOLDER_BODY, True),
        ("X-Mozilla-Status: 0401\n", "text\n", True),
        ("SC-Partially-Retrieved: 17\n", "text\n", True),
        (MULTIPART, "--b\nX-Apple-Content-Length: 9000\n\n--b--\n", True),
        (MULTIPART, "--b\nX-Mozilla-IMAP-Part: 2\n\n--b--\n", True),
        (MULTIPART, "", True),
        ("Content-Length: 9000\n", "", True),
        ("Subject: Re: [placeholder] Flight\n", f"> {PLACEHOLDER_BODY}", False),
        ("X-Mozilla-Status: 0001\nContent-Length: 9000\n", "text\n", False),
        ("Subject: No body\nContent-Length: 0\n", "", False),
    ],
)
def test_partial_copy_stays(nnsim, mail_model, fields, body, is_partial):
    raw = f"From: news@travel.example\n{fields}\n{body}".encode()
    store = nnsim.directory / "Mail"
    deliver(store, "new/1", raw)
    nnsim.write("in.mbox", mbox([raw]))
    for source in (store, "in.mbox"):
        [[fate, *_]] = rows(nnsim("sort", mail_model, source, *APPLY_FLAGS))
        assert fate == ("stay:partial" if is_partial else "move")
    assert (store / "new/1").exists() == is_partial
    stamped = nnsim("filter", mail_model, "--threshold", 0, stdin=raw)
    assert f"X-Nnsim: {'stay' if is_partial else 'move'} " in stamped


NO_FOLDER = "stay:no-folder"


@pytest.mark.parametrize(
    ("program", "directories", "label", "expected"),
    [
        ("mbsync", ["INBOX", "Work"], "Travel", "Travel"),
        ("mbsync", ["INBOX", "Lists/Debian"], "Lists/Travel", "Lists/Travel"),
        ("mbsync", ["Inbox", "Inbox/Bills"], "INBOX/Travel", "Inbox/Travel"),
        ("mbsync", ["INBOX", "Lists/Debian"], "INBOX/Travel", NO_FOLDER),
        ("mbsync", ["INBOX", "Lists", "Lists/.Debian"], "lists/A/B", "Lists/.A/.B"),
        ("mbsync", ["INBOX", "Lists", "Lists.Debian"], "Work/Travel", "Work.Travel"),
        ("mbsync", ["", "..Travel"], "INBOX/Travel", "..Travel"),
        ("mbsync", ["", "..Travel"], "/Travel", "..Travel"),
        ("mbsync", ["", ".Work"], "INBOX/Travel", "..Travel"),
        ("mbsync", ["", ".Work"], "Lists/Travel", ".Lists.Travel"),
        ("mbsync", ["INBOX", "Büro"], "Flüge", "Flüge"),
        ("mbsync", ["INBOX", "B&APw-ro"], "Flüge", "Fl&APw-ge"),
        ("mbsync", ["INBOX", "Fl&APw-ge", "Flüge"], "Flüge", "Flüge"),
        ("offlineimap", ["INBOX", "Lists.Debian"], "Lists/Travel", "Lists.Travel"),
        ("offlineimap", ["INBOX", "Lists/Debian"], "Lists/Travel", "Lists/Travel"),
        ("offlineimap", ["INBOX", "Lists", "Lists_Debian"], "Lists/Debian", "Lists_Debian"),
        ("offlineimap", ["INBOX", "INBOX.Work"], "INBOX/Travel", "INBOX.Travel"),
        ("dovecot", ["", "Work"], "Lists/Flüge", "Lists/Fl&APw-ge"),
        ("dovecot", ["", ".Work"], "INBOX/Travel", ".INBOX.Travel"),
        ("mbsync", ["INBOX"], "Travel", NO_FOLDER),
        ("mbsync", ["INBOX", "INBOX/.Work"], "Travel", NO_FOLDER),
        ("mbsync", ["INBOX", "Work"], "Work/Travel", NO_FOLDER),
        ("mbsync", ["INBOX", "Work", "Work-old"], "Work/Travel", NO_FOLDER),
        ("mbsync", ["INBOX", "A/B", "A/.C"], "A/Travel", NO_FOLDER),
        ("mbsync", ["INBOX", "Work"], "Flüge", NO_FOLDER),
        ("mbsync", ["INBOX", "Work"], "R&D", NO_FOLDER),
        ("mbsync", ["", ".Work"], "example.org", NO_FOLDER),
        ("mbsync", ["INBOX", "All Mail", "Folders/Work"], "Travel", NO_FOLDER),
        ("offlineimap", ["INBOX", "Work"], "Work/Travel", NO_FOLDER),
        ("offlineimap", ["INBOX", "INBOX.Work"], "Travel", NO_FOLDER),
        ("offlineimap", ["", ".Work"], "Travel", NO_FOLDER),
        ("dovecot", [""], "Travel", NO_FOLDER),
    ],
)
def test_destination_follows_layout(nnsim, program, directories, label, expected):
    store = create_store(nnsim, program, directories)
    assert sort_message(nnsim, store, label) == expected
    is_new_plus_plus_folder = expected.startswith(".") and expected not in directories
    expected_markers = [store / expected / "maildirfolder"] if is_new_plus_plus_folder else []
    assert list(store.rglob("maildirfolder")) == expected_markers


@pytest.mark.parametrize("separator", [".", "/"])
def test_new_offlineimap_folder_has_parent_maildirs(nnsim, separator):
    store = create_store(nnsim, "offlineimap", ["INBOX", f"A{separator}Debian"])
    assert sort_message(nnsim, store, "A/B/C") == separator.join("ABC")
    expected = {"INBOX", "A", *map(separator.join, ["AB", "ABC", ["A", "Debian"]])}
    assert {str(path.parent.relative_to(store)) for path in store.rglob("cur")} == expected


@pytest.mark.parametrize(("sibling", "expected"), [("Lists.A", "Lists.Travel"), ("A", NO_FOLDER)])
def test_directory_that_sync_ignores_receives_nothing(nnsim, sibling, expected):
    store = create_store(nnsim, "offlineimap", ["INBOX", sibling])
    deliver(store / "Lists/Travel", "cur/1.host:2,S", message())
    assert sort_message(nnsim, store, "Lists/Travel") == expected


@pytest.mark.parametrize(
    ("system_directories", "label_by_directory"),
    [
        (["INBOX", "Trash.OldTrips", "INBOX.Sent.2019", "Drafts|Old"], {"sci.med": "sci.med"}),
        (["INBOX", "Trash", "Trash_Old", "INBOX_Bin"], {"Trash Talk": "Trash Talk"}),
        (["INBOX", "Trash"], {"Trash-Talk": "Trash-Talk", "Lists/Debian": "Lists/Debian"}),
        (["", "..Trash", ".Gel&APY-schte Elemente.Alt"], {"..Travel": "INBOX/Travel"}),
        (["INBOX", "УДАЛЁННЫЕ/2020", "Archiv/Entwürfe", "已发送"], {"Archiv": "Archiv"}),
        (["INBOX", "[Gmail]/Zonke", "[Google Mail].Ibalulekile"], {"[Gmail]/Spam": "[Gmail]/Spam"}),
        (
            ["a/INBOX", "a/Starred", "a/Draft", "b/INBOX", "b/Bin/Old"],
            {"a/NFL/Draft": "a/NFL/Draft"},
        ),
        (["a", "a/.Bin", "b", "b/.Draft"], {"a/.Work": "a/Work"}),
        (["INBOX", "Calendar", "Contacts", "Tasks", "Notes", "Sync Issues/Conflicts"], {"A": "A"}),
        (["INBOX"], {name: name for name in ("Notes", "Important", "Category Theory", "Junk")}),
    ],
)
def test_system_folder_is_not_learned(nnsim, system_directories, label_by_directory):
    store = create_store(nnsim, "mbsync", [*system_directories, *label_by_directory])
    labels = {label for label in count_mail_labels(nnsim, store) if not label.endswith("INBOX")}
    assert labels == set(label_by_directory.values())


@pytest.mark.parametrize(
    "status_labels",
    [
        "Boîte de réception,Archivés,Ouvert,Non lus,Envoyé,Catégorie\u00a0: Promotions,Corbeille/A",
        "Posteingang,Archiviert,Geöffnet,Ungelesen,Wichtig,Kategorie Werbung",
        "Recibidos,Archivado,Abierto,No leídos,Importante,Categoría: Social",
        "Входящие,Непрочитанные,Важное,Помеченные",
        "受信トレイ,アーカイブ済み,開封済み,重要,カテゴリ\uff1a新着",
    ],
)
def test_translated_takeout_status_is_not_learned(nnsim, status_labels):
    field = Header(f"{status_labels},Work/Important", "utf-8").encode(maxlinelen=998)
    nnsim.write("takeout.mbox", mbox([f"X-Gmail-Labels: {field}\n".encode() + message()]))
    assert set(count_mail_labels(nnsim, "takeout.mbox")) == {"Work/Important"}


@pytest.mark.parametrize(
    ("label", "other_label"),
    [("Trash.OldTrips", "A"), ("Archivés", "A"), ("[Gmail]/Zonke", "A"), ("Wichtig", "Geöffnet")],
)
def test_stored_system_label_receives_nothing(nnsim, label, other_label):
    store = create_store(nnsim, "offlineimap", ["INBOX", label])
    assert sort_message(nnsim, store, label, other_label=other_label) == "stay:system-folder"
    nnsim.write("in.mbox", mbox([TRAVEL]))
    assert nnsim("sort", "labels.nnsim", "in.mbox", *APPLY_FLAGS).startswith("stay:system-folder")
    assert "X-Nnsim: stay " in nnsim("filter", "labels.nnsim", "--threshold", 0, stdin=TRAVEL)


OTHER_ACCOUNT = "stay:other-account"
TWO_ACCOUNTS = ["home/INBOX", "home/Bills", "work/INBOX", "work/Travel"]


@pytest.mark.parametrize(
    ("directories", "label", "expected"),
    [
        (TWO_ACCOUNTS, "work/Travel", OTHER_ACCOUNT),
        (TWO_ACCOUNTS, "work/New", OTHER_ACCOUNT),
        (TWO_ACCOUNTS, "home/Bills", "home/Bills"),
        (TWO_ACCOUNTS, "Travel", "home/Travel"),
        (TWO_ACCOUNTS, "home/Bin", "stay:system-folder"),
        (["INBOX", "work/INBOX", "work/Travel"], "work/Travel", OTHER_ACCOUNT),
        (["work/INBOX", "work/A", "INBOX", "Travel"], "Travel", OTHER_ACCOUNT),
        (["home", "home/.Bills", "work", "work/.Travel"], "work/Travel", OTHER_ACCOUNT),
        (["home", "home/.Bills", "work", "work/.Travel"], "home/Travel", "home/.Travel"),
        (["home-INBOX", "work-INBOX", "work-Travel"], "work-Travel", OTHER_ACCOUNT),
        (["home.INBOX", "home.Travel", "work.INBOX"], "home.Travel", "home.Travel"),
        (["INBOX", "Archive", "Archive/Inbox", "Archive/2020"], "Archive/2020", "Archive/2020"),
    ],
)
def test_message_stays_in_its_account(nnsim, directories, label, expected):
    store = create_store(nnsim, "mbsync", directories)
    assert sort_message(nnsim, store, label, "--inbox", directories[0]) == expected


@pytest.mark.parametrize(
    ("label", "expected"), [("home/Bills", "Bills"), ("work/Travel", OTHER_ACCOUNT)]
)
def test_model_of_all_accounts_sorts_one_account(nnsim, label, expected):
    store = create_store(nnsim, "mbsync", TWO_ACCOUNTS)
    assert sort_message(nnsim, store / "home", label) == expected


@pytest.mark.parametrize(
    ("target", "expected"), [("work/Travel", OTHER_ACCOUNT), ("home/Trash", "stay:system-folder")]
)
def test_symbolic_link_does_not_bypass_checks(nnsim, target, expected):
    store = create_store(nnsim, "mbsync", TWO_ACCOUNTS)
    (store / "home/Link").symlink_to(make_maildir(store / target))
    assert sort_message(nnsim, store, "home/Link", "--inbox", "home/INBOX") == expected
