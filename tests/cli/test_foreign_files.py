"""Files that nnsim does not read are refused with the true cause, and are never replaced."""

import gzip
import io
import json
import pickle
import random
import resource
import sqlite3
import tarfile

import numpy as np
import pytest
from conftest import ROOT, ROWS, format_lines
from PIL import Image
from topics import documents

CORPUS = format_lines(ROWS).encode()
LFS_POINTER = (
    f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n".encode()
)


def make_tar(tar_format):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w", format=tar_format) as archive:
        member = tarfile.TarInfo("__label__corpus.txt")
        member.size = len(CORPUS)
        archive.addfile(member, io.BytesIO(CORPUS))
    return file.getvalue()


def save_to_bytes(save):
    save(file := io.BytesIO())
    return file.getvalue()


def make_database():
    database = sqlite3.connect(":memory:")
    database.execute("create table documents (text, label)")
    return database.serialize()


FOREIGN_FILES = {
    "tar archive": make_tar(tarfile.GNU_FORMAT),
    "a tar archive": make_tar(tarfile.PAX_FORMAT),
    "Git LFS pointer": LFS_POINTER,
    "NumPy array": save_to_bytes(lambda file: np.save(file, np.eye(2))),
    "Python pickle": pickle.dumps(ROWS, 4),
    "SQLite database": make_database(),
    "GIF image": save_to_bytes(lambda file: Image.new("L", (4, 4)).save(file, "GIF")),
    "TIFF image": save_to_bytes(lambda file: Image.new("L", (4, 4)).save(file, "TIFF")),
}


@pytest.mark.parametrize("cause", FOREIGN_FILES)
def test_a_foreign_file_is_named_wherever_it_is_given(nnsim, model, cause):
    name = nnsim.write("tree/a/file", FOREIGN_FILES[cause])
    nnsim.write("tree/b/file", "some words")
    nnsim.write("corpus.txt", CORPUS)
    for arguments in (
        ("train", name),
        ("train", nnsim.write("file.gz", gzip.compress(FOREIGN_FILES[cause]))),
        ("train", "tree"),
        ("simulate", model, name),
        ("simulate", name, "corpus.txt"),
        ("match", name, "corpus.txt"),
    ):
        nnsim.assert_fails(*arguments, expected_stderr=[cause])


@pytest.mark.parametrize(
    "cause, content",
    [
        ("XML file", b'<?xml version="1.0"?>\n<documents/>\n'),
        ("ARFF file", b"% Weka\n\n@relation iris\n@attribute x numeric\n@data\n1\n"),
        ("WARC archive", b"WARC/1.0\r\nWARC-Type: conversion\r\n"),
    ],
)
def test_a_text_format_is_read_as_lines_only_on_request(nnsim, model, cause, content):
    nnsim.assert_fails(
        "simulate", model, nnsim.write("input", content), expected_stderr=[cause, "--input-format"]
    )
    output = nnsim("simulate", model, "input", "--input-format", "lines")
    assert output.count("\n") == content.count(b"\n")


def test_other_causes_are_not_mistaken(nnsim, model):
    nnsim.assert_fails(
        "train", nnsim.write("a", random.Random(1).randbytes(4000)), expected_stderr=["binary file"]
    )
    nnsim.assert_fails(
        "train", nnsim.write("a", CORPUS.decode().encode("utf-32")), expected_stderr=["UTF-32"]
    )
    nnsim.assert_fails(
        "info", nnsim.write("a", gzip.compress(model.read_bytes())), expected_stderr=["gzip"]
    )
    nnsim.write("photos/a/1.png", LFS_POINTER), nnsim.write("photos/b/1.png", LFS_POINTER)
    nnsim.assert_fails("train", "photos", expected_stderr=["Git LFS pointer"])


def test_only_a_model_is_replaced_by_a_model(nnsim, model):
    corpus = nnsim.write("corpus.txt", CORPUS)
    lexicon = (ROOT / "tests/released/lexicon-1.nnlex").read_bytes()
    for content in (b"meeting notes\n", lexicon):
        for name, flags in (("notes", ("-o", "notes")), ("corpus.nnsim", ())):
            nnsim.write(name, content)
            nnsim.assert_fails("train", corpus, *flags, expected_stderr=[name, "is not a model"])
            assert nnsim.read(name) == content
    for content in (b"", model.read_bytes(), model.read_bytes()[:-100]):
        nnsim("train", corpus, "-o", nnsim.write("notes", content))
        assert json.loads(nnsim("info", "notes", "--json"))["labels"]
    nnsim.assert_fails(
        "match", corpus, "--compile", "notes", expected_stderr=["is not a compiled lexicon"]
    )


def test_a_default_path_keeps_the_model_of_another_corpus(nnsim):
    lines = nnsim.write("corpus.txt", CORPUS)
    table = nnsim.write("corpus.csv", "text,label\none,x\ntwo,y\n")
    nnsim("train", lines)
    nnsim("train", nnsim.directory / lines)
    nnsim("train", table, "--from", "corpus.nnsim", "-o", "corpus.nnsim")
    first_model = nnsim.read("corpus.nnsim")
    nnsim.assert_fails("train", table, expected_stderr=["the model of 'corpus.txt'", "-o"])
    assert nnsim.read("corpus.nnsim") == first_model
    nnsim("train", table, "-o", "./corpus.nnsim")
    nnsim("train", table)
    nnsim("train", nnsim.write("other.txt", CORPUS), "-o", "corpus.nnsim")
    nnsim.assert_fails("train", lines, expected_stderr=["given its name explicitly"])
    # A released model records no source, and a weekly job must go on replacing it.
    nnsim.write("corpus.nnsim", (ROOT / "tests/released/version-2.nnsim").read_bytes())
    nnsim("train", lines)


def test_training_continues_if_a_checkpoint_cannot_be_saved(nnsim):
    corpus = nnsim.write("a.txt", format_lines(documents(300, range(2), 1)))
    nnsim("train", corpus, "-o", "expected.nnsim")
    expected = nnsim.read("expected.nnsim")
    command = ("train", corpus, "-o", "b.nnsim", "--checkpoint-every", 0)
    nnsim(*command, limits=[(resource.RLIMIT_FSIZE, len(expected) + 1000)])
    assert nnsim.stderr.count("continues without a new checkpoint") == 1
    assert nnsim.read("b.nnsim") == expected
    nnsim.write("b.nnsim.checkpoint", "notes")
    nnsim(*command)
    assert "is not a checkpoint" in nnsim.stderr and nnsim.read("b.nnsim.checkpoint") == b"notes"
