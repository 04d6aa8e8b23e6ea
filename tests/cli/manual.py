"""The README and the manual, for the tests that run their examples."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


def find_pages(*languages):
    return [page for page in PAGES if any(blocks(page, language) for language in languages)]
