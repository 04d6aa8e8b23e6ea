"""Outputs never replace another job's results, misstate their format or change cells silently."""

import shutil

import pytest
from conftest import ROWS, format_lines
from manual import ROOT

PHONE_NUMBER = "+44 20 7946 0958"


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def assert_conflict(nnsim, *arguments, cause):
    before = read_files(nnsim.directory / "out")
    nnsim.assert_fails("simulate", *arguments, "-o", "out/", expected_stderr=[cause, "--overwrite"])
    assert read_files(nnsim.directory / "out") == before


@pytest.mark.parametrize("second_name", ["part-0.txt", "part-1.txt"])
def test_results_of_another_input_directory_need_overwrite(nnsim, model, second_name):
    nnsim("simulate", model, nnsim.write("day=1/part-0.txt", "free prize\n"), "-o", "out/")
    second = nnsim.write(f"day=2/{second_name}", "hotel booking\n")
    assert_conflict(nnsim, model, second, cause="day=1/part-0.txt")
    assert_conflict(nnsim, model, "day=2", cause="day=1/part-0.txt")
    nnsim("simulate", model, second, "-o", "out/", "--overwrite")
    output = nnsim.read(f"out/{second_name.replace('.txt', '.tsv')}")
    assert output.decode() == nnsim("simulate", model, second)


def test_two_inputs_with_one_output_name_need_overwrite(nnsim, model):
    nnsim("simulate", model, nnsim.write("in/a.txt", "free prize\n"), "-o", "out/")
    assert_conflict(nnsim, model, nnsim.write("in/a.csv", "text\nhotel\n"), cause="in/a.txt")


@pytest.mark.parametrize("second_name", ["a.txt", "b.txt"])
def test_results_of_another_model_need_overwrite(nnsim, model, second_name):
    nnsim("train", nnsim.write("other.txt", format_lines(ROWS[:60])))
    nnsim("simulate", model, nnsim.write("in/a.txt", "free prize\n"), "-o", "out/")
    second = nnsim.write(f"in/{second_name}", "free prize\n")
    assert_conflict(nnsim, "other.nnsim", second, cause="another model")


def test_file_without_manifest_needs_overwrite(nnsim, model):
    nnsim.write("out/a.tsv", "notes\n")
    assert_conflict(nnsim, model, nnsim.write("in/a.txt", "free prize\n"), cause="no manifest")


def test_added_removed_and_moved_inputs_belong_to_the_same_job(nnsim, model):
    for name in "abc":
        nnsim("simulate", model, nnsim.write(f"in/{name}.txt", f"prize {name}\n"), "-o", "out/")
    (nnsim.directory / "in/c.txt").unlink()
    (nnsim.directory / "in").rename(nnsim.directory / "moved")
    nnsim.write("moved/d.txt", "hotel\n")
    for reused_count in (2, 3):
        nnsim("simulate", model, "moved", "-o", "out/")
        assert f"reused {reused_count} finished outputs" in nnsim.stderr


def test_directory_of_version_0_4_0_is_continued_only_by_its_own_job(nnsim, model):
    released = ROOT / "tests" / "released"
    shutil.copytree(released / "directory-0.4.0", nnsim.directory, dirs_exist_ok=True)
    own_model = released / "version-2.nnsim"
    expected = nnsim.read("out/a.tsv")
    assert_conflict(nnsim, model, "in", cause="0.4.0")
    assert_conflict(nnsim, own_model, nnsim.write("other/a.txt", "hotel\n"), cause="another input")
    nnsim("simulate", own_model, "in", "-o", "out/")
    assert nnsim.read("out/a.tsv").split(b"\t")[0] == expected.split(b"\t")[0]


@pytest.mark.parametrize("output", ["a.parquet", "a.XLSX", "a.parquet.gz", "a.tsv.bz2"])
@pytest.mark.parametrize("command", ["simulate", "explain", "match"])
def test_output_name_of_an_unwritten_format_is_a_usage_error(nnsim, model, command, output):
    first_operand = nnsim.write("lexicon", "prize\n") if command == "match" else model
    text = nnsim.write("in.txt", "free prize\n")
    nnsim.assert_fails(
        command, first_operand, text, "-o", output, expected_stderr=["does not write"], status=2
    )
    assert not (nnsim.directory / output).exists()


@pytest.mark.parametrize(
    ("name", "content", "output"),
    [
        ("in.csv", "id,text\n1,prize\n", "a.jsonl"),
        ("in.csv", "id,text\n1,prize\n", "a.tsv"),
        ("in.jsonl", '{"text": "prize"}\n', "a.csv.gz"),
    ],
)
def test_records_are_not_written_under_another_formats_name(nnsim, model, name, content, output):
    arguments = "simulate", model, nnsim.write(name, content), "--annotate", "-o", output
    nnsim.assert_fails(*arguments, expected_stderr=["own format"], status=2)
    assert not (nnsim.directory / output).exists()


@pytest.mark.parametrize(
    "flags",
    [["--annotate"], ["--keep", "spam"], ["--format", "csv", "--id-column", "phone"], None],
    ids=["annotate", "keep", "csv", "match"],
)
def test_escaped_cells_are_counted_or_copied_exactly(nnsim, model, flags):
    phones = [PHONE_NUMBER if row % 3 == 0 else "-1.5" for row in range(30000)]
    table = nnsim.write("in.csv", "phone,text\n" + "".join(f"{p},free prize\n" for p in phones))
    if flags is None:
        command = ["match", nnsim.write("lexicon", "prize\n"), table, "--documents"]
    else:
        command = ["simulate", model, table, *flags]

    def read_phones(*more_flags):
        lines = nnsim(*command, "--threads", 3, *more_flags).splitlines()[1:]
        return [line.split(",")[0] for line in lines]

    assert read_phones() == [phone.replace("+", "'+") for phone in phones]
    assert "10000 cells" in nnsim.stderr
    assert read_phones("--no-formula-escape") == phones
    assert "cells" not in nnsim.stderr
