"""Charsets, encoded words, MIME structure and Apple Mail's files, against Python's encoders."""

import base64
import json
import os
import random
import resource
import subprocess
from email.message import EmailMessage
from urllib.parse import quote

import pytest
from conftest import skip_if_sanitized
from mail_samples import count_mail_labels, deliver, make_topic_message, mbox, message, rows

HEADER = b"From: ann@example.org\nSubject: Note\n"
BASE64_HEADER = (
    HEADER + b"Content-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: base64\n\n"
)


def count_matches(nnsim, phrase, *messages):
    paths = [nnsim.write(f"{index}.eml", raw) for index, raw in enumerate(messages)]
    output = nnsim("match", nnsim.write("lexicon.txt", phrase), *paths, "--format", "jsonl")
    return len(output.splitlines())


def train_on_message(nnsim, raw):
    """Returns the bytes of a model that depends on every feature of the message."""
    nnsim.write("mail/a/1.eml", raw)
    nnsim.write("mail/b/1.eml", message("Other", "words"))
    return nnsim.train_model("mail", "--epochs", 1)


def split_randomly(data, generator):
    cuts = sorted(generator.sample(range(1, len(data)), generator.randint(1, 5)))
    return [data[begin:end] for begin, end in zip([0, *cuts], [*cuts, len(data)], strict=True)]


def encode_words(pieces, charset="utf-8"):
    return b"\n ".join(b"=?%s?B?%s?=" % (charset.encode(), base64.b64encode(p)) for p in pieces)


def test_base64_pieces_of_any_size_give_the_whole_text(nnsim):
    text = "Счёт за январь für Büro 請求書 done"
    generator = random.Random(1)
    messages = []
    for _ in range(20):
        pieces = split_randomly(text.encode(), generator)
        messages += [
            b"From: a@example.org\nSubject: " + encode_words(pieces) + b"\n\n",
            b"Subject: x\nFrom: " + encode_words(pieces) + b" <a@example.org>\n\n",
            BASE64_HEADER + b"\r\n".join(map(base64.b64encode, pieces)),
            BASE64_HEADER + b"".join(map(base64.b64encode, pieces)).rstrip(b"="),
        ]
    assert count_matches(nnsim, text, *messages) == len(messages)


@pytest.mark.parametrize(
    "subject",
    [
        b"=?utf-8?B?UmVjaG51bmcgZsO8cg?= =?utf-8?B?IEphbnVhcg==?=",
        b"=?utf-8?B?UmVjaG51bm?= =?utf-8?B?cgZsO8ciBKYW51YXI=?=",
        b"=?iso-8859-1?B?UmVjaG51bmcgZvxyIEo=?= =?UTF-8*de?B?YQ==?= =?utf-8?q?nuar?=",
        b"Rechnung =?utf-8?Q?f=C?= =?utf-8?Q?3=BCr_?=Januar",
        b"Rechnung f\xfcr Januar",
    ],
    ids=["unpadded", "split quantum", "mixed charsets", "split escape", "unencoded"],
)
def test_irregular_encoded_words(nnsim, subject):
    raw = b"From: a@example.org\nSubject: " + subject + b"\n\n"
    assert count_matches(nnsim, "Rechnung für Januar", raw) == 1


def test_gmail_labels_continue_after_a_padded_word(nnsim):
    field = b"X-Gmail-Labels: " + encode_words(["Bücher,".encode(), "Café".encode()]) + b"\n"
    nnsim.write("takeout.mbox", mbox([field + message()]))
    assert set(count_mail_labels(nnsim, "takeout.mbox")) == {"Bücher", "Café"}


@pytest.mark.parametrize(
    "parameter",
    [
        b'filename="' + encode_words([b"le c\x9cur ", b"de ", b"x.pdf"], "iso-8859-1") + b'"',
        b"filename*=iso-8859-1''" + quote("le cœur de x.pdf", encoding="cp1252").encode(),
        b"filename*0*=latin1'fr'le%20c%9Cur; filename*1=\" de x.pdf\"",
    ],
)
def test_file_names_are_decoded_like_other_fields(nnsim, parameter):
    header = HEADER + b"Content-Type: application/pdf\nContent-Disposition: attachment; "
    expected = train_on_message(nnsim, header + 'filename="le cœur de x.pdf"\n\n'.encode())
    assert train_on_message(nnsim, header + parameter + b"\n\n") == expected


def test_a_list_footer_after_base64_is_not_decoded(nnsim):
    raw = BASE64_HEADER + base64.encodebytes(b"some words")
    with_footer = raw + b"\n____\nA list, at https://lists.example\n"
    assert train_on_message(nnsim, with_footer) == train_on_message(nnsim, raw)


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("ISO-8859-1", "cp1252", "cœur don’t Škoda"),
        ("us-ascii", "cp1252", "cœur café"),
        ("us-ascii", "utf-8", "cœur café"),
        ("iso-8859-9", "cp1254", "“Şubat” œuvre"),
        ("tis-620", "cp874", "“ไทย”"),
        ("iso-8859-8-i", "iso8859-8", "שלום"),
        ("x-mac-cyrillic", "mac-cyrillic", "договор"),
        ("ks_c_5601-1987", "cp949", "똠얌 한국"),
        ("euc-kr", "cp949", "똠얌"),
        ("shift_jis", "cp932", "髙田①"),
        ("euc-jp", "euc_jis_2004", "①請求"),
        ("iso-2022-jp", "iso2022_jp_ext", "ｶﾀｶﾅ請求"),
        ("gb2312", "gb18030", "镕基㐀"),
        ("big5", "big5hkscs", "嘅碁"),
        ("utf-16", "utf-16-le", "café"),
        ("iso-8859-1", "utf-8-sig", "café"),
    ],
)
def test_a_charset_means_what_whatwg_says(nnsim, label, codec, text):
    data = f"before {text} after".encode(codec)
    in_subject = b"From: a@example.org\nSubject: " + encode_words([data], label) + b"\n\n"
    in_body = BASE64_HEADER.replace(b"utf-8", label.encode()) + base64.encodebytes(data)
    assert count_matches(nnsim, f"before {text} after", in_subject, in_body) == 2


def test_nec_symbols_in_iso_2022_jp(nnsim):
    body = "請求".encode("iso2022_jp").replace(b"$B", b"$B-!")
    raw = HEADER + b"Content-Type: text/plain; charset=iso-2022-jp\n\n" + body
    assert count_matches(nnsim, "①請求", raw) == 1


def test_a_character_across_two_chunks_of_a_long_body(nnsim):
    header = HEADER + b"Content-Type: text/plain; charset=shift_jis\n\n"
    bodies = [("x" * size + "髙田" * 20_000).encode("cp932") for size in (0, 1)]
    assert count_matches(nnsim, "髙田", *(header + body for body in bodies)) == 40_000


@pytest.mark.parametrize(
    ("parameter", "meta", "codec", "text"),
    [
        ("", "<meta charset=windows-1251>", "cp1251", "договор"),
        ("; charset=us-ascii", "<META CHARSET='koi8-r'/>", "koi8-r", "договор"),
        ("", '<meta content="text/html; charset=gb2312" http-equiv=Content-Type>', "gbk", "镕基"),
        ("", "<!-- <meta charset=big5> --><meta charset=iso-2022-jp>", "iso2022_jp", "請求"),
        ("", "<meta charset=iso-8859-1>", "cp1252", "cœur"),
        ("; charset=koi8-r", "<meta charset=windows-1251>", "koi8-r", "договор"),
    ],
)
def test_the_charset_of_a_meta_element(nnsim, parameter, meta, codec, text):
    page = f"<html><head><title>{text}</title>{meta}</head><body><p>{text}</p>"
    raw = HEADER + f"Content-Type: text/html{parameter}\n\n{page}".encode(codec)
    assert count_matches(nnsim, text, raw) == 1


def build_tree(generator, depth, words):
    """Returns a random MIME tree, and appends the words that a reader sees to `words`."""
    part = EmailMessage()
    kind = generator.choice(["text", "html", "attachment", "mixed", "mixed"][: 5 if depth else 3])
    word = f"wört{generator.getrandbits(32)}"
    encoding = generator.choice(["8bit", "base64", "quoted-printable"])
    if kind == "mixed":
        part.make_mixed(boundary="b" + "-" * depth)
        part.preamble = part.epilogue = "unseen"
        for _ in range(generator.randint(1, 4)):
            part.attach(build_tree(generator, depth - 1, words))
    elif kind == "attachment":
        part.set_content("unseen", filename="a.txt", cte=encoding)
    else:
        words.append(word)
        text = f"{word}\n--bb\n --b-\n" if kind == "text" else f"<p>{word}<style>unseen</style>"
        part.set_content(text, "plain" if kind == "text" else "html", "latin-1", cte=encoding)
    return part


def test_every_text_part_of_a_random_tree_is_read_in_order(nnsim):
    generator = random.Random(2)
    words = []
    trees = [build_tree(generator, 2, words) for _ in range(60)]
    raws = [HEADER + tree.as_bytes() for tree in trees]
    nnsim.write("in.mbox", mbox(raws[:30] + [raw.replace(b"\n", b"\r\n") for raw in raws[30:]]))
    nnsim.write("lexicon.txt", "\n".join([*words, "unseen"]))
    output = nnsim("match", "lexicon.txt", "in.mbox", "--format", "jsonl")
    assert [json.loads(line)["entry"] for line in output.splitlines()] == words


def test_the_parts_of_a_digest_are_messages(nnsim):
    inner = b"Subject: =?utf-8?q?caf=C3=A9?=\n\nx"
    raw = HEADER + b"Content-Type: multipart/digest; boundary=b\n\n--b\n\n" + inner + b"\n--b--"
    assert count_matches(nnsim, "café", raw) == 1


def build_multipart(part_count, part=b"\nx"):
    body = (b"--b\n" + part + b"\n") * part_count
    return HEADER + b"Content-Type: multipart/mixed; boundary=b\n\n" + body


def measure_cpu_seconds(nnsim, *arguments):
    skip_if_sanitized("a sanitizer slows the command down")
    process = nnsim.start(*arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    assert status == 0
    return usage.ru_utime + usage.ru_stime


def test_a_message_with_too_many_parts_stays_and_the_rest_are_sorted(nnsim, mail_model):
    raws = [make_topic_message("travel", 0), build_multipart(2_000_000), build_multipart(10_000)]
    for index, raw in enumerate(raws):
        deliver(nnsim.directory / "Mail", f"new/{index}", raw)
    flags = ["--threshold", 0, "--threads", 1]
    plan = nnsim("sort", mail_model, "Mail", *flags, limits=[(resource.RLIMIT_AS, 512 << 20)])
    assert [row[0] for row in rows(plan)] == ["move", "stay:unreadable", "move"]
    assert "Mail/new/1" in nnsim.stderr and "10000 MIME parts" in nnsim.stderr


# Far above the time of a linear pass over these messages, and far below that of a quadratic one.
MAX_CPU_SECONDS = 10
HTML_HEADER = HEADER + b"Content-Type: text/html\n\n"
EXPENSIVE_MESSAGES = {
    "attributes": lambda: b"<p %s>" % b" ".join(b"a%d" % i for i in range(100_000)),
    "quoted attributes": lambda: b"<p %s>" % b"".join(b"a%d='>'" % i for i in range(100_000)),
    "tags": lambda: b"".join(b"<t%d a%d/>" % (i, i) for i in range(100_000)),
    "entities": lambda: b"".join(b"&e%d; " % i for i in range(200_000)),
}


@pytest.mark.parametrize("name", EXPENSIVE_MESSAGES)
def test_html_takes_linear_time_and_keeps_its_text(nnsim, name):
    raw = HTML_HEADER + EXPENSIVE_MESSAGES[name]() + b"<p>visible"
    assert count_matches(nnsim, "visible", raw) == 1
    assert measure_cpu_seconds(nnsim, "match", "lexicon.txt", "0.eml") < MAX_CPU_SECONDS


@pytest.mark.parametrize("name", ["fields", "recipients", "fields of a part", "parameters"])
def test_a_long_header_takes_bounded_time_and_memory(nnsim, mail_model, name):
    raw = {
        "fields": lambda: HEADER + b"a:\n" * 5_000_000,
        "recipients": lambda: HEADER + b"".join(b"To: %d@b,c@d\n" % i for i in range(1_000_000)),
        "fields of a part": lambda: build_multipart(10, b"a:\n" * 500_000),
        "parameters": lambda: build_multipart(1000, b"Content-Type: a/b" + b";a=b" * 4000),
    }[name]()
    arguments = ["simulate", mail_model, nnsim.write("a.eml", raw + b"\n"), "--threads", 1]
    nnsim(*arguments, limits=[(resource.RLIMIT_AS, 384 << 20)])
    assert measure_cpu_seconds(nnsim, *arguments) < MAX_CPU_SECONDS


def build_emlx(raw, flags=1):
    plist = b'<?xml version="1.0"?>\n<plist><dict><key>flags</key>\n<integer>%d</integer>' % flags
    return b"%-10d\n%s%s</dict></plist>\n" % (len(raw), raw, plist)


def test_an_emlx_file_is_its_message(nnsim):
    raw = BASE64_HEADER + base64.encodebytes("café".encode() * 30)
    expected = train_on_message(nnsim, raw)
    (nnsim.directory / "mail/a/1.eml").unlink()
    nnsim.write("mail/a/1.emlx", build_emlx(raw))
    assert nnsim.train_model("mail", "--epochs", 1) == expected
    assert count_mail_labels(nnsim, "mail/a/1.emlx") == {"a": 1}
    nnsim.write("mail/a/1.emlx", build_emlx(raw)[:80])
    assert count_mail_labels(nnsim, "mail") == {"b": 1}
    assert "truncated" in json.dumps(nnsim.report)


def test_the_labels_of_an_apple_mail_account(nnsim):
    data = "0A1B2C3D-0000-4000-8000-000000000001/Data"
    for path, flags in {
        f"Food.mbox/{data}/Messages/1.emlx": 1,
        f"Food.mbox/{data}/1/2/Messages/21000.partial.emlx": 0,
        f"Food.mbox/{data}/Messages/2.emlx": 8589934595,  # deleted
        f"Food.mbox/Data.mbox/{data}/Messages/3.emlx": 0,
        "Old.imapmbox/Messages/4.emlx": 0,
        f"Sent Messages.mbox/{data}/Messages/5.emlx": 0,
        f"INBOX.mbox/{data}/Messages/6.emlx": 0,
    }.items():
        nnsim.write(f"Account/{path}", build_emlx(message(path), flags))
    nnsim.write("Account/Food.mbox/Info.plist", "<?xml version='1.0'?><plist/>")
    nnsim.write(f"Account/Food.mbox/{data}/Attachments/1/2/forwarded.eml", message())
    nnsim.write(f"Account/Food.mbox/{data}/Messages/1.2.emlxpart", "AAAA")
    assert count_mail_labels(nnsim, "Account") == {"Food": 2, "Food/Data": 1, "INBOX": 1, "Old": 1}
    assert count_mail_labels(nnsim, f"Account/Food.mbox/{data}/Messages/1.emlx") == {"Food": 1}
