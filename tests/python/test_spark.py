"""Real PySpark with two executor processes, on loopback."""

import json
import os
import sys

import nnsim.spark
import pyarrow as pa
import pyarrow.parquet as parquet
import pytest
from conftest import NEW, ROOT, assert_same_pairs, run_simulate
from manual import blocks
from pyspark.sql.functions import arrow_udf

sys.path.append(str(ROOT / "bench"))
from spark_session import start_spark  # noqa: E402

TEXTS = [*NEW * 10, None]


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    with start_spark(2, tmp_path_factory.mktemp("spark"), fast_start=True) as session:
        yield session


@pytest.fixture(scope="module")
def frame(spark, tmp_path_factory):
    directory = tmp_path_factory.mktemp("parquet")
    table = pa.table({"id": range(len(TEXTS)), "the.body": TEXTS})
    for part in range(4):
        parquet.write_table(table.slice(part * 800, 800), directory / f"{part}.parquet")
    return spark.read.parquet(str(directory))


def test_parquet_to_parquet_equals_the_command(frame, model, model_path, tmp_path):
    best = nnsim.spark.predict(frame, model_path, "the.body", threshold=0.6)
    both = nnsim.spark.predict(best, model, "the.body", k=3, threshold=0.1, prefix="top_")
    both.write.parquet(str(tmp_path / "out"))
    *rows, gap = parquet.read_table(tmp_path / "out").sort_by("id").to_pylist()

    assert list(gap.values()) == [len(rows), None, None, None, None, None]
    assert [row["the.body"] for row in rows] == TEXTS[:-1]
    pairs = [(row["predicted_label"], row["predicted_probability"]) for row in rows]
    assert (None, None) in pairs
    assert_same_pairs(
        [[] if pair == (None, None) else [pair] for pair in pairs],
        run_simulate(model_path, TEXTS[:-1], "--threshold", 0.6),
    )
    assert_same_pairs(
        [list(zip(row["top_labels"], row["top_probabilities"], strict=True)) for row in rows],
        run_simulate(model_path, TEXTS[:-1], "-k", 3, "--threshold", 0.1),
    )


def test_workers_of_both_executors_load_the_model_once(frame, model):
    @arrow_udf("string")
    def worker(ids: pa.Array) -> pa.Array:
        uses = nnsim.spark._load_distributed_model.cache_info()
        return pa.array([json.dumps([os.getcwd(), uses.misses, uses.hits])] * len(ids))

    parts = frame.repartition(6)
    assert len(nnsim.spark.predict(parts, model, "the.body").collect()) == len(TEXTS)
    workers = [json.loads(row[0]) for row in parts.select(worker("id")).collect()]
    assert max(loads for _, loads, _ in workers) == 1
    assert len({executor for executor, _, later_uses in workers if later_uses > 0}) == 2


def test_mistakes_are_refused_on_the_driver(frame, model):
    with pytest.raises(TypeError, match="'id' holds long"):
        nnsim.spark.predict(frame, model, "id")
    with pytest.raises(ValueError, match="-k"):
        nnsim.spark.predict(frame, model, "the.body", k=0)
    with pytest.raises(ValueError, match="prefix"):
        nnsim.spark.predict(nnsim.spark.predict(frame, model, "the.body"), model, "the.body")


def test_the_manuals_example_runs(spark, model, model_path, tmp_path):
    (example,) = (b for b in blocks(ROOT / "docs/python.md", "python") if "nnsim.spark" in b)
    parquet.write_table(pa.table({"body": NEW[:1]}), tmp_path / "in")
    for name, path in (
        ("in", tmp_path / "in"),
        ("out", tmp_path / "out"),
        ("corpus.nnsim", model_path),
    ):
        example = example.replace(f'"{name}"', repr(str(path)))
    exec(example, {"spark": spark})
    (row,) = parquet.read_table(tmp_path / "out").to_pylist()
    assert row["predicted_label"] == model.predict(NEW[0])
