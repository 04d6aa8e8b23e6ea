"""Encodes keyword arguments and paths for the core, and raises its diagnostics as warnings."""

import os
import sys
import warnings
from collections.abc import Mapping
from typing import Any

Path = str | os.PathLike[str]


class DataWarning(UserWarning):
    """Part of the input was skipped, or is probably incorrect."""


def warn(message: str) -> None:
    """Issues a DataWarning that is attributed to the first caller outside this package."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(message, DataWarning, stacklevel=level)


def encode_path(path: Path) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise ValueError("a path or an option value contains a NUL character")
    return encoded


def encode_options(options: Mapping[str, Any]) -> list[tuple[str, bytes | None]]:
    """None and False omit an option, True sets a flag, and a list repeats the option."""
    pairs: list[tuple[str, bytes | None]] = []
    for name, values in options.items():
        for item in values if isinstance(values, list | tuple) else [values]:
            value = item.item() if hasattr(item, "item") else item  # unwraps a NumPy scalar
            if value is not None and value is not False:
                text = value if isinstance(value, os.PathLike) else str(value)
                pairs.append((name, None if value is True else encode_path(text)))
    return pairs
