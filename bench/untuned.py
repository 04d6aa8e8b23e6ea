"""Builds the additional corpora from Debian's packages. Usage: untuned.py CACHE [CORPUS...]"""

import random
import re
import sys
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from apt_data import Apt

LANGUAGES = "it,ja"
MAX_TEST_DOCUMENTS = 100_000
# Without a limit, a few kernels and icon themes would be most of the corpus.
MAX_PATHS_PER_PACKAGE = 60
SPANISH_TOPICS = ("arte", "ciencia", "informatica", "poder", "sentimientos")
# Most packages have `role::program` or the like, which says nothing about their subject.
SUBJECT_FACETS = ("field::", "game::", "use::", "works-with::")


class Document(NamedTuple):
    labels: list[str]
    text: str
    group: str  # Near-duplicates share a group, so they are in the same split.


def get_first_words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.lower())[:5])


def read_wordnet(apt: Apt) -> Iterator[Document]:
    """Yields glosses, labelled with their lexicographer file (animals, motion verbs and so on)."""
    for path in sorted(apt.unpack_package("wordnet-base").glob("usr/share/wordnet/data.*")):
        for line in path.read_text(encoding="utf-8").splitlines():
            entry, _, gloss = line.partition(" | ")
            if gloss:
                yield Document([entry.split()[1]], gloss, get_first_words(gloss))


def read_fortunes(path: Path) -> list[Document]:
    texts = re.split(r"(?m)^%\s*$", path.read_text(encoding="utf-8", errors="replace"))
    return [Document([path.stem], text, get_first_words(text)) for text in texts]


def read_russian_fortunes(apt: Apt) -> Iterator[Document]:
    """Yields sayings, labelled with their file name. A name with digits is not a topic."""
    for path in sorted(apt.unpack_package("fortunes-ru").glob("usr/share/games/fortunes/ru/*")):
        if re.fullmatch(r"[a-z_]+", path.name) and len(sayings := read_fortunes(path)) >= 200:
            yield from sayings


def read_spanish_fortunes(apt: Apt) -> Iterator[Document]:
    directory = apt.unpack_package("fortunes-es") / "usr/share/games/fortunes/es"
    for topic in SPANISH_TOPICS:
        yield from read_fortunes(directory / f"{topic}.fortunes")


def get_source_name(package: dict[str, str]) -> str:
    """Returns the source package's name without digits, so gcc-11 and gcc-12 are one group."""
    return re.sub(r"[\d.]", "", package.get("Source", package["Package"]).split()[0])


def get_section_labels(package: dict[str, str]) -> list[str]:
    return [package["Section"].rpartition("/")[2]]


def get_subject_tags(package: dict[str, str]) -> list[str]:
    tags = package.get("Tag", "").replace(",", " ").split()
    return [tag for tag in tags if tag.startswith(SUBJECT_FACETS) and not tag.endswith("TODO")]


def read_descriptions(
    language: str, get_labels: Callable[[dict[str, str]], list[str]], apt: Apt
) -> Iterator[Document]:
    field = f"Description-{language}"
    texts = {r["Description-md5"]: r[field] for r in apt.read_records("Translations") if field in r}
    for package in apt.read_records("Packages"):
        if text := texts.get(package.get("Description-md5", "")):
            yield Document(get_labels(package), text, get_source_name(package))


def read_installed_paths(apt: Apt) -> Iterator[Document]:
    """Yields the paths that packages install, labelled with the package's section."""
    paths_by_package = defaultdict(list)
    for text in apt.read_lists("Contents-deb"):
        for line in text.splitlines():
            path, _, owners = line.rpartition(" ")
            if "," not in owners:
                paths_by_package[owners.rpartition("/")[2]].append(path)
    generator = random.Random(1)
    for package in apt.read_records("Packages"):
        package_paths = paths_by_package.pop(package["Package"], [])
        labels, group = get_section_labels(package), get_source_name(package)
        for path in generator.sample(package_paths, min(len(package_paths), MAX_PATHS_PER_PACKAGE)):
            yield Document(labels, path, group)


BUILDERS: dict[str, Callable[[Apt], Iterable[Document]]] = {
    "fortunes_es_50": read_spanish_fortunes,
    "fortunes_ru": read_russian_fortunes,
    "sections_ja": partial(read_descriptions, "ja", get_section_labels),
    "tags_it": partial(read_descriptions, "it", get_subject_tags),
    "wordnet": read_wordnet,
    "paths_1m": read_installed_paths,
}
ADDITIONAL_CORPORA = tuple(BUILDERS)
TRAINING_DOCUMENTS = {"fortunes_es_50": 50}


def split_by_group(
    documents: Iterable[Document], train_size: int | None
) -> tuple[list[Document], list[Document]]:
    """Returns (train, test), split by group. Without `train_size`, 20% of the groups are test."""
    distinct = {" ".join(d.text.split()): d for d in documents if d.labels and d.text.strip()}
    shuffled = [Document(d.labels, text, d.group) for text, d in distinct.items()]
    random.Random(1).shuffle(shuffled)
    train = (
        shuffled[:train_size]
        if train_size
        else [d for d in shuffled if zlib.crc32(d.group.encode()) % 5]
    )
    train_groups = {d.group for d in train}
    return train, [d for d in shuffled if d.group not in train_groups][:MAX_TEST_DOCUMENTS]


def build_corpus(name: str, cache: Path) -> Path:
    """Returns the directory of corpus `name`, creating it on first use."""
    output_directory = cache / name
    completion_marker = output_directory / "complete"
    if not completion_marker.exists():
        splits = split_by_group(
            BUILDERS[name](Apt(cache / "apt", LANGUAGES)), TRAINING_DOCUMENTS.get(name)
        )
        if not all(splits):
            raise RuntimeError(f"{name} is empty: it needs Debian's archive among apt's sources")
        output_directory.mkdir(exist_ok=True)
        for split_name, documents in zip(("train", "test"), splits, strict=True):
            with (output_directory / f"{split_name}.txt").open("w", encoding="utf-8") as file:
                for labels, text, _ in documents:
                    print(*(f"__label__{label}" for label in labels), text, file=file)
        completion_marker.touch()
    return output_directory


if __name__ == "__main__":
    for corpus in sys.argv[2:] or ADDITIONAL_CORPORA:
        print(build_corpus(corpus, Path(sys.argv[1])))
