"""Runs the named benchmark parts, or all parts, and continues after a failure.

Each part's output is saved for page.py as bench/PART.md in the directory of the nnsim executable.
"""

import subprocess
import sys
import time
from pathlib import Path

from corpora import GENERATED_CORPUS
from measure import Command, create_part_parser, run_json


def build_part_commands(
    nnsim: Path, archives: Path, cache: Path, fastertext: str
) -> dict[str, Command]:
    def build_command(
        name: str, *arguments: str | Path, python: str | Path = sys.executable
    ) -> Command:
        return python, Path(__file__).with_name(f"{name}.py"), *arguments

    common_arguments = nnsim, archives, cache
    return {
        "text": build_command("text", *common_arguments),
        "tutorial": build_command("text", *common_arguments, "--setting", "tutorial"),
        "large": build_command("text", *common_arguments, GENERATED_CORPUS),
        "accuracy": build_command("accuracy", *common_arguments),
        "over-time": build_command("over_time", *common_arguments),
        "mail": build_command("mail", *common_arguments),
        "sorting": build_command("mail_sorting", *common_arguments),
        "batch": build_command("batch", *common_arguments),
        "scaling": build_command("scaling", *common_arguments),
        "match": build_command("match", *common_arguments),
        "fasttext": build_command("fasttext_models", *common_arguments, "--fastertext", fastertext),
        "extreme": build_command("extreme", *common_arguments),
        "networks": build_command("networks", nnsim),
        "kernels": build_command("kernels", nnsim.with_name("kernel-times")),
        "python": build_command(
            "python_package", *common_arguments, python=nnsim.parent / "test-venv/bin/python"
        ),
    }


def main() -> None:
    parser = create_part_parser(__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--fastertext", default="", metavar="PYTHON", help="a Python that has it")
    flags = parser.parse_intermixed_args()
    command_by_part = build_part_commands(
        flags.nnsim, flags.archives, flags.cache, flags.fastertext
    )
    if unknown := [part for part in flags.parts if part not in command_by_part]:
        parser.error(f"unknown part {unknown[0]}; expected one of {', '.join(command_by_part)}")
    cpu = run_json(flags.nnsim, "devices", "--json")["cpu"]
    hardware = f"{cpu['name']}, {cpu['cores']} cores, {cpu['vectors']}"
    (results_directory := flags.nnsim.with_name("bench")).mkdir(exist_ok=True)
    failed_parts = []
    for part in flags.parts or command_by_part:
        heading = f"`make bench PARTS={part}{' BENCH_FLAGS=--quick' * flags.quick}` ({hardware}):\n"
        print(heading, flush=True)
        start = time.perf_counter()
        command = [*map(str, command_by_part[part]), *["--quick"] * flags.quick]
        result = subprocess.run(command, stdout=subprocess.PIPE, text=True)
        print(f"{result.stdout}{part} took {time.perf_counter() - start:.0f} s.\n", flush=True)
        if result.returncode == 0:
            (results_directory / f"{part}.md").write_text(f"{heading}\n{result.stdout}")
        else:
            failed_parts.append(part)
    if failed_parts:
        sys.exit(f"These parts failed: {' '.join(failed_parts)}")


if __name__ == "__main__":
    main()
