"""A Hatch build hook that runs make to build the wheel's native files."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class MakeHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            sys.exit("nnsim has no editable install. Run `pip install .` after each change.")
        if sysconfig.get_platform() != "linux-x86_64":
            sys.exit("nnsim needs Linux on x86-64.")
        if not Path(sysconfig.get_path("include"), "Python.h").exists():
            self.run_command("scripts/setup", "--check", "build", "bundle", "python")
            sys.exit("This Python has no headers. Install its -dev package.")
        self.run_command("scripts/setup", "--check", "build", "bundle")
        self.run_command("make", "--silent", "wheel-files", f"PYTHON={sys.executable}")

        files = Path("build/wheel")
        python = f"cp{sys.version_info.major}{sys.version_info.minor}"
        # The bundled libraries come from the build machine, so they may need its glibc version.
        glibc = str(os.confstr("CS_GNU_LIBC_VERSION")).split()[1].split(".")
        build_data.update(
            tag=f"{python}-{python}{sys.abiflags}-manylinux_{glibc[0]}_{glibc[1]}_x86_64",
            pure_python=False,
            force_include={str(files / name): name for name in ("nnsim", "nnsim.libs")},
            shared_scripts={str(files / "bin/nnsim"): "nnsim"},
            shared_data={str(files / "share"): "share"},
            extra_metadata={str(files / "NOTICES"): "NOTICES"},
        )

    def run_command(self, *command: str) -> None:
        # close_fds=False passes on the jobserver's file descriptors from a parent make.
        if status := subprocess.run(command, cwd=self.root, close_fds=False).returncode:
            sys.exit(status)
