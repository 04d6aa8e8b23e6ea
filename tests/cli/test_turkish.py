"""Case folding of the Turkish forms of i."""

import pytest
from conftest import format_lines
from manual import ROOT

RELEASED = ROOT / "tests" / "released"


@pytest.mark.parametrize("flags", [[], ["--substrings"]])
def test_entries_match_in_either_case(nnsim, flags):
    lexicon = nnsim.write("a.txt", "kimlik\nkırmızı\nİZMİR\n")
    text = "KİMLİK KI\u0307MLI\u0307K KIRMIZI izmir İzmir"
    nnsim("match", lexicon, "--compile", "a.nnlex", *flags)
    for path in (lexicon, "a.nnlex"):
        assert nnsim("match", path, "-", "--count", *flags, stdin=text) == "5\n"
    assert (
        nnsim("match", lexicon, "-", "--count", "--case-sensitive", stdin="kırmızı kirmizi")
        == "1\n"
    )


def test_a_new_model_ignores_case(nnsim):
    nnsim(
        "train", nnsim.write("a.txt", format_lines([("a", "kimlik kırmızı"), ("b", "başka")] * 9))
    )
    lines = nnsim("simulate", "a.nnsim", "-", stdin="kimlik kırmızı\nKİMLİK KIRMIZI\n").splitlines()
    assert lines[0] == lines[1]


def test_a_released_model_and_its_successor_keep_their_folding(nnsim):
    model = RELEASED / "version-2.nnsim"
    nnsim("train", nnsim.write("a.txt", "__label__travel zzyzx\n"), "--from", model)
    for path in (model, "a.nnsim"):
        lines = nnsim("simulate", path, "-", stdin="flight\nFLIGHT\nFLİGHT\n").splitlines()
        assert lines[0] == lines[1] != lines[2]


def test_a_released_lexicon_keeps_its_folding_until_it_is_compiled_again(nnsim):
    released = RELEASED / "lexicon-1-turkish.nnlex"  # of the entries "kimlik" and "kız"
    nnsim("match", released, "--compile", "new.nnlex")
    for path, expected in ((released, "1\n"), ("new.nnlex", "3\n")):
        assert nnsim("match", path, "-", "--count", stdin="KİMLİK kız KIZ") == expected
