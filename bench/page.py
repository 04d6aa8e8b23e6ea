"""Copies the results that run.py saved into the benchmark page. Usage: page.py PAGE RESULT...

A part's tables replace the text between the two HTML comments with its name. Its targets replace
the rows of the targets table that start with its name.
"""

import re
import sys
from pathlib import Path

from measure import TARGETS_HEADER


def replace_first_match(page: str, pattern: str, text: str) -> str:
    if not (match := re.search(pattern, page, re.M)):
        sys.exit(f"The page has no match for the pattern {pattern}")
    return page[: match.start()] + text + page[match.end() :]


def insert_result(page: str, part: str, result: str) -> str:
    tables, targets = result.split(f"| {' | '.join(TARGETS_HEADER)} |\n")
    rows = "".join(f"| `{part}` {row}\n" for row in targets.strip().splitlines()[1:])
    page = replace_first_match(page, rf"(^\| `{part}` \|.*\n)+", rows)
    start, end = f"<!-- {part} -->\n", f"<!-- end of {part} -->"
    return replace_first_match(page, rf"{start}(.*\n)*?{end}", start + tables + end)


def main(page: Path, *results: Path) -> None:
    text = page.read_text()
    for result in results:
        text = insert_result(text, result.stem, result.read_text())
    page.write_text(text)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
