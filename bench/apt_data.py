"""Downloads Debian's packages and apt lists to a private directory, without installing anything."""

import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

CONTENTS = "Acquire::IndexTargets::deb::Contents-deb"


class Apt:
    def __init__(self, directory: Path, languages: str) -> None:
        self.directory = directory.resolve()
        settings = (
            f"Dir::State::Lists={self.directory / 'lists'}",
            "Dir::Cache::pkgcache=",
            "Dir::Cache::srcpkgcache=",
            f"Acquire::Languages={languages}",
            f"{CONTENTS}::MetaKey=$(COMPONENT)/Contents-$(ARCHITECTURE)",
            f"{CONTENTS}::ShortDescription=Contents",
            f"{CONTENTS}::Description=Contents",
            f"{CONTENTS}::KeepCompressed=true",
        )
        self.options = [word for setting in settings for word in ("-o", setting)]
        completion_marker = self.directory / "complete"
        if not completion_marker.exists():
            (self.directory / "lists/partial").mkdir(parents=True, exist_ok=True)
            self.run_apt_get("update", "--error-on=any")
            completion_marker.touch()

    def run_apt_get(self, *arguments: str) -> str:
        command = ["apt-get", *self.options, *arguments]
        return subprocess.check_output(command, cwd=self.directory, text=True)

    def create_environment(self) -> dict[str, str]:
        """Returns an environment in which a child process's apt uses these lists."""
        (config := self.directory / "apt.conf").write_text(
            f'Dir::State::Lists "{self.directory / "lists"}";\n'
        )
        return {**os.environ, "APT_CONFIG": str(config)}

    def unpack_package(self, package: str) -> Path:
        """Downloads and extracts `package`, and returns the root directory of its files."""
        self.run_apt_get("download", package)
        (archive,) = self.directory.glob(f"{package}_*.deb")
        subprocess.run(["dpkg-deb", "-x", archive, self.directory / package], check=True)
        archive.unlink()
        return self.directory / package

    def read_lists(self, kind: str) -> Iterator[str]:
        """Yields the text of each list of `kind`: Packages, Translations or Contents-deb."""
        query = ("--format", "$(FILENAME)", f"Created-By: {kind}", "Origin: Debian")
        for path in self.run_apt_get("indextargets", *query).splitlines():
            command = ["/usr/lib/apt/apt-helper", "cat-file", path]
            yield subprocess.check_output(command).decode(errors="replace")

    def read_records(self, kind: str) -> Iterator[dict[str, str]]:
        for text in self.read_lists(kind):
            for block in text.split("\n\n"):
                unfolded = block.replace("\n .\n", "\n").replace("\n ", " ")
                if fields := dict(re.findall(r"(?m)^([\w-]+): (.*)$", unfolded)):
                    yield fields
