"""Messages and mail stores, made from the sample corpus."""

import json
import os
from email.message import EmailMessage

from conftest import ROWS

FOLDERS = sorted({label for label, _ in ROWS})
ENVELOPE = b"From someone@example.org Mon Jan  1 10:00:00 2024\n"


def message(subject="Note", body="", sender="ann@example.org", **fields):
    mail = EmailMessage()
    mail["From"] = sender
    mail["Subject"] = subject
    for name, value in fields.items():
        mail[name.replace("_", "-")] = value
    mail.set_content(body)
    return mail.as_bytes()


def make_topic_message(label, number):
    """A message that a model of `list_filed_messages()` is sure belongs to this label."""
    texts = [text for other, text in ROWS if other == label]
    text = texts[number % len(texts)]
    return message(text[:40], text, f"news@{label}.example", Message_ID=f"<{label}{number}@x>")


def list_filed_messages(each=12):
    return [
        (label, make_topic_message(label, number)) for label in FOLDERS for number in range(each)
    ]


def mbox(messages, envelope=ENVELOPE):
    return b"".join(envelope + raw + b"\n" for raw in messages)


def make_maildir(folder):
    for part in ("cur", "new", "tmp"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    return folder


def deliver(folder, name, raw, modified=1_600_000_000):
    """`name` starts with cur/ or new/."""
    path = make_maildir(folder) / name
    path.write_bytes(raw)
    os.utime(path, (modified, modified))
    return path


def create_filed_store(root, spelling=".{}"):
    make_maildir(root)
    for number, (label, raw) in enumerate(list_filed_messages()):
        deliver(root / spelling.format(label), f"cur/{number:03}.filed:2,S", raw)
    return root


def contents(root):
    """Each message's bytes and time, by its path."""
    return {
        str(path.relative_to(root)): (path.read_bytes(), path.stat().st_mtime_ns)
        for path in root.rglob("*")
        if path.parent.name in ("cur", "new") and path.is_file()
    }


def count_mail_labels(nnsim, *arguments, **options):
    nnsim.report = json.loads(nnsim("check", *arguments, "--json", **options))
    nnsim.problems = {problem["kind"]: problem["count"] for problem in nnsim.report["problems"]}
    return nnsim.report["labels"]


def rows(output):
    return [line.split("\t") for line in output.splitlines()]
