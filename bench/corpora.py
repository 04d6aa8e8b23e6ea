"""Prepare the benchmark corpora as `__label__` lines: NAME/train.txt and NAME/test.txt."""

import csv
import email
import email.header
import html
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from apt_data import Apt

MAIL_CORPORA = ("20news", "spamassassin", "enron_taylor")
MAIN_CORPORA = (
    *MAIL_CORPORA,
    "banking77",
    "goemotions",
    "cooking",
    "reddit_128",
    "sms_spam",
    "thucnews",
    "debian_section",
)
GENERATED_CORPUS = "generated_1gb"
CHUNK_BYTES = 10**7  # the size of the generated corpus's chunks, each made by one worker
LABEL_PREFIX = "__label__"

Document = tuple[str, str]  # label, text


def decode_text(data: bytes, charset: str | None) -> str:
    try:
        return data.decode(charset or "latin-1", "replace")
    except LookupError:
        return data.decode("latin-1")


def extract_message_text(raw: bytes) -> str:
    """Returns the subject, sender and text parts. Other headers could leak the label."""
    message = email.message_from_bytes(raw)
    texts = [
        decode_text(fragment, charset) if isinstance(fragment, bytes) else fragment
        for name in ("Subject", "From")
        for fragment, charset in email.header.decode_header(message.get(name, ""))
    ]
    for part in message.walk():
        payload = part.get_payload(decode=True)
        if part.get_content_maintype() == "text" and isinstance(payload, bytes):
            text = decode_text(payload, part.get_content_charset())
            is_html = part.get_content_subtype() == "html"
            texts.append(html.unescape(re.sub(r"<[^>]*>", " ", text)) if is_html else text)
    return " ".join(texts)


def read_mail_documents(directory: Path) -> Iterator[Document]:
    for path in sorted(directory.glob("*/*")):
        yield path.parent.name, extract_message_text(path.read_bytes())


def read_table_documents(path: Path) -> Iterator[Document]:
    with path.open(newline="", encoding="utf-8") as table:
        for row in csv.DictReader(table):
            yield row["category"], row["text"]


def write_lines(documents: Iterable[Document], path: Path, seed: int = 1) -> None:
    """Writes the documents in random order, because fastText trains badly on label-sorted input."""
    lines = [
        f"__label__{'_'.join(label.split())} {' '.join(text.split())}\n"
        for label, text in documents
    ]
    order = np.random.default_rng(seed).permutation(len(lines))
    path.write_text("".join(lines[i] for i in order), encoding="utf-8", errors="replace")


def read_lines(path: Path) -> tuple[list[str], list[list[str]]]:
    """Returns each line's text, and each line's labels without their prefix."""
    texts, labels = [], []
    with path.open(encoding="utf-8", errors="replace", newline="\n") as file:
        for words in map(str.split, file):
            texts.append(" ".join(word for word in words if not word.startswith(LABEL_PREFIX)))
            labels.append(
                [word[len(LABEL_PREFIX) :] for word in words if word.startswith(LABEL_PREFIX)]
            )
    return texts, labels


def extract_archive(archive: Path, directory: str) -> None:
    # Debian 12's tarfile module has no extraction filter against path traversal, so this runs tar.
    subprocess.run(["tar", "-xf", archive, "-C", directory, "--no-same-owner"], check=True)


def unpack_corpus(archive: Path, output_directory: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        extract_archive(archive, scratch)
        source = Path(scratch, output_directory.name)
        for split in ("train", "test"):
            lines = output_directory / f"{split}.txt"
            if (source / split).is_dir():
                write_lines(read_mail_documents(source / split), lines)
            elif (source / f"{split}.csv").exists():
                write_lines(read_table_documents(source / f"{split}.csv"), lines)
            else:
                lines.write_bytes((source / lines.name).read_bytes())


def prepare_raw_mail(name: str, archives: Path, cache: Path) -> tuple[Path, Path]:
    """Returns the train and test directories of raw messages, unpacking them on first use."""
    output_directory = prepare_corpus(name, archives, cache)
    train, test = output_directory / "train", output_directory / "test"
    if missing := [directory for directory in (train, test) if not directory.exists()]:
        with tempfile.TemporaryDirectory(dir=output_directory) as scratch:
            extract_archive(archives / f"{name}.tar.xz", scratch)
            for directory in missing:
                Path(scratch, name, directory.name).rename(directory)
    return train, test


@lru_cache
def compute_word_statistics(path: Path, label_count: int) -> tuple[Any, Any, list[Any], list[int]]:
    """Returns the vocabulary, all token ids, each label's token ids, and the document lengths."""
    counts: Counter[str] = Counter()
    lengths = []
    with path.open(encoding="utf-8") as file:
        for line in file:
            words = line.split()[1:]
            counts.update(words)
            lengths.append(len(words))
    token_ids = np.repeat(np.arange(len(counts)), list(counts.values()))
    token_ids_by_label = [
        token_ids[token_ids % label_count == label] for label in range(label_count)
    ]
    return (
        np.array([word.encode() for word in counts], dtype=object),
        token_ids,
        token_ids_by_label,
        lengths,
    )


def generate_chunk(template: Path, label_count: int, seed: int) -> bytearray:
    words, token_ids, token_ids_by_label, lengths = compute_word_statistics(template, label_count)
    random = np.random.default_rng(seed)
    chunk = bytearray()
    while len(chunk) < CHUNK_BYTES:
        label = int(random.integers(label_count))
        word_ids = random.choice(token_ids, lengths[random.integers(len(lengths))])
        is_topical = random.random(len(word_ids)) < 0.1
        word_ids[is_topical] = random.choice(token_ids_by_label[label], int(is_topical.sum()))
        chunk += b"__label__%d %s\n" % (label, b" ".join(words[word_ids]))
    return chunk


def generate_corpus(
    template: Path, output_directory: Path, size_bytes: int = 10**9, label_count: int = 20
) -> None:
    """Generates documents with the lengths and word frequencies of the corpus `template`.

    Each word is assigned to one label, and 10% of a document's words are sampled from its label's.
    """
    chunk_count = size_bytes // CHUNK_BYTES
    with ProcessPoolExecutor() as pool:
        for split, seeds in (
            ("train", range(chunk_count)),
            ("test", range(chunk_count, chunk_count * 11 // 10)),
        ):
            with (output_directory / f"{split}.txt").open("wb") as file:
                file.writelines(pool.map(partial(generate_chunk, template, label_count), seeds))


def write_synthetic_corpus(path: Path, document_count: int = 10_000) -> None:
    """Writes a substitute for 20news, with Zipf-distributed words and 20 labels."""
    random = np.random.default_rng(1)
    lengths = 1 + random.lognormal(5.2, 0.9, document_count).astype(int)
    texts = (" ".join(f"w{rank:x}" for rank in random.zipf(1.25, n) % 300_000) for n in lengths)
    write_lines(((str(index % 20), text) for index, text in enumerate(texts)), path)


def prepare_corpus(name: str, archives: Path, cache: Path) -> Path:
    """Returns the directory of corpus `name`, creating it on first use."""
    output_directory = cache / name
    completion_marker = output_directory / "complete"
    if not completion_marker.exists():
        output_directory.mkdir(parents=True, exist_ok=True)
        if name == GENERATED_CORPUS:
            generate_corpus(
                prepare_corpus("20news", archives, cache) / "train.txt", output_directory
            )
        elif name.startswith("debian_"):
            # The system's apt lists often lack the long descriptions.
            environment = Apt(cache / "apt-en", "en").create_environment()
            script = archives / "make_debian.py"
            subprocess.run(
                [sys.executable, script, cache], check=True, env=environment, stdout=sys.stderr
            )
        else:
            unpack_corpus(archives / f"{name}.tar.xz", output_directory)
        completion_marker.touch()
    return output_directory


if __name__ == "__main__":
    for corpus in sys.argv[3:] or MAIN_CORPORA:
        print(prepare_corpus(corpus, Path(sys.argv[1]), Path(sys.argv[2])))
