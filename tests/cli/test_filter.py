import email
import email.policy
import gzip
import re
import resource

import pytest
from mail_samples import ENVELOPE, make_topic_message, message, rows

MAIL = make_topic_message("travel", 0)
STAMP = re.compile(rb"X-Nnsim: move [01]\.\d{6} travel(\r?\n)")


def run_filter(nnsim, model, raw, *flags):
    result = nnsim.run("filter", model, *flags, stdin=raw)
    assert (result.returncode, result.stderr) == (0, b"")
    return result.stdout


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"", MAIL),
        (b"", MAIL.replace(b"\n", b"\r\n")),
        (ENVELOPE, MAIL + b"\n>From here\nX-Nnsim: in the body\n\xff\0"),
        (b" folded onto nothing\n", MAIL),
        (b"no field\n\xef\xbb\xbfA: b\n", MAIL),
        (b"", MAIL.split(b"\n\n")[0]),
    ],
)
def test_one_field_is_added_and_no_other_byte_changes(nnsim, mail_model, before, after):
    result = run_filter(nnsim, mail_model, before + after, "--threshold", 0)
    stamp = STAMP.match(result, len(before))
    assert result == before + stamp[0] + after
    assert stamp[1] == (b"\r\n" if b"\r\n" in after else b"\n")


def test_it_agrees_with_sort(nnsim, mail_model):
    nnsim.write("in.mbox", ENVELOPE + MAIL)
    for threshold, action in ((0, "move"), (1, "stay")):
        [[fate, label, probability, *_]] = rows(
            nnsim("sort", mail_model, "in.mbox", "--threshold", threshold)
        )
        assert fate.startswith(action)
        result = run_filter(nnsim, mail_model, MAIL, "--threshold", threshold)
        assert result.startswith(f"X-Nnsim: {action} {probability} {label}\n".encode())


def test_a_senders_stamp_is_replaced(nnsim, mail_model):
    forged = b"x-nnsim : move 1.0\n\tbank\nX-NNSIM:move\n"
    raw = forged + MAIL.replace(b"Subject:", forged + b"Subject:")
    assert run_filter(nnsim, mail_model, raw) == run_filter(nnsim, mail_model, MAIL)
    after_junk = MAIL.replace(b"Subject:", b"no field\n" + forged + b"Subject:")
    assert run_filter(nnsim, mail_model, after_junk).lower().count(b"x-nnsim") == 1


@pytest.mark.parametrize(
    "label",
    ["Card lost; really", "Büro/日本語" * 9, "a\r\nBcc: x@y", "=?utf-8?q?bank?=", "x" * 2000],
)
def test_a_label_stays_text(nnsim, label):
    quoted = label.replace('"', '""')
    nnsim("train", nnsim.write("a.csv", f'text,label\nflight,"{quoted}"\nlunch,other\n'))
    raw = message("flight", "flight")
    result = run_filter(nnsim, "a.nnsim", raw)
    stamp = result.removesuffix(raw)
    assert stamp.isascii() and max(map(len, stamp.splitlines())) <= 78
    parsed = email.message_from_bytes(result, policy=email.policy.default)
    assert parsed.keys() == ["X-Nnsim", *email.message_from_bytes(raw).keys()]
    assert parsed["X-Nnsim"].split(" ", 2)[2] == label


def test_on_any_failure_the_message_passes_unchanged(nnsim, mail_model):
    nnsim.write("cut.nnsim", mail_model.read_bytes()[:-9])
    for arguments, raw, status, cause in (
        (["missing.nnsim"], MAIL, 1, "missing.nnsim"),
        (["cut.nnsim"], MAIL, 1, "cut.nnsim"),
        ([mail_model], b"no header\n", 1, "no mail header"),
        ([mail_model], gzip.compress(MAIL), 1, "no mail header"),
        ([mail_model], b"", 1, "no mail header"),
        ([mail_model, "--treshold", "1"], MAIL, 2, "--treshold"),
        ([], MAIL, 2, "missing"),
    ):
        assert (
            nnsim.assert_fails(
                "filter", *arguments, stdin=raw, expected_stderr=[cause], status=status
            ).stdout
            == raw
        )


FORGED = b"X-Nnsim: move 0.999999\n Junk\n"


def test_a_failure_removes_a_forged_field(nnsim):
    for arguments, status in ((["missing.nnsim"], 1), ([], 2)):
        result = nnsim.assert_fails(
            "filter", *arguments, stdin=FORGED + MAIL, expected_stderr=[], status=status
        )
        assert result.stdout == MAIL


def test_a_forged_field_is_removed_anywhere_in_a_long_header(nnsim, mail_model):
    for filler in (b"a: b\n" * 400_000, b"a: " + b"b" * 300_000 + b"\n", b"a: b\n\r\n"):
        raw = b"From: a@example.org\n" + filler
        result = run_filter(nnsim, mail_model, raw + FORGED * 20_000 + MAIL)
        assert result.split(b"\n", 1)[1] == raw + MAIL


def test_a_message_above_a_limit_stays(nnsim, mail_model):
    raw = b"From: a@b\nContent-Type: multipart/mixed; boundary=b\n\n" + b"--b\n\nx\n" * 200_000
    result = nnsim.run("filter", mail_model, stdin=FORGED + raw)
    assert (result.returncode, result.stdout) == (0, b"X-Nnsim: stay 0.000000 \n" + raw)
    assert b"MIME parts" in result.stderr


@pytest.mark.parametrize("limit_mib", [64, 96, 128, 192, 256])
def test_the_message_comes_out_under_any_memory_limit(nnsim, mail_model, limit_mib):
    raw = MAIL + b"some more words\n" * 1_500_000
    limits = [(resource.RLIMIT_AS, limit_mib << 20)]
    result = nnsim.run("filter", mail_model, stdin=FORGED + raw, limits=limits)
    assert result.returncode in (0, 1)
    is_intact = (result.stdout if result.returncode else result.stdout.split(b"\n", 1)[1]) == raw
    assert is_intact


def test_a_full_disk_is_an_error(nnsim, mail_model):
    with open("/dev/full", "wb") as full:
        nnsim.assert_fails(
            "filter", mail_model, stdin=MAIL, stdout=full, expected_stderr=["No space left"]
        )
