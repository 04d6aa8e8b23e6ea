"""The commands in the README and the manual run, on small files of the names that they use."""

import gzip
import json
import os
import re
import subprocess

import numpy as np
import pytest
from conftest import PROGRAM, ROOT, ROWS, SAMPLES, format_lines
from mail_samples import create_filed_store
from manual import PAGES, blocks, find_pages
from PIL import Image

MANUAL = "".join(page.read_text() for page in PAGES)


def list_commands(page):
    """Those of make take minutes, and the variable is set by `shell`."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    lines += [line.split(None, 5)[5] for line in "".join(blocks(page, "crontab")).splitlines()]
    return [line for line in lines if not line.startswith(("make ", "data="))]


def shell(nnsim, command):
    places = {
        "HOME": nnsim.directory,
        "data": ".",
        "PATH": f"{PROGRAM.parent}:{os.environ['PATH']}",
    }
    result = subprocess.run(
        ["bash", "-o", "pipefail", "-c", "mbsync() { :; }; " + command],
        cwd=nnsim.directory,
        env={**os.environ, **places},
        input=b"a line\n",
        capture_output=True,
    )
    assert result.returncode == 0, (command, result.stderr)
    return result.stdout.decode()


def write_images(nnsim):
    pixels = np.random.default_rng(1).integers(256, size=(4, 8, 8), dtype=np.uint8)
    for part in ("train", "t10k"):
        sizes = b"\0\0\0\4"
        images = b"\0\0\x08\3" + sizes + 2 * b"\0\0\0\x08" + pixels.tobytes()
        nnsim.write(f"{part}-images-idx3-ubyte.gz", gzip.compress(images))
        nnsim.write(
            f"{part}-labels-idx1-ubyte.gz", gzip.compress(b"\0\0\x08\1" + sizes + b"\0\1\0\1")
        )
    for name, image in zip(("cat", "dog"), pixels, strict=False):
        Image.fromarray(image).save(nnsim.directory / nnsim.write(f"photos/{name}/a.png", b""))


def write_files(nnsim):
    rows = [*ROWS, ("good", "well put"), ("hq", "finely written")]
    for name in ("corpus.txt", "train.txt", "test.txt", "corrections.txt"):
        nnsim.write(name, format_lines(rows))
    for name in ("new.txt", "news.txt"):
        nnsim.write(name, "".join(text + "\n" for _, text in rows))
    records = "".join(json.dumps({"id": i, "text": row[1]}) + "\n" for i, row in enumerate(rows))
    for name in ("a", "pages", "shards/0", "crawl/0"):
        nnsim.write(f"{name}.jsonl.gz", gzip.compress(records.encode()))
    nnsim.write("names.txt", "Zürich\tplace\n")
    nnsim.write("iris.csv", "length,width,species\n5.1,3.5,setosa\n7.0,3.2,versicolor\n")
    write_images(nnsim)
    create_filed_store(nnsim.directory / "Maildir")
    nnsim("train", "corpus.txt")
    for name in ("model.nnsim", "quality.nnsim"):
        nnsim.write(name, nnsim.read("corpus.nnsim"))


@pytest.mark.parametrize("page", [p for p in PAGES if list_commands(p)], ids=lambda page: page.name)
def test_the_commands_of_a_page_run(nnsim, page):
    write_files(nnsim)
    if "fasttext" in page.name:
        peer = "fasttext supervised -input corpus.txt -output peer -dim 4 -thread 1 -verbose 0"
        subprocess.run(peer.split(), cwd=nnsim.directory, check=True)
        for name in ("lid.176.bin", "quality.bin", "model.ftz"):
            nnsim.write(name, nnsim.read("peer.bin"))
    if blocks(page, "crontab"):
        nnsim("train", create_filed_store(nnsim.directory / "Mail"))
    (nnsim.directory / "build").symlink_to(PROGRAM.parent)
    for command in list_commands(page):
        # The suite has a test of its own, and two images need no thousand steps.
        if re.search(r"nnsim speedup( -|$)", command):
            continue
        shell(nnsim, re.sub(r"train (photos/)", r"train \1 --epochs 1", command))


@pytest.mark.parametrize("page", find_pages("console"), ids=lambda page: page.name)
def test_a_transcript_shows_what_is_printed(nnsim, page):
    def without_fractions(text):
        """Their last digits differ between processors."""
        return re.sub(r"\d\.\d+", "#", text)

    nnsim("train", SAMPLES / "mail.txt", "-o", "mail.nnsim")
    for command, shown in re.findall(
        r"^\$ (.*)\n((?:[^$].*\n)*)", "".join(blocks(page, "console")), re.M
    ):
        assert without_fractions(shell(nnsim, command)) == without_fractions(shown)


def test_the_manual_and_the_help_have_the_same_flags(nnsim):
    def flags(text):
        return set(re.findall(r"(?<![\w#])--[a-z][a-z0-9-]+", text))

    commands = re.findall(r"^  ([a-z]+)  ", nnsim("--help"), re.M)
    offered = flags(nnsim("--help") + "".join(nnsim(command, "--help") for command in commands))
    # The manual gives -o for the first. The others are of pip, systemctl and the benchmarks.
    assert flags(MANUAL) ^ offered == {
        "--output",
        "--no-deps",
        "--user",
        "--now",
        "--quick",
        "--corpus",
        "--epoch-on",
    }


def test_every_make_target_exists():
    rules = (ROOT / "Makefile").read_text() + (ROOT / "scripts/package/rules.mk").read_text()
    code = re.findall(r"`(make .*?)`", MANUAL) + [b for page in PAGES for b in blocks(page, "sh")]
    named = set(re.findall(r"^make ([a-z-]+)", "\n".join(code), re.M))
    assert "demo" in named
    assert named <= set(re.findall(r"^([a-z-]+):", rules, re.M))


def test_every_link_leads_to_a_page_and_a_heading():
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for path, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if heading:
                titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert heading in anchors, (page.name, path, heading)
