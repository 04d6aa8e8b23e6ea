"""Arrays, data frames, images and sparse matrices."""

import json
import struct

import nnsim
import numpy as np
import pandas as pd
import pytest
from conftest import command, read_model, serialise_model
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_digits

DIGITS = load_digits()
ROWS, IMAGES, Y = DIGITS.data[:400], DIGITS.images[:400].astype(np.uint8), DIGITS.target[:400]


def assert_like_the_command(data, path, *flags):
    model = nnsim.train(data, Y, epochs=2)
    command("train", path, "-o", path.parent / "expected.nnsim", "--epochs", 2, *flags)
    assert serialise_model(model, path.parent) == read_model(path.parent / "expected.nnsim")
    lines = command("simulate", path.parent / "saved.nnsim", path).splitlines()
    assert model.predict(data) == [line.split("\t")[-2] for line in lines]
    expected = command("verify", path.parent / "saved.nnsim", path, "--json", *flags)
    assert model.verify(data, Y) == json.loads(expected)
    return model


def test_a_frame_is_a_table_whose_columns_are_found_by_name(tmp_path):
    frame = pd.DataFrame(ROWS / 4, columns=[f"pixel_{i}" for i in range(64)])
    frame.iloc[3, 20] = np.nan
    frame.assign(label=Y).to_csv(tmp_path / "table.csv", index=False)
    model = assert_like_the_command(frame, tmp_path / "table.csv")
    expected = model.predict(frame, k=2)
    assert model.predict(frame.iloc[:, ::-1].assign(other="x"), k=2) == expected
    assert model.predict(np.asfortranarray(frame), k=2) == expected
    assert model.predict(frame.to_numpy().tolist(), k=2) == expected
    assert model.predict(sparse.csr_array(frame[:3]), k=2) == expected[:3]
    with pytest.raises(ValueError, match="pixel_5"):
        model.predict(frame.drop(columns="pixel_5"))


def test_images_are_those_of_an_idx_file(tmp_path):
    for name, array in (("images", IMAGES), ("labels", Y.astype(np.uint8))):
        header = struct.pack(f">{1 + array.ndim}i", 0x800 + array.ndim, *array.shape)
        (tmp_path / name).write_bytes(header + array.tobytes())
    model = assert_like_the_command(IMAGES, tmp_path / "images", "--labels", tmp_path / "labels")
    assert model.predict(ROWS, k=1) == model.predict(IMAGES[..., None], k=1)
    with pytest.raises(ValueError, match="0 to 255"):
        model.predict(IMAGES / 16)


def test_a_sparse_matrix_is_a_libsvm_file(tmp_path):
    matrix = sparse.hstack([sparse.csr_array((400, 10_000)), ROWS], "csr")
    dump_svmlight_file(matrix, Y, str(tmp_path / "rows.svm"))
    model = assert_like_the_command(matrix, tmp_path / "rows.svm")
    expected = model.predict(matrix, k=2)
    assert model.predict(matrix.toarray(), k=2) == model.predict(matrix.tocsc(), k=2) == expected
    halves = sparse.csr_array(
        (matrix.data.repeat(2) / 2, matrix.indices.repeat(2), 2 * matrix.indptr)
    )
    assert model.predict(halves, k=2) == expected
    assert halves.nnz == 2 * matrix.nnz


def test_data_of_another_shape_is_refused():
    model = nnsim.train(ROWS, Y, epochs=2)
    for data in (ROWS[:, 1:], IMAGES, ROWS[0], "text", ["text"], np.full((1, 64), np.inf)):
        with pytest.raises(ValueError):
            model.predict(data)
    with pytest.raises(ValueError, match="64 numbers"):
        nnsim.train(ROWS, Y, valid=(ROWS[:, 1:], Y))
    with pytest.raises(ValueError, match="64 numbers"):
        nnsim.train(ROWS[:, 1:], Y, start_from=model)
