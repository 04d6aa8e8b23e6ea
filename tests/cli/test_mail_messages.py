"""What is read of one message."""

import base64
import quopri
import subprocess
from email.message import EmailMessage

import pytest
from mail_samples import deliver, make_topic_message, message, rows

WORDS = "Grüße aus Zürich, the invoice for your flight"
HEAD = b"From: ann@example.org\nSubject: Note\n"
UTF8 = b"Content-Type: text/plain; charset=utf-8\n"
PLAIN = HEAD + UTF8 + b"\n" + WORDS.encode()
TELLTALES = """X-Spam X-Spam-Flag X-Spam-Status X-Bogosity X-MailScanner-SpamCheck X-Rspamd-Score
X-Spamd-Result X-Text-Classification Status X-Status X-Keywords X-UID X-IMAPbase X-Mozilla-Status
X-Gmail-Labels X-GM-THRID X-Folder X-Origin X-FileName Newsgroups Xref Followup-To Path X-Nnsim"""


def learned(nnsim, raw):
    """The bytes of a model of this message and one other, which any feature would change."""
    nnsim.write("mail/a/1.eml", raw)
    nnsim.write("mail/b/1.eml", message("Other", "words"))
    return nnsim.train_model("mail", "--epochs", 1)


def html(page):
    return HEAD + b"Content-Type: text/html; charset=utf-8\n\n" + page.encode()


def multipart(kind, *parts):
    joined = b"".join(b"--b\n" + part + b"\n" for part in parts)
    return HEAD + b"Content-Type: multipart/%s; boundary=b\n\n%s--b--\n" % (kind, joined)


def encode_message(name):
    return HEAD + f"Content-Type: text/plain; charset={name}\n\n".encode() + WORDS.encode(name)


SAME_AS_PLAIN = {
    "base64": HEAD
    + UTF8
    + b"Content-Transfer-Encoding: base64\n\n"
    + base64.encodebytes(WORDS.encode()),
    "quoted-printable": HEAD
    + UTF8
    + b"Content-Transfer-Encoding: quoted-printable\n\n"
    + quopri.encodestring(WORDS.encode()).replace(b"invoice", b"inv=\noice"),
    "latin-1": encode_message("iso-8859-1"),
    "windows-1252": encode_message("windows-1252"),
    "gb18030": encode_message("gb18030"),
    "utf-16": encode_message("utf-16"),
    "undeclared utf-8": HEAD + b"\n" + WORDS.encode(),
    "unknown-8bit": PLAIN.replace(b"utf-8", b"unknown-8bit"),
    "encoded subject": PLAIN.replace(b"Note", b"=?utf-8?b?Tm8=?=\n =?iso-8859-1?q?te?="),
    "crlf": PLAIN.replace(b"\n", b"\r\n"),
    "byte order mark": b"\xef\xbb\xbf" + PLAIN,
    "from line": b"From ann@example.org Mon Jan  1 10:00:00 2024\n" + PLAIN,
    "upper-case names": PLAIN.replace(b"From:", b"FROM :").replace(b"Subject", b"SUBJECT"),
    "no empty line": HEAD + WORDS.encode(),
    "nul": PLAIN.replace(b"the ", b"the\0"),
    "html": html(
        "<html><head><meta charset=latin1><title>tab</title><style>p { color: red }</style></head>"
        "<body><script>var x;</script><!-- note --><div style='DISPLAY: none'><p>secret</p></div>"
        "<p>Gr&uuml;&szlig;e</p><p>aus&nbsp;Zürich, the in<b>voice</b><br>for</p>"
        "<table><tr><td><a href='https://x.example/path'>your</a></td> <td>flight</td></table>"
    ),
    "alternatives": multipart(
        b"alternative", b"\nUse a better client", html(f"<p>{WORDS}").removeprefix(HEAD)
    ),
    "empty alternative": multipart(
        b"alternative", PLAIN.removeprefix(HEAD), html("<img src=x>").removeprefix(HEAD)
    ),
    "missing boundary": HEAD + b"Content-Type: multipart/mixed; boundary=b\n\n" + WORDS.encode(),
    "a filter's hop": b"Received: from localhost by mx with SpamAssassin; 1 Jan 2024 10:00 +0000\n"
    + PLAIN,
    "subject tags": PLAIN.replace(b"Note", b"[SPAM] ***SPAM*** {Spam?} Note"),
    "telltale fields": "".join(f"{name}: spam\n\tYes\n" for name in TELLTALES.split()).encode()
    + PLAIN,
}


@pytest.mark.parametrize("form", SAME_AS_PLAIN)
def test_a_message_is_what_its_reader_sees(nnsim, form):
    assert learned(nnsim, SAME_AS_PLAIN[form]) == learned(nnsim, PLAIN)


def test_another_word_makes_another_model(nnsim):
    assert learned(nnsim, PLAIN.replace(b"flight", b"hotel")) != learned(nnsim, PLAIN)


def attachment(name, kind="application/pdf", content=b"%PDF"):
    mail = EmailMessage()
    mail["From"] = "ann@example.org"
    mail.set_content(content, *kind.split("/"), filename=name)
    return mail.as_bytes()


def forward_message(text):
    return multipart(b"mixed", b"Content-Type: message/rfc822\n\n" + message(body=text))


FIELDS = {
    "recipient": lambda who, n: message(To=f"Someone <{who}@example.org>, x{n}@example.org"),
    "group": lambda who, n: message(To=f"Team: {who}@example.org, x{n}@example.org;"),
    "copy's domain": lambda who, n: message(Cc=f"x{n}@{who}.example"),
    "sender": lambda who, n: message(sender=f"x{n}@{who}.example"),
    "list": lambda who, n: message(List_Id=f"List {n} <{who}.lists.example>"),
    "relay": lambda who, n: message(Received=f"from {who}.example by mx id {n}; 1 Jan 2024 10:00"),
    "attachment's name": lambda who, n: attachment(f"{who} für {n}.pdf"),
    "attachment's type": lambda who, n: attachment(f"{n}", f"application/{who}"),
    "forwarded message": lambda who, n: forward_message(f"{who} {n}"),
}


@pytest.mark.parametrize("field", FIELDS)
def test_each_field_alone_tells_folders_apart(nnsim, field):
    for who in ("left", "right"):
        for number in range(4):
            nnsim.write(f"mail/{who}/{number}.eml", FIELDS[field](who, number))
        nnsim.write(f"{who}.eml", FIELDS[field](who, 9))
    nnsim("train", "mail", "--epochs", 30)
    results = rows(nnsim("simulate", "mail.nnsim", "left.eml", "right.eml"))
    assert [row[:2] for row in results] == [["left.eml", "left"], ["right.eml", "right"]]


def test_the_content_of_an_attachment_is_not_text(nnsim):
    first, second = (attachment("a.txt", "text/plain", words) for words in (b"one", b"two"))
    assert learned(nnsim, first) == learned(nnsim, second)


def test_a_sender_cannot_write_a_field_into_another(nnsim):
    forged = PLAIN.replace(b"Note", b"=?utf-8?q?Note=0Alist=3Dx?=")
    assert learned(nnsim, forged) == learned(nnsim, PLAIN.replace(b"Note", b"Note list=x"))


def test_odd_and_hostile_messages_are_classified(nnsim, mail_model):
    groups = b"To: " + b"a:" * 300_000 + b"\n"
    odd = [
        HEAD + b"Content-Type: text/plain; charset=binary\n\n\xff\xfe caf\xe9",
        HEAD + b"Content-Type: text/html; charset=unknown-8bit\n\n<p>\xe9\xed\xa0\x80&#xD800;",
        b"From: \xe9 <\xe9@\xe9>\nSubject: =?x?q?=E9?= =?utf-8?b?4g?=\nDate: soon\n\n",
        HEAD + b"Content-Transfer-Encoding: base64\n\n!!!=a",
        HEAD + b"Content-Type: ;;;\nContent-Disposition:\n\nx",
        HEAD + groups + b"\nx",
        HEAD + b"Content-Type: message/rfc822\n\n" + groups + b"\nx",
        HEAD + b"Content-Type: message/rfc822\n\n" * 5000,
        HEAD + b"Content-Type: multipart/mixed; boundary=b\n\n--b\n" * 3000,
        html("<div>" * 200_000 + "</span>" * 200_000),
        html(""),
        b"Subject: only this",
    ]
    for number, raw in enumerate(odd):
        deliver(nnsim.directory / "mail", f"new/{number}", raw)
    results = rows(nnsim("simulate", mail_model, "mail"))
    assert [len(row) for row in results] == [3] * len(odd)
    assert len(nnsim.stderr.splitlines()) == 1


def test_results_piped_to_head_stop_quietly(nnsim, mail_model):
    nnsim.write("one.eml", make_topic_message("travel", 0))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    job = nnsim.start("simulate", mail_model, *["one.eml"] * 5000, **pipes)
    job.stdout.close()
    assert job.stderr.read() == b""
    assert job.wait() == -13


def test_a_command_that_reads_no_mail_loads_no_mail_library(nnsim, model):
    def loaded(name, content):
        result = nnsim.run("simulate", model, nnsim.write(name, content), env={"LD_DEBUG": "files"})
        return {library for library in ("gmime", "xml2") if library.encode() in result.stderr}

    assert loaded("a.txt", "hello") == set()
    assert loaded("b", PLAIN) == {"gmime"}
    assert loaded("c", html("<p>hello")) == {"gmime", "xml2"}
