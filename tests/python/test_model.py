import json
import os
import pickle
import random
import shutil

import nnsim
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from conftest import (
    NEW,
    NEW_LABELS,
    ROOT,
    assert_same_pairs,
    command,
    read_model,
    run_simulate,
    serialise_model,
    write_corpus,
)


@pytest.mark.parametrize(
    "options", [{"k": 1}, {"k": 99}, {"k": 3, "threshold": 0.3}, {"k": 1, "precision": 0.9}]
)
def test_answers_are_the_commands(model, model_path, options):
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    expected = run_simulate(model_path, NEW, "-k", *flags[1:])
    assert_same_pairs(model.predict(NEW, **options), expected)
    assert_same_pairs([model.predict(text, **options) for text in NEW], expected)
    rows = zip(*model.top_k(NEW, **options), strict=True)
    pairs = [[(model.labels[n], p) for n, p in zip(*row, strict=True) if n >= 0] for row in rows]
    assert_same_pairs(pairs, expected)
    best = model.predict(NEW, **(options | {"k": None}))
    assert best == [row[0][0] if row else None for row in expected]


def test_probabilities_stand_in_the_order_of_the_labels(model):
    expected = [[dict(row)[label] for label in model.labels] for row in model.predict(NEW, k=99)]
    assert model.predict_proba(NEW).tolist() == expected
    assert model.predict_proba(NEW[0]).tolist() == expected[0]


def test_a_large_call_on_several_threads_equals_small_ones(model, model_path):
    assert (
        nnsim.load(model_path, threads=3).predict(NEW * 120, k=2) == model.predict(NEW, k=2) * 120
    )


COLUMNS = {
    "tuple": tuple,
    "generator": iter,
    "nan": lambda texts: [np.nan if text is None else text for text in texts],
    "objects": lambda texts: np.array(texts, object),
    "numpy strings": lambda texts: np.array(texts, np.dtypes.StringDType(na_object=None)),
    "pandas objects": lambda texts: pd.Series(texts, dtype=object, index=range(9, 9 + len(texts))),
    "pandas python": lambda texts: pd.Series(texts, dtype="string[python]"),
    "pandas arrow": lambda texts: pd.Series(texts, dtype="string[pyarrow]"),
    "categories": lambda texts: pd.Series(texts, dtype="category"),
    "frame": lambda texts: pd.DataFrame({"text": texts}),
    "sliced": lambda texts: pa.array(["x", None, "y", *texts, "z"])[3:-1],
    "large": lambda texts: pa.array(texts, pa.large_string()),
    "views": lambda texts: pa.array(texts, pa.string_view()),
    "chunks": lambda texts: pa.chunked_array([texts[:7], [], texts[7:]], pa.string()),
    "dictionary": lambda texts: pa.array(texts).dictionary_encode(),
}


@pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)
def test_every_kind_of_column_keeps_its_gaps(model, column):
    texts = [None, *NEW[:20], None, "ba ce", *NEW[-2:], None]
    expected = [None if text is None else model.predict(text, k=2) for text in texts]
    assert model.predict(column(texts), k=2) == expected
    gaps = np.isnan(model.predict_proba(column(texts))).any(axis=1)
    assert gaps.tolist() == [text is None for text in texts]


def test_arrow_strings_are_neither_copied_nor_kept(model):
    before = pa.total_allocated_bytes()
    texts = pa.chunked_array([NEW, NEW])
    held = pa.total_allocated_bytes()
    documents = nnsim._documents.wrap_texts(texts)
    del texts
    assert pa.total_allocated_bytes() >= held > before
    assert model.predict(documents) == model.predict(NEW * 2)
    del documents
    assert pa.total_allocated_bytes() == before


def test_odd_texts(model):
    assert model.predict([]) == model.explain([]) == []
    assert model.predict(None) is model.predict(pd.NA) is model.explain(np.nan) is None
    assert model.predict("ba\nce\0di", k=1) == model.predict("ba ce di", k=1)
    assert model.predict("ba \ud83d ce", k=1) == model.predict("ba \ufffd ce", k=1)
    broken = pa.array([b"ba \xff ce"]).view(pa.string())
    assert model.predict(broken, k=1) == model.predict(["ba \ufffd ce"], k=1)


def test_verify_and_info_are_the_commands_json(model, model_path, tmp_path):
    labels = ["unseen", *NEW_LABELS[1:]]
    test = write_corpus(tmp_path / "test.jsonl", NEW, labels)
    expected = json.loads(command("verify", model_path, test, "--json", "--threshold", 0.4))
    with pytest.warns(nnsim.DataWarning) as caught:
        assert model.verify(NEW, labels, threshold=0.4) == expected
        assert model.verify(test, threshold=0.4, text_column="text") == expected
    assert sum("never saw" in str(warning.message) for warning in caught) == 2
    assert model.info(words=3) == json.loads(command("info", model_path, "--json", "--words", 3))


def test_explanations_are_the_commands_with_offsets_that_slice_the_string(model, model_path):
    texts = ["😀é " + text for text in NEW[-30:]]
    output = command("explain", model_path, "-", "--json", "--words", 3, input="\n".join(texts))
    gap, *results = model.explain([None, *texts], words=3)
    assert gap is None and all(result["for"] for result in results)
    for text, result, line in zip(texts, results, output.splitlines(), strict=True):
        expected = json.loads(line)
        del expected["id"]
        for term in expected["for"] + expected["against"]:
            term["offsets"] = [
                [len(text.encode()[:offset].decode()) for offset in pair]
                for pair in term["offsets"]
            ]
            assert text[slice(*term["offsets"][0])] == term["text"]
        assert result == expected
    assert model.explain(texts[0], words=3) == results[0]


def test_a_pickle_holds_the_model(model, model_path, tmp_path):
    copy = pickle.loads(pickle.dumps(model))
    assert copy.predict(NEW, k=2) == model.predict(NEW, k=2)
    assert serialise_model(copy, tmp_path) == read_model(model_path)


def test_a_loaded_model_needs_neither_its_file_nor_a_descriptor(model, model_path, tmp_path):
    path = shutil.copy(model_path, tmp_path / os.fsdecode(b"caf\xe9.nnsim"))
    descriptors = len(os.listdir("/proc/self/fd"))
    loaded = nnsim.load(path)
    assert len(os.listdir("/proc/self/fd")) == descriptors
    path.write_bytes(b"something else")
    assert loaded.predict(NEW) == model.predict(NEW)


@pytest.mark.parametrize("version", [1, 2])
def test_released_models_keep_their_answers_through_a_pickle(version):
    path = ROOT / "tests" / "released" / f"version-{version}.nnsim"
    texts = (ROOT / "data" / "samples" / "mail-new.txt").read_text().splitlines()
    copy = pickle.loads(pickle.dumps(nnsim.load(path, mmap=True)))
    assert_same_pairs(copy.predict(texts, k=3), run_simulate(path, texts, "-k", 3))


def test_mistakes_raise_ordinary_exceptions(model, model_path, corpus, tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        nnsim.load(tmp_path / "absent")
    with pytest.raises(FileNotFoundError):
        model.save(tmp_path / "absent" / "model.nnsim")
    with pytest.raises(ValueError, match="corpus.jsonl: this is not"):
        nnsim.load(corpus)
    with pytest.raises(ValueError, match="corrupt"):
        pickle.loads(pickle.dumps(model).replace(b"t3", b"t9"))
    for options in ({"k": 0}, {"k": 1.5}, {"threshold": 2}, {"k": 2, "precision": 0.5}):
        with pytest.raises(ValueError):
            model.predict("a", **options)
    for data in (5, b"bytes", corpus, {"a": "b"}, [1.5], pa.array([1])):
        with pytest.raises(TypeError):
            model.predict(data)
    with pytest.raises(ValueError, match="text"):
        model.predict(np.zeros((2, 3)))
    if json.loads(command("devices", "--json"))["gpu"]["usable"]:
        assert nnsim.load(model_path, device="gpu").predict(NEW[:9]) == model.predict(NEW[:9])
    else:
        with pytest.raises(RuntimeError, match="no usable GPU"):
            nnsim.load(model_path, device="gpu")


@pytest.mark.filterwarnings("ignore::nnsim.DataWarning")
def test_a_model_of_thousands_of_labels_is_the_commands(tmp_path):
    generator = random.Random(1)
    items = [(generator.randrange(60), generator.randrange(80)) for _ in range(14000)]
    texts = [f"t{topic} i{topic}x{item} w{generator.randrange(50)}" for topic, item in items]
    labels = [[str(topic), f"{topic}.{item}"] for topic, item in items]
    corpus, path = write_corpus(tmp_path / "wide.jsonl", texts, labels), tmp_path / "wide.nnsim"
    command("train", corpus, "--layers", "dense:64", "--epochs", 3)
    model = nnsim.train(texts, labels, layers="dense:64", epochs=3)
    assert len(model.labels) > 4096 and serialise_model(model, tmp_path) == read_model(path)

    texts, labels = texts[:300], labels[:300]
    assert_same_pairs(model.predict(texts, k=5), run_simulate(path, texts, "-k", 5))
    test = write_corpus(tmp_path / "test.jsonl", texts, labels)
    for top_k in ("exact", "shortlist"):
        expected = json.loads(command("verify", path, test, "--json", "--top-k", top_k))
        assert model.verify(texts, labels, top_k=top_k) == expected
    best = model.labels[model.predict_proba(texts[0]).argmax()]
    assert model.explain(texts[0])["label"] == best
