import pickle
import random

import nnsim
import pyarrow as pa
import pytest
from conftest import command
from nnsim import Match


def test_offsets_slice_the_string():
    lexicon = nnsim.Lexicon([("zürich", "city"), ("Zürich", "canton"), "new\nyork", "fin", None])
    text = "😀 \ud83d ZU\u0308RICH, New  York: ﬁn"
    assert [(text[m.start : m.end], m.entry, m.tag) for m in lexicon.match(text)] == [
        ("ZU\u0308RICH", "zürich", "city"),
        ("ZU\u0308RICH", "Zürich", "canton"),
        ("New  York", "new york", None),
        ("ﬁn", "fin", None),
    ]
    assert lexicon.match(pa.array([None, "", "é fin"])) == [None, [], [Match(2, 5, "fin", None)]]
    assert len(lexicon) == 4


def test_matches_equal_a_search_by_brute_force():
    generator = random.Random(1)

    def string(most):
        return "".join(generator.choices("abé東😀", k=generator.randint(1, most)))

    entries = {string(4) for _ in range(30)}
    texts = [string(40) for _ in range(3000)]
    rules = {"substrings": True, "case_sensitive": True, "overlapping": True}
    lexicon = pickle.loads(pickle.dumps(nnsim.Lexicon(entries, threads=2, **rules)))
    for text, matches in zip(texts, lexicon.match(texts), strict=True):
        assert sorted(matches) == sorted(
            (start, start + size, text[start : start + size], None)
            for size in range(1, 5)
            for start in range(len(text) - size + 1)
            if text[start : start + size] in entries
        )


def test_a_file_is_read_as_the_command_reads_it(tmp_path):
    path, compiled = tmp_path / "terms.txt", tmp_path / "terms.nnlex"
    path.write_bytes("café\tplace\r\nC++\r\n".encode("utf-16"))
    command("match", path, "--lexicon-encoding", "UTF-16", "--compile", compiled)
    for lexicon in (nnsim.Lexicon(path, encoding="UTF-16"), nnsim.Lexicon(str(compiled))):
        assert lexicon.match("CAFÉ c++") == [(0, 4, "café", "place"), (5, 8, "C++", None)]


def test_mistakes_raise_ordinary_exceptions():
    with pytest.raises(ValueError, match="no entries"):
        nnsim.Lexicon(["", " "])
    with pytest.raises(TypeError, match="int"):
        nnsim.Lexicon(["a", 1])
    with pytest.raises(FileNotFoundError):
        nnsim.Lexicon("absent.txt")
