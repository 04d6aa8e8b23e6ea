"""The dependencies between the source directories, as docs/architecture.md states them."""

import re
from graphlib import TopologicalSorter

from manual import ROOT

ALLOWED_DEPENDENCIES = {
    "common": set(),
    "cpu": {"common"},
    "gpu": {"common"},
    "data": {"common"},
    "jobs": {"common", "cpu", "gpu", "data"},
    "cli": {"common", "cpu", "gpu", "data", "jobs"},
    "python": {"common", "cpu", "gpu", "data", "jobs"},
}


def find_included_directories(directory, prefix=""):
    sources = [
        path for path in directory.rglob("*") if path.suffix in (".h", ".cpp", ".cu", ".cuh")
    ]
    assert sources
    pattern = re.compile(rf'^#include "{prefix}(\w+)/', re.MULTILINE)
    return {name for path in sources for name in pattern.findall(path.read_text())} - {
        directory.name
    }


def test_top_level_directories_include_only_lower_ones():
    for name, allowed in ALLOWED_DEPENDENCIES.items():
        assert find_included_directories(ROOT / name) <= allowed, name


def test_subdirectories_of_common_have_no_include_cycle():
    graph = {
        path.name: find_included_directories(path, "common/")
        for path in (ROOT / "common").iterdir()
    }
    assert next(TopologicalSorter(graph).static_order()) == "base"
