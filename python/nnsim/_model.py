"""The Model class, and the functions that load one."""

import json
from functools import lru_cache
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._documents import (
    InputSchema,
    is_single,
    select_texts,
    wrap_corpus,
    wrap_documents,
    wrap_texts,
)
from ._options import Path, encode_options, encode_path

Device = Literal["auto", "cpu", "gpu"]
Ranking = list[tuple[str, float]]


@lru_cache(maxsize=256, typed=True)
def _parse_prediction_options(
    k: int, threshold: float | None, precision: float | None
) -> _core.PredictionOptions:
    return _core.PredictionOptions(
        encode_options({"k": k, "threshold": threshold, "precision": precision})
    )


class Model:
    """A classifier, from `train` or `load`. Threads and forked processes may share it.

    Its methods take one text, or many as a list, a NumPy array, a pandas Series or an Arrow
    array. A text that is None or NaN gets a placeholder at its index in the result. A model of
    numeric features takes arrays, data frames and sparse matrices.
    """

    def __init__(self, core: _core.Model, device: Device | None, threads: int | None) -> None:
        self._core = core
        self._schema = InputSchema(*core.get_schema())
        self._device_options = (device, threads)

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels, in the order of the columns of `predict_proba`."""
        return self._core.labels

    @overload
    def predict(  # type: ignore[overload-overlap]
        self,
        data: str,
        k: None = None,
        *,
        threshold: float | None = ...,
        precision: float | None = ...,
    ) -> str | None: ...
    @overload
    def predict(  # type: ignore[overload-overlap]
        self, data: str, k: int, *, threshold: float | None = ..., precision: float | None = ...
    ) -> Ranking: ...
    @overload
    def predict(
        self,
        data: object,
        k: None = None,
        *,
        threshold: float | None = ...,
        precision: float | None = ...,
    ) -> list[str | None]: ...
    @overload
    def predict(
        self, data: object, k: int, *, threshold: float | None = ..., precision: float | None = ...
    ) -> list[Ranking | None]: ...
    def predict(
        self,
        data: object,
        k: int | None = None,
        *,
        threshold: float | None = None,
        precision: float | None = None,
    ) -> Any:
        """Returns each document's top label, or with `k` its top k (label, probability) pairs.

        Labels with a probability below `threshold` are omitted; without `k` that gives None.
        `precision` selects the threshold that reached that precision on the validation set.
        """
        options = _parse_prediction_options(1 if k is None else k, threshold, precision)
        if type(data) is str or is_single(data):
            return self._core.predict_single(data, options, k is not None)
        predict_batch = self._core.predict_labels if k is None else self._core.predict_pairs
        return predict_batch(wrap_documents(data, self._schema), options)

    def predict_proba(self, data: object) -> NDArray[np.float32]:
        """Returns probabilities of shape (documents, labels). A missing text gets NaN."""
        documents = wrap_documents(data, self._schema)
        values = np.full((len(documents), len(self.labels)), np.nan, np.float32)
        self._core.fill_probabilities(documents, values)
        return values[0] if is_single(data) else values

    def top_k(
        self,
        data: object,
        k: int = 1,
        *,
        threshold: float | None = None,
        precision: float | None = None,
    ) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """Returns the result of `predict` with `k` as two arrays of shape (documents, k).

        They hold indices into `labels` and probabilities, or -1 and NaN where there is no label.
        """
        options = _parse_prediction_options(k, threshold, precision)
        documents = wrap_documents(data, self._schema)
        shape = (len(documents), min(k, len(self.labels)))
        labels, values = np.full(shape, -1, np.int32), np.full(shape, np.nan, np.float32)
        self._core.fill_top(documents, options, labels, values)
        return labels, values

    def verify(self, data: object, labels: object = None, **options: Any) -> dict[str, Any]:
        """Evaluates on labelled data or files, and returns the dict of `nnsim verify --json`.

        The options are `threshold`, `top_k`, and input options such as `text_column`.
        """
        documents, paths = wrap_corpus(data, labels, self._schema)
        return _parse_json(self._core.verify(documents, paths, encode_options(options)))

    @overload
    def explain(self, texts: str, words: int | None = ...) -> dict[str, Any]: ...  # type: ignore[overload-overlap]
    @overload
    def explain(self, texts: object, words: int | None = ...) -> list[dict[str, Any] | None]: ...
    def explain(self, texts: object, words: int | None = None) -> Any:
        """Returns a text's `label`, `probability`, and up to `words` tokens `for` and `against`.

        A token has its `text`, its `weight`, and its character `offsets` in the string.
        """
        documents = wrap_texts(select_texts(texts, self._schema))
        results: list[dict[str, Any] | None] = [None] * len(documents)
        for line in self._core.explain(documents, encode_options({"words": words})).splitlines():
            result = _parse_json(line)
            results[result["id"] - 1] = result
            del result["id"]
        return results[0] if is_single(texts) else results

    def info(self, words: int | None = None) -> dict[str, Any]:
        """Returns the dict of `nnsim info --json`, whose `validation` has the held-out accuracy."""
        return _parse_json(self._core.info(encode_options({"words": words})))

    def save(self, path: Path) -> None:
        """Atomically writes the model file, in the format that the command reads."""
        self._core.save(encode_path(path))

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_bytes, (self._core.serialise(), *self._device_options)

    def __repr__(self) -> str:
        return f"<nnsim.Model of {self._schema.kind}, with {len(self.labels)} labels>"


def _parse_json(text: bytes) -> dict[str, Any]:
    result: dict[str, Any] = json.loads(text.decode(errors="replace"))
    return result


# Existing pickles refer to this function by name, so it must not be renamed.
def _from_bytes(content: bytes, device: Device | None, threads: int | None) -> Model:
    # A model pickled on a machine with a GPU must also load on a machine without one.
    device = "auto" if device == "gpu" else device
    keywords = encode_options({"device": device, "threads": threads})
    return Model(_core.load_bytes(content, keywords), device, threads)


def load(
    path: Path, *, device: Device = "auto", threads: int | None = None, mmap: bool = False
) -> Model:
    """Loads an nnsim model or a fastText classifier.

    `threads` defaults to all available cores. With `mmap`, processes share the file's pages, and
    the file must not be modified while the model is in use.
    """
    keywords = encode_options({"device": device, "threads": threads})
    return Model(_core.load_path(encode_path(path), mmap, keywords), device, threads)
