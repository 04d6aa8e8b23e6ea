"""Selects the columns of pandas, Polars and Arrow tables and of NumPy record arrays by name."""

from collections.abc import Sequence
from typing import Any


def get_column_names(data: Any) -> list[str]:
    """Returns an empty list unless `data` is a table whose columns have strings as names."""
    if hasattr(data, "column_names"):
        names = data.column_names
    elif hasattr(data, "columns"):
        names = data.columns
    else:
        names = getattr(getattr(data, "dtype", None), "names", None) or ()
    return list(names) if all(isinstance(name, str) for name in names) else []


def match_column_names(names: Sequence[str], required_names: Sequence[str]) -> list[str]:
    """Returns the table's spelling of each required name. Case and outer spaces may differ."""
    by_key = {name.strip().lower(): name for name in names}
    exact_names = set(names)
    matches = {
        name: name if name in exact_names else by_key.get(name.strip().lower())
        for name in required_names
    }
    if missing_names := [name for name, match in matches.items() if match is None]:
        raise ValueError(f"the data lacks columns that the model requires: {missing_names}")
    return [matches[name] or name for name in required_names]


def select_columns(table: Any, required_names: Sequence[str]) -> list[Any]:
    return [table[name] for name in match_column_names(get_column_names(table), required_names)]
