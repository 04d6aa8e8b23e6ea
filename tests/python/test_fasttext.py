import json
import pickle

import nnsim
import pytest
from conftest import (
    LABELS,
    NEW,
    NEW_LABELS,
    TEXTS,
    command,
    read_model,
    run,
    serialise_model,
    write_corpus,
)


@pytest.mark.parametrize(("ending", "prefix"), [("bin", "__label__"), ("ftz", "#")])
def test_a_fasttext_model_gives_fasttexts_answers(ending, prefix, tmp_path):
    corpus, path = tmp_path / "corpus.txt", tmp_path / f"peer.{ending}"
    rows = zip(LABELS, TEXTS, strict=True)
    corpus.write_text("".join(f"{prefix}{label} {text}\n" for label, text in rows))
    files = ["-input", corpus, "-output", tmp_path / "peer", "-label", prefix, "-verbose", 0]
    flags = "-dim 16 -wordNgrams 2 -minn 3 -maxn 4 -bucket 2000 -lr 1 -epoch 10 -thread 1"
    # On one thread it leaves most of its table as malloc gave it.
    run("/usr/bin/fasttext", "supervised", *files, *flags.split(), env={"MALLOC_PERTURB_": "255"})
    if ending == "ftz":
        run("fasttext", "quantize", *files, "-cutoff", 1000)
    lines = run("fasttext", "predict-prob", path, "-", 6, input="\n".join([*NEW, ""])).splitlines()

    model = nnsim.load(path)
    for copy in (model, nnsim.load(path, mmap=True), pickle.loads(pickle.dumps(model))):
        for pairs, line in zip(copy.predict(NEW, k=6), lines, strict=True):
            words = line.replace("__label__", "").split()
            expected = dict(zip(words[::2], map(float, words[1::2]), strict=True))
            assert dict(pairs) == pytest.approx(expected, abs=1e-4)

    command("convert", path)
    assert serialise_model(model, tmp_path) == read_model(tmp_path / "peer.nnsim")
    test = write_corpus(tmp_path / "test.jsonl", NEW[:-1], NEW_LABELS[:-1])
    scores = command("verify", tmp_path / "peer.nnsim", test, "--json", "--label-prefix", prefix)
    assert model.verify(NEW[:-1], NEW_LABELS[:-1], label_prefix=prefix) == json.loads(scores)
    assert model.explain(NEW[0])["label"] == model.predict(NEW[0])
