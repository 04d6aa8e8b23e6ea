import ctypes
import json
import math
import random
import struct

import pytest
from conftest import ROOT, SAMPLES

NEW = SAMPLES / "mail-new.txt"


def split_file(model):
    (size,) = struct.unpack_from("<Q", model)
    return json.loads(model[8 : 8 + size]), model[8 + size : -8]


def assemble_file(header, body):
    """With a right checksum."""
    text = json.dumps(header).encode()
    text += b" " * (-(len(text) + 8) % 64)
    start = struct.pack("<Q", len(text)) + text + body
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    xxh3.restype = ctypes.c_uint64
    return start + struct.pack("<Q", xxh3(start, ctypes.c_size_t(len(start))))


def test_the_file_follows_the_safetensors_layout(nnsim, model, model_bytes):
    header, body = split_file(model_bytes)
    assert nnsim("simulate", nnsim.write("m", assemble_file(header, body)), NEW) == nnsim(
        "simulate", model, NEW
    )
    assert all(isinstance(value, str) for value in header.pop("__metadata__").values())
    end = 0
    for tensor in sorted(header.values(), key=lambda tensor: tensor["data_offsets"]):
        size = int(tensor["dtype"][1:]) // 8
        assert tensor["data_offsets"] == [end, end + size * math.prod(tensor["shape"])]
        assert end % size == 0
        end = tensor["data_offsets"][1]
    assert end == len(body) + 8


@pytest.mark.parametrize(
    "released",
    [path.with_suffix(".nnsim") for path in sorted((ROOT / "tests" / "released").rglob("*.jsonl"))],
    ids=lambda path: path.stem,
)
def test_a_released_model_gives_its_answers(nnsim, released):
    cases = [json.loads(line) for line in released.with_suffix(".jsonl").read_text().splitlines()]
    texts = "".join(case["text"] + "\n" for case in cases)
    results = nnsim(
        "simulate", released, "-", "-k", 2, "--format", "jsonl", stdin=texts
    ).splitlines()
    assert len(results) == len(cases) > 0
    for case, result in zip(cases, map(json.loads, results), strict=True):
        assert result["labels"] == case["predicted_labels"]
        assert result["probabilities"] == pytest.approx(case["predicted_probabilities"], abs=1e-3)


def test_any_cut_or_flipped_bit_is_refused(nnsim, model_bytes):
    generator = random.Random(1)
    for at in [0, 1, 7, 8, 9, 100, len(model_bytes) - 8, len(model_bytes) - 1] + [
        int(len(model_bytes) ** generator.random()) for _ in range(40)
    ]:
        flipped = (
            model_bytes[:at]
            + bytes([model_bytes[at] ^ 1 << generator.randrange(8)])
            + model_bytes[at + 1 :]
        )
        for corrupt in (model_bytes[:at], flipped):
            result = nnsim.assert_fails(
                "simulate", nnsim.write("m.nnsim", corrupt), NEW, expected_stderr=["m.nnsim: "]
            )
            assert result.stdout == b""


@pytest.mark.parametrize(
    "key, value",
    [
        ("features", 2**28),
        ("features", 2**40),
        ("features", -1),
        ("features", 5),
        ("layers", "dense:1024,dense:65536"),
        ("layers", ""),
        ("slopes", None),
        ("slopes", [1, 1, -1, 1]),
        ("word_bytes", 2**40),
        ("word_bytes", 0),
    ],
)
def test_sizes_that_do_not_fit_the_file_are_refused(nnsim, model_bytes, key, value):
    header, body = split_file(model_bytes)
    metadata = header["__metadata__"]
    metadata["settings"] = json.dumps({**json.loads(metadata["settings"]), key: value})
    nnsim.assert_fails(
        "info", nnsim.write("m", assemble_file(header, body)), expected_stderr=["corrupt"]
    )


def test_a_newer_version_is_named(nnsim, model_bytes):
    header, body = split_file(model_bytes)
    header["__metadata__"]["version"] = "99"
    nnsim.assert_fails(
        "info",
        nnsim.write("m", assemble_file(header, body)),
        expected_stderr=["version 99", "reads up to version"],
    )


def test_other_files_are_not_models(nnsim, model):
    nnsim.assert_fails(
        "simulate", NEW, model, expected_stderr=["not an nnsim model", "comes first"]
    )
    nnsim.assert_fails(
        "info",
        nnsim.write("a.vec", "2 3\nthe 0.1 0.2 0.3\n"),
        expected_stderr=["not an nnsim model"],
    )
    nnsim.assert_fails("info", "absent", expected_stderr=["absent", "No such file"])
    nnsim.assert_fails("info", ".", expected_stderr=["not a regular file"])
    nnsim.assert_fails("simulate", model, model, expected_stderr=["this is a model"])
