"""Prediction columns for a Spark DataFrame. The executors need nnsim installed too."""

import atexit
import hashlib
import os
import shutil
import tempfile
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import SparkFiles, TaskContext
from pyspark.sql import Column, DataFrame
from pyspark.sql.functions import arrow_udf, coalesce, col, concat_ws, when

from ._frames import match_column_names
from ._model import Device, Model, load
from ._options import Path

__all__ = ["predict"]


@cache
def _get_staging_directory() -> str:
    """The directory lasts until the driver exits, because late executors fetch models from it."""
    directory, owner_pid = tempfile.mkdtemp(prefix="nnsim-"), os.getpid()
    atexit.register(
        lambda: shutil.rmtree(directory, ignore_errors=True) if os.getpid() == owner_pid else None
    )
    return directory


@cache
def _add_file(context: Any, path: str) -> None:
    context.addFile(path)


def _distribute_model(context: Any, model: Model) -> str:
    """Adds the model to the Spark context's files, and returns its content-addressed name."""
    content = model._core.serialise()
    name = f"{hashlib.sha256(content).hexdigest()[:32]}.nnsim"
    path = os.path.join(_get_staging_directory(), name)
    if not os.path.exists(path):
        model.save(path)
    _add_file(context, path)
    return name


@cache
def _load_distributed_model(name: str, device: Device, threads: int) -> tuple[Model, Any]:
    """Loads the model once per worker process. The workers on a machine share the file's pages."""
    model = load(SparkFiles.get(name), device=device, threads=threads, mmap=True)
    return model, pa.array(model.labels, pa.string())


def _predict_batch(
    texts: Any, name: str, device: Device, k: int | None, options: dict[str, Any]
) -> Any:
    task = TaskContext.get()
    model, names = _load_distributed_model(name, device, task.cpus() if task else 1)
    label_ids, values = model.top_k(texts, k or 1, **options)
    is_present = label_ids >= 0
    if k is None:
        is_absent = ~is_present[:, 0]
        labels = names.take(pa.array(label_ids[:, 0], mask=is_absent))
        probabilities = pa.array(values[:, 0], mask=is_absent)
    else:
        starts = np.concatenate([[0], is_present.sum(axis=1).cumsum()]).astype(np.int32)
        missing = texts.is_null()
        labels = pa.ListArray.from_arrays(starts, names.take(label_ids[is_present]), mask=missing)
        probabilities = pa.ListArray.from_arrays(starts, values[is_present], mask=missing)
    return pa.StructArray.from_arrays([labels, probabilities], ["label", "probability"])


def _find_text_columns(frame: DataFrame, model: Model) -> list[str]:
    names = model._schema.text_columns or ["text"]
    nested_names = [name for name in names if name.partition(".")[0] in frame.columns]
    return match_column_names([*frame.columns, *nested_names], names)


def _join_texts(frame: DataFrame, names: Sequence[str]) -> Column:
    """The result is null where every column is."""
    columns = [col(f"`{name}`" if name in frame.columns else name) for name in names]
    for name, field in zip(names, frame.select(*columns).schema, strict=True):
        if (type_name := field.dataType.typeName()) not in ("string", "varchar", "char"):
            raise TypeError(f"the column {name!r} holds {type_name}; expected strings")
    if len(columns) == 1:
        return columns[0]
    return when(coalesce(*columns).isNotNull(), concat_ws(" ", *columns))


def predict(
    frame: DataFrame,
    model: Model | Path,
    text_column: str | Sequence[str] | None = None,
    *,
    k: int | None = None,
    threshold: float | None = None,
    precision: float | None = None,
    prefix: str = "predicted_",
    device: Device = "auto",
) -> DataFrame:
    """Adds the columns `predicted_label` and `predicted_probability`.

    `text_column` defaults to the columns that the model was trained on, or else to "text".
    With `k` they are the arrays `predicted_labels` and `predicted_probabilities`. A null text gets
    nulls. `model` may be a path on the driver. `k`, `threshold` and `precision` are those of
    `Model.predict`. Each task uses `spark.task.cpus` threads.
    """
    model = model if isinstance(model, Model) else load(model, device="cpu")
    options = {"threshold": threshold, "precision": precision}
    model.predict("", k, threshold=threshold, precision=precision)  # validates on the driver
    if device not in ("auto", "cpu", "gpu"):
        raise ValueError(f"device is {device!r}; give auto, cpu or gpu")
    text_names = [text_column] if isinstance(text_column, str) else text_column
    texts = _join_texts(frame, text_names or _find_text_columns(frame, model))
    names = ("label", "probability") if k is None else ("labels", "probabilities")
    outputs = [prefix + name for name in names]
    if conflicts := [name for name in frame.columns if name.lower() in map(str.lower, outputs)]:
        raise ValueError(f"the frame already has {conflicts}; drop them, or give another prefix")

    name = _distribute_model(frame.sparkSession.sparkContext, model)
    types = ("string", "float") if k is None else ("array<string>", "array<float>")

    def nnsim_predict(texts: pa.Array) -> pa.Array:
        return _predict_batch(texts, name, device, k, options)

    result = arrow_udf(nnsim_predict, "label {}, probability {}".format(*types))(texts)
    return frame.withColumns({outputs[0]: result["label"], outputs[1]: result["probability"]})
