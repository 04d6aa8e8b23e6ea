"""Finds a lexicon's words and phrases in texts."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, overload

from . import _core
from ._documents import is_single, to_list, wrap_texts
from ._model import Device
from ._options import Path, encode_options, encode_path


class Match(NamedTuple):
    """An occurrence of `entry` at `text[start:end]`."""

    start: int
    end: int
    entry: str
    tag: str | None


class Lexicon:
    """Words and phrases to find. Matching is whole-word, case-insensitive and leftmost-longest.

    `entries` holds strings or (entry, tag) pairs, maps entries to tags, or is the path of a file
    for `nnsim match`. `substrings`, `case_sensitive` and `overlapping` work as its flags do.
    """

    def __init__(
        self,
        entries: Iterable[str | tuple[str, str | None]] | Mapping[str, str] | Path,
        *,
        substrings: bool = False,
        case_sensitive: bool = False,
        overlapping: bool = False,
        encoding: str | None = None,
        device: Device = "auto",
        threads: int | None = None,
    ) -> None:
        self._options = {
            "substrings": substrings,
            "case_sensitive": case_sensitive,
            "overlapping": overlapping,
            "threads": threads,
        }
        options = self._options | {"lexicon_encoding": encoding, "device": device}
        if isinstance(entries, str | os.PathLike):
            self._core = _core.Lexicon(None, None, encode_path(entries), encode_options(options))
            return
        items = entries.items() if isinstance(entries, Mapping) else to_list(entries)
        pairs = [item if isinstance(item, tuple | list) else (item, None) for item in items]
        texts, tags = [entry for entry, _ in pairs], [tag for _, tag in pairs]
        self._core = _core.Lexicon(
            wrap_texts(texts), wrap_texts(tags), b"", encode_options(options)
        )

    @overload
    def match(self, texts: str) -> list[Match]: ...  # type: ignore[overload-overlap]
    @overload
    def match(self, texts: object) -> list[list[Match] | None]: ...
    def match(self, texts: object) -> Any:
        """Returns a text's matches, or for many texts one list each. A missing text gets None."""
        results = self._core.match(wrap_texts(texts), Match)
        return results[0] if is_single(texts) else results

    def __len__(self) -> int:
        return len(self._core)

    def __getstate__(self) -> tuple[bytes, dict[str, Any]]:
        return self._core.lines(), self._options

    def __setstate__(self, state: tuple[bytes, dict[str, Any]]) -> None:
        lines = (line.partition("\t") for line in state[0].decode().split("\n"))
        Lexicon.__init__(self, ((entry, tag) for entry, _, tag in lines), **state[1])
