"""Converts lists and NumPy, SciPy, pandas and Arrow data to _core.Documents."""

import os
from collections.abc import Mapping, Set
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._frames import get_column_names, match_column_names, select_columns
from ._options import encode_path


class InputSchema(NamedTuple):
    """The kind and shape of the input that a model expects."""

    kind: str
    shape: tuple[int, int, int]
    is_uint8: bool
    columns: list[str]
    text_columns: list[str]


def is_single(data: object) -> bool:
    return isinstance(data, str) or _core.is_missing(data)


def is_sparse(data: object) -> bool:
    return hasattr(data, "tocsr")


def to_list(column: Any) -> Any:
    for method in ("to_pylist", "tolist", "to_list"):
        if hasattr(column, method):
            return getattr(column, method)()
    return column


def wrap_texts(data: Any) -> _core.Documents:
    if type(data) is list:
        return _core.wrap_strings(data)
    if is_single(data):
        return _core.wrap_strings((data,))
    if isinstance(data, bytes | os.PathLike | Mapping | Set) or len(getattr(data, "shape", "")) > 1:
        raise TypeError(f"expected a str or one column of texts, not {type(data).__name__}")
    if hasattr(data, "to_frame") and hasattr(data, "array"):
        # Use Arrow only if the Series already stores it; pandas would copy Python strings.
        data = data.array
        data = data.__arrow_array__() if getattr(data.dtype, "storage", "") == "pyarrow" else data
    is_arrow = hasattr(data, "__arrow_c_array__") or hasattr(data, "__arrow_c_stream__")
    documents = _core.wrap_arrow(data) if is_arrow else None
    return _core.wrap_strings(to_list(data)) if documents is None else documents


def select_texts(data: Any, schema: InputSchema | None) -> Any:
    """Returns the model's text columns of a table, concatenated. Other data is unchanged."""
    names = get_column_names(data) if schema and schema.text_columns else []
    if not schema or not names:
        return data
    if len(names) == len(schema.text_columns) == 1:
        return data[names[0]]
    columns = select_columns(data, schema.text_columns)
    if len(columns) == 1:
        return columns[0]
    rows = zip(*map(to_list, columns), strict=True)
    present_texts = ([text for text in row if not _core.is_missing(text)] for row in rows)
    return [" ".join(texts) if texts else None for texts in present_texts]


def find_text_column(data: Any) -> Any:
    """Returns the data as one column of texts, or None if it is numeric."""
    if is_sparse(data):
        return None
    if isinstance(data, list | tuple) and data and isinstance(data[0], list | tuple | np.ndarray):
        if not any(isinstance(value, str) for value in data[0]):
            return None
        data = np.asarray(data, dtype=object)
    shape = getattr(data, "shape", ())
    if len(shape) < 2:
        return data
    if shape[1:] != (1,):
        return None
    column = np.asarray(data)[:, 0]
    is_text = column.dtype.kind in "OUT" and any(isinstance(value, str) for value in column)
    return column if is_text else None


def _wrap_csr(indices: Any, values: Any, starts: Any) -> _core.Documents:
    # The extra entry gives an all-zero matrix a non-null data pointer.
    entries = np.zeros(len(indices) + 1, [("index", np.uint32), ("value", np.float32)])
    entries["index"][:-1], entries["value"][:-1] = indices, values
    if not np.isfinite(entries["value"]).all():
        raise ValueError("sparse rows cannot hold NaN or infinity")
    return _core.wrap_sparse(entries.view(np.uint8), np.ascontiguousarray(starts, np.int64))


def _wrap_sparse(matrix: Any) -> _core.Documents:
    if matrix.ndim != 2 or matrix.shape[1] > 2**32:
        raise ValueError("a sparse matrix needs two dimensions, and at most 2**32 columns")
    rows = matrix.tocsr()
    if not rows.has_canonical_format or not rows.data.all():
        rows = rows.copy()
        rows.sum_duplicates()
        rows.eliminate_zeros()
    return _wrap_csr(rows.indices, rows.data, rows.indptr)


def _to_float32(data: Any) -> NDArray[np.float32]:
    if hasattr(data, "iloc"):
        data = data.to_numpy(np.float32, na_value=np.nan)
    rows = np.ascontiguousarray(data, np.float32)
    if np.isinf(rows).any():
        raise ValueError("a value is infinite, or too large for float32")
    return rows


def _wrap_dense(data: Any, schema: InputSchema | None) -> _core.Documents:
    names = get_column_names(data)
    required_names = schema.columns if names and schema and schema.columns else names
    if names and hasattr(data, "iloc"):
        data = data if names == required_names else data[match_column_names(names, required_names)]
    elif names:
        columns = select_columns(data, required_names)
        data = np.column_stack([np.asarray(column, np.float32) for column in columns])
    elif not hasattr(data, "iloc"):
        data = np.asarray(data)
    if not 2 <= data.ndim <= 4:
        raise ValueError("expected shape (rows, columns) or (images, height, width[, channels])")
    is_uint8 = schema.is_uint8 if schema else data.ndim > 2 and data.dtype == np.uint8
    rows: NDArray[Any] = np.ascontiguousarray(data) if is_uint8 else _to_float32(data)
    if is_uint8 and rows.dtype != np.uint8:
        if not ((rows >= 0) & (rows <= 255) & (rows == np.floor(rows))).all():
            raise ValueError("the model expects integer pixel values from 0 to 255")
        rows = rows.astype(np.uint8)
    if schema and schema.kind == "sparse" and rows.ndim == 2:
        nonzero = rows.nonzero()
        return _wrap_csr(nonzero[1], rows[nonzero], nonzero[0].searchsorted(range(len(rows) + 1)))
    if schema and schema.kind == "images" and rows.shape[1:] == (np.prod(schema.shape),):
        rows = rows.reshape(-1, *schema.shape)
    return _core.wrap_dense(rows[..., None] if rows.ndim == 3 else rows, required_names)


def wrap_documents(data: Any, schema: InputSchema | None = None) -> _core.Documents:
    """Converts numeric data to the model's `schema` where that is possible."""
    if isinstance(data, _core.Documents):
        return data
    if is_sparse(data):
        is_dense = schema and schema.kind in ("table", "images")
        return _wrap_dense(data.toarray(), schema) if is_dense else _wrap_sparse(data)
    if schema and schema.kind != "text" and not is_single(data):
        return _wrap_dense(data, schema)
    if get_column_names(data) and len(getattr(data, "shape", "")) == 1:  # a NumPy record array
        is_numeric = not (schema and schema.text_columns)
        return _wrap_dense(data, schema) if is_numeric else wrap_texts(select_texts(data, schema))
    texts = find_text_column(select_texts(data, schema)) if data is not None else [None]
    return _wrap_dense(data, schema) if texts is None else wrap_texts(texts)


def format_label(label: Any) -> str:
    # pandas converts an integer column with a missing value to floats, so 3.0 must become "3".
    label = label.item() if isinstance(label, np.generic) else label
    if _core.is_missing(label):
        return ""
    if isinstance(label, bytes):
        return label.decode()
    name = str(int(label) if isinstance(label, float) and label.is_integer() else label)
    return name.encode(errors="replace").decode()


def _is_list(item: Any) -> bool:
    return type(item) is not str and isinstance(item, list | tuple | Set | np.ndarray)


def _decode_indicators(items: list[Any]) -> list[Any]:
    """Replaces lists of 0 and 1 by the positions of their ones, if all have one length above 1."""
    rows = [item for item in items if _is_list(item)] if any(map(_is_list, items[:1000])) else []
    lengths = {len(row) for row in rows}
    if len(lengths) != 1 or min(lengths) < 2 or any(isinstance(row, Set) for row in rows):
        return items
    if not all(_is_list(item) or _core.is_missing(item) for item in items):
        return items
    values = np.asarray(rows)
    if values.dtype.kind not in "biuf" or not np.isin(values, (0, 1)).all():
        return items
    return [np.flatnonzero(item) if _is_list(item) else item for item in items]


def wrap_labelled(data: Any, labels: Any, schema: InputSchema | None = None) -> _core.Documents:
    """Each item of `labels` is a label, a list of labels or indicators, or a missing value."""
    if isinstance(data, str | os.PathLike):
        raise TypeError("a file contains its labels; give a list of texts with `labels`")
    if isinstance(labels, str | Mapping | Set) or len(getattr(labels, "shape", "")) > 1:
        raise TypeError("labels must be one column: a label, or a list of them, for each document")
    documents = wrap_documents(data, schema)
    ids_by_label: dict[Any, int] = {}
    starts, label_ids = [0], []
    for item in _decode_indicators(list(to_list(labels))):
        if _is_list(item):
            label_ids += [ids_by_label.setdefault(label, len(ids_by_label)) for label in item]
        else:
            label_ids.append(ids_by_label.setdefault(item, len(ids_by_label)))
        starts.append(len(label_ids))
    names = [format_label(label) for label in ids_by_label]
    documents.set_labels(names, np.array(starts, np.int64), np.array(label_ids, np.int64))
    return documents


def wrap_corpus(
    data: Any, labels: Any, schema: InputSchema | None = None
) -> tuple[_core.Documents | None, list[bytes]]:
    """Returns (labelled documents, []), or (None, file paths) if `labels` is None."""
    if labels is not None:
        return wrap_labelled(data, labels, schema), []
    paths = list(data) if isinstance(data, list | tuple) else [data]
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise TypeError("give labels with the data, or the path of a labelled corpus")
    return None, [encode_path(path) for path in paths]
