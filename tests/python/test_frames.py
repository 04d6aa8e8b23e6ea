"""Tables whose columns are selected by name, and labels as the command reads them."""

import nnsim
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from conftest import LABELS, NEW, TEXTS

TABLE_TYPES = {
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "batch": pa.record_batch,
    "records": lambda columns: pd.DataFrame(columns).to_records(index=False),
}


@pytest.mark.parametrize("kind", TABLE_TYPES)
def test_numeric_columns_are_selected_by_name(kind):
    make_table = TABLE_TYPES[kind]
    first, second = np.random.default_rng(1).normal(size=(2, 200))
    model = nnsim.train(make_table({"a": first, "b": second}), first > 0, epochs=10)
    assert model.info()["number_columns"] == ["a", "b"]
    expected = model.predict_proba(np.column_stack([first, second]))
    reordered = make_table({"note": ["x"] * 200, "B": second, "a": first})
    assert (model.predict_proba(reordered) == expected).all()
    with pytest.raises(ValueError, match=r"lacks columns.*'b'"):
        model.predict(make_table({"a": first, "c": second}))


@pytest.mark.parametrize("kind", TABLE_TYPES)
def test_a_model_reads_its_text_columns_from_a_table(kind, tmp_path):
    corpus = tmp_path / "a.csv"
    pd.DataFrame({"subject": TEXTS, "body": "hello", "label": LABELS}).to_csv(corpus)
    model = nnsim.train(corpus, epochs=1)
    subjects, bodies = [*NEW[:3], None, None], [*NEW[3:7], None]
    table = TABLE_TYPES[kind]({"body": bodies, "number": [1] * 5, "subject": subjects})
    texts = [f"{NEW[i]} {NEW[3 + i]}" for i in range(3)] + [NEW[6], None]
    assert model.predict(table, k=2) == model.predict(texts, k=2)
    assert model.explain(table) == model.explain(texts)
    with pytest.raises(ValueError, match=r"lacks columns.*'subject'"):
        model.predict(TABLE_TYPES[kind]({"body": bodies}))


def test_indicator_lists_have_a_label_for_each_position():
    indices = [[int(label[1]) % 3] for label in LABELS[:-1]] + [[0, 2]]
    indicators = [[int(position in row) for position in range(3)] for row in indices]
    expected = nnsim.train(TEXTS, indices, epochs=1).predict_proba(NEW)
    for labels in (indicators, list(np.array(indicators, bool))):
        assert (nnsim.train(TEXTS, labels, epochs=1).predict_proba(NEW) == expected).all()


def test_only_the_estimator_keeps_spellings_apart():
    labels = [["ham", "Spam", "spam", "spam"][index % 4] for index in range(len(TEXTS))]
    with pytest.warns(nnsim.DataWarning) as warnings:
        assert nnsim.train(TEXTS, labels, epochs=1).labels == ("ham", "spam")
        assert nnsim.Classifier(epochs=1).fit(TEXTS, labels).predict_proba(NEW).shape[1] == 3
    assert any("'Spam' as 'spam'" in str(warning.message) for warning in warnings)


def test_save_does_not_replace_another_kind_of_file(model, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("meeting notes")
    with pytest.raises(ValueError, match="is not a model"):
        model.save(notes)
    assert notes.read_text() == "meeting notes"
