"""Networks on tables and images, as users train them, and beside PyTorch."""

import json
import signal
import struct
import time

import numpy as np
import pytest
import torch
from conftest import ROOT
from torch.nn import functional

RANDOM = np.random.default_rng


def write_idx(nnsim, stem, images, labels):
    for name, values in (("images-idx3", images), ("labels-idx1", labels)):
        header = struct.pack(f">2xBB{values.ndim}I", 8, values.ndim, *values.shape)
        nnsim.write(f"{stem}-{name}-ubyte", header + values.astype(np.uint8).tobytes())
    return f"{stem}-images-idx3-ubyte"


def generate_bars(count, seed, side=12):
    """A bright row, column or neither, anywhere in the noise."""
    random = RANDOM(seed)
    images, labels = random.integers(120, size=(count, side, side)), np.arange(count) % 3
    for image, label in zip(images, labels, strict=True):
        (image, image.T, np.empty_like(image))[label][random.integers(side)] = 255
    return images, labels


def generate_rings(count, seed):
    """No line parts the classes, and the columns' scales are far apart."""
    points = RANDOM(seed).uniform(-1, 1, (count, 2))
    return "".join(
        ["width,mass,label\n"]
        + [
            f"{1e6 + 1e3 * x:.1f},{1e-4 * y:.9f},{'in' if x * x + y * y < 0.6 else 'out'}\n"
            for x, y in points
        ]
    )


def read_tensors(model):
    (size,) = struct.unpack_from("<Q", model)
    return {
        name: torch.tensor(
            np.frombuffer(model[8 + size :][slice(*entry["data_offsets"])], "<f4").reshape(
                entry["shape"]
            ),
            dtype=torch.float64,
        )
        for name, entry in json.loads(model[8 : 8 + size]).items()
        if entry.get("dtype") == "F32"
    }


def measure_accuracy(nnsim, model, data):
    return json.loads(nnsim("verify", model, data, "--json"))["accuracy"]


@pytest.mark.parametrize("steps", [1, 3])
@pytest.mark.parametrize("optimiser, rate", [("sgd", 0.1), ("adam", 0.003)])
def test_steps_equal_those_of_pytorch(nnsim, optimiser, rate, steps):
    images, labels = generate_bars(20, 1)
    flags = [write_idx(nnsim, "a", images, labels), "--batch", 20, "--optimiser", optimiser]
    flags += ["--layers", "conv:16,pool,conv:32,pool,dense:16:tanh"]
    weights = read_tensors(nnsim.train_model(*flags, "--epochs", 1, "--rate", 1e-30))
    actual = read_tensors(nnsim.train_model(*flags, "--epochs", steps, "--rate", rate))

    learned = {name: w.requires_grad_() for name, w in weights.items() if "s.0." not in name}
    # Our ε is for a gradient that is summed over the batch.
    step = (
        torch.optim.SGD(learned.values(), rate, momentum=0.9)
        if optimiser == "sgd"
        else torch.optim.Adam(learned.values(), rate, eps=1e-6 / 20)
    )
    for step_index in range(steps):
        x = torch.tensor((images - images.mean()) / images.std())[:, None]
        for n in (1, 3):
            filters = weights[f"layers.{n}.weights"].reshape(3, 3, x.shape[1], -1)
            x = functional.conv2d(x, filters.permute(3, 2, 0, 1), weights[f"layers.{n}.bias"], 1, 1)
            x = functional.max_pool2d(x.relu(), 2)
        x = x.permute(0, 2, 3, 1).flatten(1)
        x = (x @ weights["layers.5.weights"] + weights["layers.5.bias"]).tanh()
        scores = (x @ weights["layers.6.weights"] + weights["layers.6.bias"])[:, :3]
        step.zero_grad()
        functional.cross_entropy(scores, torch.tensor(labels)).backward()
        step.param_groups[0]["lr"] = rate * (1 - step_index / steps)
        step.step()
    for name, reference in learned.items():
        # Adam's step jumps where a gradient is about 0, so a few weights may differ.
        off = (actual[name] - reference).abs() > 1e-3 * rate
        assert off.double().mean() <= (0.002 if optimiser == "adam" else 0), name


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["--layers", "dense:32,tanh,dropout:0.1,dense:16:sigmoid", "--rate", 0.02],
        ["--optimiser", "sgd"],
        ["--loss", "hinge"],
        ["--loss", "sigmoid"],
    ],
)
def test_a_table_is_learned(nnsim, flags):
    nnsim("train", nnsim.write("a.csv", generate_rings(500, 1)), *flags)
    scores = json.loads(
        nnsim("verify", "a.nnsim", nnsim.write("b.csv", generate_rings(500, 2)), "--json")
    )
    assert scores["accuracy"] > 0.95
    assert scores["calibration_error"] < 0.06


def test_images_are_learned_with_no_flags(nnsim):
    nnsim("train", write_idx(nnsim, "a", *generate_bars(300, 1)), "-o", "a.nnsim")
    assert measure_accuracy(nnsim, "a.nnsim", write_idx(nnsim, "b", *generate_bars(150, 2))) > 0.97
    info = json.loads(nnsim("info", "a.nnsim", "--json"))
    assert (info["input"], info["layers"]) == ("images", "conv:32,pool,dense:256,dropout:0.3")
    assert info["parameters"] == 10 * 32 + (6 * 6 * 32 + 1) * 256 + 257 * 3


@pytest.mark.parametrize("classes, batch", [(2, 16), (3, 128)])
def test_the_reference_cnn_trains(nnsim, classes, batch):
    images, labels = generate_bars(192, 1, 50)
    data = write_idx(nnsim, "a", images[labels < classes], labels[labels < classes])
    layers = "conv:32,pool,conv:64,pool,conv:128,pool,dense:512"
    epochs = 3 if batch == 16 else 10
    nnsim("train", data, "-o", "a", "--layers", layers, "--batch", batch, "--epochs", epochs)
    assert measure_accuracy(nnsim, "a", data) > 0.9


def test_several_labels_get_a_sigmoid_each(nnsim):
    points = RANDOM(1).normal(size=(400, 3)).round(3)
    rows = [f"{a},{b},{c},{'a' if a > 0 else 'A'}|{'b' if b > 0 else 'B'}\n" for a, b, c in points]
    nnsim("train", nnsim.write("a.csv", "x,z,w,label\n" + "".join(rows)), "--label-separator", "|")
    assert json.loads(nnsim("info", "a.nnsim", "--json"))["loss"] == "sigmoid"
    new = nnsim.write("new.csv", "x,z,w\n1,-1,0\n")
    assert set(nnsim("simulate", "a.nnsim", new, "--threshold", 0.9).split()[::2]) == {"a", "B"}


def test_threads_and_profiling_do_not_change_the_model(nnsim):
    flags = [
        write_idx(nnsim, "a", *generate_bars(200, 1, 16)),
        "--epochs",
        2,
        "--batch",
        50,
        "--layers",
    ]
    flags += ["conv:16,conv:16,pool,dropout:0.1,conv:20,pool,dense:300"]
    alone = nnsim.train_model(*flags, "--threads", 1)
    assert nnsim.train_model(*flags, "--threads", 5) == alone
    assert nnsim.train_model(*flags, "--profile") == alone


def test_the_profile_has_each_layer_and_direction(nnsim):
    data = write_idx(nnsim, "a", *generate_bars(20, 1))
    table = nnsim("train", data, "-o", "m", "--layers", "conv:4,pool", "--epochs", 5, "--profile")
    rows = json.loads(nnsim.read("m.profile.json"))["rows"]
    assert [f"{row['name']} {row['pass']}" for row in rows] == [
        *(f"{name} forward" for name in ("input", "conv:4", "pool", "output")),
        *("output loss", "output backward", "pool backward", "conv:4 update", "output update"),
    ]
    assert sum(row["share"] for row in rows) == pytest.approx(1)
    assert rows[1]["flops_per_second"] * rows[1]["seconds"] == pytest.approx(100 * 144 * 2 * 9 * 4)
    assert len(table.splitlines()) == 1 + len(rows)


def test_a_killed_run_resumes_to_the_same_model(nnsim):
    flags = [nnsim.write("a.csv", generate_rings(300, 1)), "--epochs", 150]
    whole = nnsim.train_model(*flags)
    run = nnsim.start("train", *flags, "--checkpoint-every", 0.01)
    while not (nnsim.directory / "a.nnsim.checkpoint").exists():
        assert run.poll() is None
        time.sleep(0.001)
    run.send_signal(signal.SIGKILL)
    run.wait()
    nnsim("train", *flags, "--resume")
    assert "resumed after" in nnsim.stderr
    assert nnsim.read_model("a.nnsim") == whole


def test_a_model_of_a_table_goes_on_with_its_own_standards(nnsim):
    nnsim("train", nnsim.write("a.csv", generate_rings(500, 1)))
    nnsim("train", nnsim.write("more.csv", generate_rings(40, 3)), "--from", "a.nnsim")
    assert (
        measure_accuracy(nnsim, "more.nnsim", nnsim.write("b.csv", generate_rings(500, 2))) > 0.94
    )


def test_an_outlier_is_no_divergence(nnsim):
    nnsim("train", nnsim.write("a.csv", generate_rings(500, 1)))
    more = nnsim.write("more.csv", generate_rings(40, 3) + "1e6,999999,in\n")
    nnsim("train", more, "--from", "a.nnsim")
    assert measure_accuracy(nnsim, "more.nnsim", nnsim.write("b.csv", generate_rings(500, 2))) > 0.9


@pytest.mark.parametrize("value", ["1e-30", "0.00005", "1e30"])
def test_sparse_rows_are_learned_at_any_scale(nnsim, value):
    rows = "".join(f"{i % 2} {i % 2}:{value} {9000 + i}:{value}\n" for i in range(200))
    nnsim("train", nnsim.write("a.svm", rows))
    assert measure_accuracy(nnsim, "a.nnsim", "a.svm") == 1


@pytest.mark.parametrize(
    "layers, expected_stderr",
    [
        ("conv:8,pool,pool,pool,pool", "input of 1x1"),
        ("conv:8:4", "odd kernel size"),
        ("conv:8:13:valid", "input of 12x12"),
        ("conv:4096,dense:65536", "too large"),
        ("dropout:1", "not a layer"),
    ],
)
def test_layers_that_do_not_fit_are_refused(nnsim, layers, expected_stderr):
    data = write_idx(nnsim, "a", *generate_bars(9, 1))
    nnsim.assert_fails(
        "train", data, "--layers", layers, expected_stderr=[expected_stderr], status=2
    )


def test_what_needs_words_or_images_says_so(nnsim, model):
    table = nnsim.write("a.csv", generate_rings(30, 1))
    nnsim.assert_fails(
        "train", table, "--layers", "conv:4", expected_stderr=["--image-size"], status=2
    )
    text = nnsim.write("a.txt", "__label__a x\n__label__b y\n")
    nnsim.assert_fails("train", text, "--layers", "dense:2000", expected_stderr=["1024"], status=2)
    nnsim("train", table)
    nnsim.assert_fails("explain", "a.nnsim", table, expected_stderr=["table of numbers"])
    nnsim.assert_fails(
        "filter", "a.nnsim", stdin="Subject: a\n\nb\n", expected_stderr=["table of numbers"]
    )
    nnsim(
        "verify",
        "a.nnsim",
        nnsim.write("b.csv", generate_rings(40, 2).replace("out", "in")),
        "--report",
        "r.html",
    )
    assert b"b.csv</bdi>:" in nnsim.read("r.html")


@pytest.mark.parametrize("name", ["images", "table", "sparse"])
def test_a_released_model_of_numbers_gives_its_answers(nnsim, name):
    released = ROOT / "tests" / "released" / "numbers"
    inputs = {
        "images": write_idx(nnsim, "a", *(np.arange(720).reshape(5, 12, 12) ** 2 % 251,) * 2),
        "table": nnsim.write("a.csv", "mass,width\n0,1e6\n0.00007,1000400\n,999100\n"),
        "sparse": nnsim.write("a.svm", "0 0:1 9001:2\n0 1:0.5 5:1\n0 0:1 1:1.2\n"),
    }
    actual = nnsim("simulate", released / f"{name}.nnsim", inputs[name], "-k", 2).split()
    reference = (released / f"{name}.tsv").read_text().split()
    assert actual[::2] == reference[::2]
    assert list(map(float, actual[1::2])) == pytest.approx(
        list(map(float, reference[1::2])), abs=1e-3
    )
