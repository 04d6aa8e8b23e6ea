"""Results of the tuned baselines, cached in each corpus's directory as baseline-NAME.json.

Usage: baselines.py BASELINE DIRECTORY...
Measures the results that are not cached. Delete a cache file to measure its result again.
"""

import hashlib
import json
import resource
import subprocess
import sys
from importlib.metadata import version
from os import environ
from pathlib import Path
from typing import Any

from corpora import MAIN_CORPORA
from measure import ZEROED_MALLOC

SMALL_MODEL_BYTES = 2_000_000
PACKAGES = {"svc": "scikit-learn", "fasttext": "fasttext"}
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

Result = dict[str, Any]


def compute_cache_key(baseline: str, directory: Path) -> str:
    """Hashes the corpus too, because a corpus built from Debian's lists changes over time."""
    digest = hashlib.sha256()
    for file_name in ("train.txt", "test.txt"):
        digest.update((directory / file_name).read_bytes())
    return f"{version(PACKAGES.get(baseline, baseline))} {digest.hexdigest()}"


def load_cached_result(baseline: str, directory: Path, variant: str = "") -> Result | None:
    path = directory / f"baseline-{baseline}{variant}.json"
    result = json.loads(path.read_text()) if path.exists() else None
    return (
        result if result and result["cache_key"] == compute_cache_key(baseline, directory) else None
    )


def get_children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def load_or_measure_result(baseline: str, directory: Path) -> Result:
    if cached_result := load_cached_result(baseline, directory):
        return cached_result
    print(f"Tuning {PACKAGES[baseline]} on {directory.name}", file=sys.stderr)
    script = Path(__file__).with_name(f"tuned_{baseline}.py")
    quantize_arguments = (
        [str(SMALL_MODEL_BYTES)]
        if baseline == "fasttext" and directory.name in MAIN_CORPORA
        else []
    )
    start = get_children_cpu_seconds()
    output = subprocess.check_output(
        ["nice", "-n", "19", sys.executable, script, directory, *quantize_arguments],
        env={**environ, **ONE_THREAD, **(ZEROED_MALLOC if baseline == "fasttext" else {})},
    )
    result: Result = json.loads(output)
    result |= {
        "cpu_seconds": get_children_cpu_seconds() - start,
        "cache_key": compute_cache_key(baseline, directory),
    }
    temporary_path = directory / f"baseline-{baseline}.partial"
    temporary_path.write_text(json.dumps(result) + "\n")
    temporary_path.rename(temporary_path.with_suffix(".json"))
    return result


if __name__ == "__main__":
    for argument in sys.argv[2:]:
        load_or_measure_result(sys.argv[1], Path(argument))
