"""Small corpora of numbers, and a way to see what the command read."""

import json
import struct

import numpy as np

IDX_TYPES = {"u1": 0x08, "i1": 0x09, "i2": 0x0B, "i4": 0x0C, "f4": 0x0D, "f8": 0x0E}


def idx(array, kind="u1"):
    array = np.asarray(array)
    header = bytes([0, 0, IDX_TYPES[kind], array.ndim])
    return (
        header + struct.pack(f">{array.ndim}I", *array.shape) + array.astype(">" + kind).tobytes()
    )


def write_idx(nnsim, name, items, labels, kind="u1"):
    nnsim.write(f"{name}-labels-idx1-ubyte", idx(labels))
    return nnsim.write(f"{name}-images-idx{np.ndim(items)}-ubyte", idx(items, kind))


def run_check(nnsim, *arguments, **options):
    report = json.loads(nnsim("check", "--json", *arguments, **options))
    report["problems"] = {problem["kind"]: problem["count"] for problem in report["problems"]}
    return report


def assert_same_documents(nnsim, first, second, count, *flags):
    """Each document of the second input has the very numbers and labels of one in the first."""
    report = run_check(nnsim, first, second, *flags)
    assert report["documents"] == 2 * count
    assert report["problems"].get("overlap") == count
    assert "conflicting_duplicates" not in report["problems"]
    return report


def get_top_labels(output):
    return [line.split("\t")[-2] if "\t" in line else "" for line in output.splitlines()]
