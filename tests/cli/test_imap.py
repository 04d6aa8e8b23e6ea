"""`check`, `train`, `sort` and undo on a real Dovecot. imaplib is the independent reference."""

import imaplib
import itertools
import os
import re
import select
import shutil
import subprocess
import time

import pytest
from dovecot import PASSWORD, start_dovecot
from imap_proxy import ImapProxy
from mail_samples import (
    FOLDERS,
    count_mail_labels,
    list_filed_messages,
    make_topic_message,
    rows,
)

pytestmark = pytest.mark.usefixtures("home")
APPLY = ["--apply", "--threshold", 0]
NEW_MESSAGES = [(label, 100 + index) for index, label in enumerate([*FOLDERS[:2], FOLDERS[0]])]


@pytest.fixture(scope="module")
def server():
    with start_dovecot() as server:
        yield server


@pytest.fixture
def proxy(server):
    proxy = ImapProxy(server)
    yield proxy
    proxy.close()


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for kind in ("DATA", "STATE", "CACHE"):
        monkeypatch.delenv(f"XDG_{kind}_HOME", raising=False)
    return tmp_path / "home"


def create_filed_account(server):
    account = server.create_account()
    for label, raw in list_filed_messages():
        account.deliver(label, raw)
    return account


def create_inbox_account(server, account=None):
    """The inbox has NEW_MESSAGES, and a deleted message that nothing may expunge."""
    account = account or server.create_account()
    with server.connect(account.user) as imap:
        imap.create(FOLDERS[0])
        flags = itertools.cycle([r"(\Flagged $Todo)", "()", r"(\Seen)"])
        for label, number in NEW_MESSAGES:
            imap.append("INBOX", next(flags), 1e9 + number, make_topic_message(label, number))
        imap.append("INBOX", r"(\Deleted)", 1e9, make_topic_message(FOLDERS[0], 999))
    return account


def list_messages(account):
    """Returns a sorted list of each message's id, folder, flags and arrival time."""
    messages = []
    with account.server.connect(account.user) as imap:
        for line in imap.list()[1]:
            folder = line.decode().split('" ', 1)[1]
            status, [count] = imap.select(folder, readonly=True)
            if status != "OK" or count == b"0":
                continue
            for item in imap.fetch("1:*", "(FLAGS INTERNALDATE BODY.PEEK[])")[1]:
                if isinstance(item, tuple):
                    flags = sorted(set(imaplib.ParseFlags(item[0])) - {rb"\Recent"})
                    message_id = re.search(r"Message-ID: <(.*)@x>", item[1].decode())[1]
                    arrival_time = time.mktime(imaplib.Internaldate2tuple(item[0]))
                    messages.append((message_id, folder.strip('"'), flags, arrival_time))
    return sorted(messages)


def get_sorted_state(initial):
    folders = {f"{label}{number}": label for label, number in NEW_MESSAGES}
    return [(name, folders.get(name, folder), *rest) for name, folder, *rest in initial]


def test_an_account_is_trained_sorted_and_restored_with_no_paths(nnsim, server, home):
    account = create_filed_account(server)
    arguments = [account.get_url(), *server.get_flags()]
    nnsim("train", *arguments)
    initial = list_messages(create_inbox_account(server, account))
    plan = nnsim("sort", *arguments, "--threshold", 0)
    assert [row[0] for row in rows(plan)] == ["move"] * 3
    assert list_messages(account) == initial
    nnsim("sort", *arguments, *APPLY)
    assert list_messages(account) == get_sorted_state(initial)
    nnsim("sort", "--undo", *arguments)
    assert list_messages(account) == initial

    name = account.get_url().removeprefix("imaps://")
    assert (home / ".local/share/nnsim" / name / "model.nnsim").exists()
    assert (home / ".local/state/nnsim" / name / "nnsim-journal").exists()
    for path in home.rglob("*"):
        assert path.is_file() or path.stat().st_mode & 0o077 == 0
        assert path.is_dir() or PASSWORD.encode() not in path.read_bytes()


def test_labels_follow_special_use_and_the_delimiter(nnsim, server):
    account = server.create_account()
    folders = ["Outgone", "Stored", "Trash", "Junk", "Lists.Fl&APw-ge"]
    for number, folder in enumerate(folders):
        account.deliver(folder, make_topic_message("travel", number))
    labels = count_mail_labels(nnsim, account.get_url(), *server.get_flags())
    assert labels == {"Stored": 1, "Junk": 1, "Lists/Flüge": 1}


def test_only_new_mail_and_a_bounded_prefix_are_downloaded(nnsim, server, proxy, home):
    account = create_filed_account(server)
    arguments = ["train", account.get_url(proxy.port), *server.get_flags()]
    nnsim(*arguments)
    account.deliver("travel", make_topic_message("travel", 99) + b"more words\n" * 200_000)
    proxy.commands.clear()
    nnsim(*arguments)
    [download] = [command for command in proxy.commands if "BODY" in command]
    assert download.startswith("UID FETCH 13 ") and "BODY.PEEK[]<0." in download
    sizes = [path.stat().st_size for path in (home / ".cache").rglob("*") if path.is_file()]
    assert max(sizes) == 256 << 10


@pytest.mark.parametrize("hidden_capabilities", [(), (b"MOVE",)], ids=["MOVE", "COPY"])
@pytest.mark.parametrize("is_undo", [False, True], ids=["sort", "undo"])
def test_an_interruption_at_any_command_loses_and_duplicates_nothing(
    nnsim, server, proxy, mail_model, hidden_capabilities, is_undo
):
    proxy.hidden_capabilities = hidden_capabilities
    for cut_index, kills in itertools.product(range(100), (False, True)):
        account = create_inbox_account(server)
        initial = list_messages(account)
        arguments = [account.get_url(proxy.port), *server.get_flags()]
        sort, undo = ["sort", mail_model, *arguments, *APPLY], ["sort", "--undo", *arguments]
        if is_undo:
            nnsim(*sort)
        proxy.commands.clear()
        proxy.cut_index = cut_index
        process = nnsim.start(*(undo if is_undo else sort), stdout=subprocess.DEVNULL)
        proxy.on_cut = process.kill if kills else lambda: None
        if process.wait(60) == 0 and len(proxy.commands) <= cut_index:
            break
        proxy.cut_index = None
        context = proxy.commands[cut_index], kills
        if not is_undo:
            nnsim(*sort)
            assert list_messages(account) == get_sorted_state(initial), context
        nnsim(*undo, "--all")
        assert list_messages(account) == initial, context
    assert 10 < cut_index < 99
    assert any(c.startswith("UID COPY") for c in proxy.commands) == bool(hidden_capabilities)


def test_a_server_without_move_and_uidplus_is_only_read(nnsim, server, proxy, mail_model):
    proxy.hidden_capabilities = (b"MOVE", b"UIDPLUS")
    account = create_inbox_account(server)
    initial = list_messages(account)
    arguments = ["sort", mail_model, account.get_url(proxy.port), *server.get_flags()]
    assert len(rows(nnsim(*arguments))) == 3
    nnsim.assert_fails(*arguments, *APPLY, expected_stderr=["MOVE", "UIDPLUS"])
    assert list_messages(account) == initial


def test_a_new_uidvalidity_during_a_run_moves_nothing(nnsim, server, proxy, mail_model):
    account = create_inbox_account(server)
    initial = list_messages(account)

    def renumber_after_download(line):
        has_downloaded = any("BODY" in command for command in proxy.commands)
        return re.sub(rb"UIDVALIDITY \d+", b"UIDVALIDITY 7", line) if has_downloaded else line

    proxy.rewrite_response = renumber_after_download
    plan = nnsim("sort", mail_model, account.get_url(proxy.port), *server.get_flags(), *APPLY)
    assert [row[0] for row in rows(plan)[:3]] == ["stay:changed"] * 3
    assert list_messages(account) == initial


def test_undo_finds_its_messages_after_the_uids_change(nnsim, server, mail_model):
    account = create_inbox_account(server)
    account.deliver(FOLDERS[0], make_topic_message(FOLDERS[0], 500))
    initial = list_messages(account)
    arguments = [account.get_url(), *server.get_flags()]
    nnsim("sort", mail_model, *arguments, *APPLY)
    with server.connect(account.user) as imap:
        imap.rename(FOLDERS[0], "old")
        imap.create(FOLDERS[0])
        imap.select("old")
        for number in (3, 2, 1):
            assert imap.copy(str(number), FOLDERS[0])[0] == "OK"
        imap.close()
    shutil.rmtree(account.maildir / ".old")
    nnsim("sort", "--undo", *arguments)
    assert list_messages(account) == initial


def test_gmail_labels_of_a_message_count_once(nnsim, server, proxy, mail_model):
    """The proxy adds Gmail's extension: every message already has the first folder's label."""
    account = create_inbox_account(server)
    proxy.rewrite_command = lambda line: line.replace(b" X-GM-LABELS", b"")
    proxy.rewrite_response = lambda line: line.replace(
        b" IMAP4rev1", b" IMAP4rev1 X-GM-EXT-1"
    ).replace(b" FETCH (", b' FETCH (X-GM-LABELS ("%s") ' % FOLDERS[0].encode())
    plan = nnsim("sort", mail_model, account.get_url(proxy.port), *server.get_flags(), *APPLY)
    assert [row[0] for row in rows(plan)[:3]] == ["stay:inbox", "move", "stay:inbox"]


def test_the_certificate_and_the_secret_are_checked(nnsim, server):
    url = create_filed_account(server).get_url()
    flags = server.get_flags()
    assert len(count_mail_labels(nnsim, url, *server.get_flags("--token-command"))) == len(FOLDERS)
    for arguments, status, cause in [
        ([url, *flags[:2]], 1, "certificate"),
        ([url.replace("127.0.0.1", "localhost"), *flags], 1, "certificate"),
        ([url, flags[0], "echo hunter2", *flags[2:]], 1, "refused the login"),
        ([url, flags[0], "false", *flags[2:]], 1, "--password-command failed"),
        ([url, *flags[2:]], 2, "--password-command"),
        ([url.replace("@", ":hunter2@"), *flags], 2, "has a password"),
        ([url.replace("imaps", "imap"), *flags], 2, "TLS"),
    ]:
        result = nnsim.assert_fails("check", *arguments, status=status, expected_stderr=[cause])
        assert b"hunter2" not in result.stderr + result.stdout


def read_plan_line(process):
    assert select.select([process.stdout], [], [], 60)[0], "no line within 60 seconds"
    return os.read(process.stdout.fileno(), 4096).decode()


@pytest.mark.parametrize("uses_imap", [True, False], ids=["IDLE", "inotify"])
def test_watch_sorts_mail_as_it_arrives(nnsim, server, proxy, mail_model, uses_imap):
    account = server.create_account()
    account.deliver("INBOX", make_topic_message("travel", 0))
    store = [account.get_url(proxy.port), *server.get_flags()] if uses_imap else [account.maildir]
    process = nnsim.start("sort", mail_model, *store, *APPLY, "--watch", stdout=subprocess.PIPE)
    try:
        for number in (1, 2, 3):
            assert read_plan_line(process).startswith("move\ttravel\t")
            if number == 2:
                proxy.cut_connections()
            account.deliver("INBOX", make_topic_message("travel", number))
    finally:
        process.kill()
        process.wait()
