import nnsim
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from conftest import (
    LABELS,
    NEW,
    NEW_LABELS,
    TEXTS,
    command,
    read_model,
    serialise_model,
    write_corpus,
)


@pytest.mark.parametrize("column", [list, np.array, pd.Series, pd.Categorical, pa.array, iter])
def test_texts_give_the_commands_model(column, model_path, tmp_path):
    model = nnsim.train(column(TEXTS), column(LABELS))
    assert serialise_model(model, tmp_path) == read_model(model_path)


def test_a_path_gives_the_commands_model_and_writes_nothing(model_path, tmp_path):
    corpus = write_corpus(tmp_path / "-x.jsonl", TEXTS, LABELS)
    models = [nnsim.train(corpus), nnsim.train(str(corpus), threads=1), nnsim.train([corpus])]
    assert list(tmp_path.iterdir()) == [corpus]
    assert {serialise_model(model, tmp_path) for model in models} == {read_model(model_path)}


def test_options_are_the_commands_flags(corpus, tmp_path):
    flags = "--epochs 3 --batch 50 --rate 0.5 --seed 7 --balance --layers dense:8 --max-size 90kB"
    command("train", corpus, "-o", tmp_path / "a.nnsim", *flags.split())
    options = {"rate": 0.5, "seed": np.int64(7), "layers": "dense:8", "max_size": "90kB"}
    output = tmp_path / "b.nnsim"
    model = nnsim.train(TEXTS, LABELS, epochs=3, batch=50, balance=True, output=output, **options)
    assert (
        serialise_model(model, tmp_path) == read_model(output) == read_model(tmp_path / "a.nnsim")
    )


@pytest.mark.filterwarnings("ignore::nnsim.DataWarning")
def test_valid_start_from_and_lexicon_take_objects_or_paths(corpus, model, model_path, tmp_path):
    new = write_corpus(tmp_path / "new.jsonl", NEW, NEW_LABELS)
    terms = tmp_path / "terms.txt"
    terms.write_text("ba\tfirst\nce di\tsecond\n")
    for flag, path, keyword, held in [
        ("--valid", new, "valid", (NEW, NEW_LABELS)),
        ("--from", model_path, "start_from", model),
        ("--lexicon", terms, "lexicon", nnsim.Lexicon({"ba": "first", "ce di": "second"})),
    ]:
        command("train", corpus, flag, path, "-o", tmp_path / "expected.nnsim")
        for given in (path, held):
            trained = nnsim.train(TEXTS, LABELS, **{keyword: given})
            assert serialise_model(trained, tmp_path) == read_model(tmp_path / "expected.nnsim"), (
                flag
            )


def test_labels_may_be_numbers_lists_or_missing(tmp_path):
    numbers = [int(label[1:]) * 5 for label in LABELS]
    several = [[n, "odd "] if n % 2 else n for n in numbers]
    command("train", write_corpus(tmp_path / "several.jsonl", TEXTS, several))
    with pytest.warns(nnsim.DataWarning, match="3 records with no label") as caught:
        model = nnsim.train([*TEXTS, "a", "b", "c"], [*several, None, float("nan"), []])
    assert caught[0].filename == __file__
    assert serialise_model(model, tmp_path) == read_model(tmp_path / "several.nnsim")
    with pytest.warns(nnsim.DataWarning):
        with_gap = nnsim.train([*TEXTS, "a"], pd.Series([*numbers, None]))
    assert with_gap.labels == ("0", "10", "15", "20", "25", "5")


@pytest.mark.parametrize(
    ("arguments", "options", "error", "expected_stderr"),
    [
        ((TEXTS, LABELS[1:]), {}, ValueError, "1503 documents and 1502 labels"),
        (([], []), {}, ValueError, "no documents"),
        ((["a", "b"], [None, None]), {}, ValueError, "no document has a label"),
        ((["a", "b"], ["x", "x"]), {}, ValueError, "one label 'x'"),
        ((["a", 5], ["x", "y"]), {}, TypeError, "text 1 is of type int"),
        ((["a", b"b"], ["x", "y"]), {}, TypeError, "bytes"),
        (("one text", ["x"]), {}, TypeError, "list of texts"),
        ((np.zeros((4, 2)),), {}, TypeError, "labels"),
        (("absent.txt",), {}, FileNotFoundError, "absent.txt"),
        ((TEXTS, LABELS), {"epochs": 0}, ValueError, "an integer from 1"),
        ((TEXTS, LABELS), {"epochs": True}, ValueError, "--epochs is empty"),
        ((TEXTS, LABELS), {"epochs": [1, 2]}, ValueError, "more than once"),
        ((TEXTS, LABELS), {"layers": ""}, ValueError, "--layers is empty"),
        ((TEXTS, LABELS), {"balance": "no"}, ValueError, "takes no value"),
        ((TEXTS, LABELS), {"epoch": 5}, TypeError, "'epoch'"),
        ((TEXTS, LABELS), {"help": True}, TypeError, "'help'"),
        ((TEXTS, LABELS), {"device": "tpu"}, ValueError, "auto, cpu, gpu"),
        ((TEXTS, LABELS), {"resume": True}, ValueError, "output"),
    ],
)
def test_mistakes_raise_ordinary_exceptions(arguments, options, error, expected_stderr):
    with pytest.raises(error, match=expected_stderr):
        nnsim.train(*arguments, **options)
