"""The Python in the README and the manual runs. Spark's is in test_spark.py, with its cluster."""

import pytest
from conftest import LABELS, NEW, NEW_LABELS, TEXTS
from manual import blocks, find_pages


@pytest.mark.parametrize("page", find_pages("python"), ids=lambda page: page.name)
def test_the_python_of_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"texts": TEXTS[:200], "labels": LABELS[:200], "new_texts": NEW}
    names |= {"test_texts": NEW[:50], "test_labels": NEW_LABELS[:50]}
    for block in blocks(page, "python"):
        if "nnsim.spark.predict" not in block:
            exec(block, names)
    assert set(names["model"].labels) == set(LABELS)
