"""Each quick way to install runs the main job from outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import nnsim
import pytest
from conftest import ROOT, SAMPLES, command, run

OWN_LIBRARIES = r"/(lib(c|m|dl|rt|pthread|cuda|nvidia.*)\.so|ld-linux)|/gconv/"
MESSAGE = (
    "From: a@b.org\nSubject: x\nContent-Type: text/html; charset=koi8-r\n\n<p>flight and hotel"
)


def assert_main_job_runs(program, directory):
    def installed(*arguments, **options):
        return run(program, *arguments, cwd=directory, env={}, **options)

    shutil.copy(SAMPLES / "mail.txt", directory)
    installed("train", "mail.txt")
    expected = command("simulate", directory / "mail.nnsim", "-", input=MESSAGE)
    assert "travel" in expected
    assert installed("simulate", "mail.nnsim", "-", input=MESSAGE) == expected
    assert installed("--version") == f"nnsim {nnsim.__version__}\n"


def list_loaded_libraries(program):
    result = subprocess.run(
        [program, "check", "-"],
        input=MESSAGE,
        capture_output=True,
        text=True,
        env={"LD_DEBUG": "libs"},
    )
    paths = re.findall("calling init: (.*)", result.stderr)
    assert any("libgmime" in path for path in paths) and any("libxml2" in path for path in paths)
    return [Path(path).resolve() for path in paths if not re.search(OWN_LIBRARIES, path)]


def assert_notices_are_whole(path):
    notices = path.read_text()
    for words in ("libgmime", "libhwy", "libicu", "nlohmann", "GNU LESSER GENERAL PUBLIC LICENSE"):
        assert words in notices
    assert "before you pass the bundle on" not in notices


def test_the_wheel_in_a_new_environment(tmp_path):
    home = tmp_path / "new environment"
    run(sys.executable, "-m", "venv", "--without-pip", home)
    pip = [sys.executable, "-m", "pip", "--python", home / "bin/python"]
    run(*pip, "install", "--no-compile", *ROOT.glob("dist/nnsim-*.whl"))
    program = home / "bin/nnsim"
    assert program.read_bytes().startswith(b"\x7fELF")
    assert_main_job_runs(program, tmp_path)
    outside = [path.name for path in list_loaded_libraries(program) if home not in path.parents]
    assert {name.partition(".")[0] for name in outside} == {"libstdc++", "libgcc_s"}

    for name in ("filed/travel/1.eml", "filed/work/2.eml"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(MESSAGE)
    script = """
import nnsim
model = nnsim.train("mail.txt")
print(model.predict("flight and hotel booking"))
assert model.verify("filed")["accuracy"] == 0.5
print(open("/proc/self/maps").read())
"""
    label, maps = run(home / "bin/python", "-c", script, cwd=tmp_path, env={}).split("\n", 1)
    assert label == "travel"
    mapped = re.findall(r"/.*/lib(?:hwy|gmime|glib|xml2|icu|zstd).*", maps)
    assert any("gmime" in path for path in mapped) and all(str(home) in path for path in mapped)
    assert_notices_are_whole(*home.glob("lib/*/site-packages/nnsim-*/extra_metadata/NOTICES"))
    assert list(home.glob("lib/*/site-packages/nnsim/_core.pyi"))


def test_the_package_asks_for_no_cpp_runtime():
    for path in (nnsim._core.__file__, Path(sys.executable).with_name("nnsim")):
        assert "GLIBCXX" not in run("objdump", "--private-headers", path)


def test_the_archive_needs_only_the_c_library(tmp_path):
    with tarfile.open(ROOT / f"dist/nnsim-{nnsim.__version__}-linux-x86_64.tar.gz") as archive:
        archive.extractall(tmp_path / "un packed")
    (home,) = (tmp_path / "un packed").iterdir()
    (tmp_path / "link").symlink_to(home / "bin/nnsim")
    assert_main_job_runs(tmp_path / "link", tmp_path)
    assert [
        path for path in list_loaded_libraries(tmp_path / "link") if home not in path.parents
    ] == []
    sources = "".join(path.read_text() for path in ROOT.glob("data/**/*.cpp"))
    loaded_on_use = set(re.findall(r'"(lib[-\w.]+)\.so\.\d+"', sources)) - {"libcurl"}
    assert "libexif" in loaded_on_use
    assert loaded_on_use <= {path.name.partition(".so")[0] for path in home.glob("lib/nnsim/*")}
    assert_notices_are_whole(home / "NOTICES")
    assert (home / "LICENSE").read_text().startswith("MIT License")


def make(target, prefix):
    # With the flags that `make test` was given, but not its job server.
    variables = os.environ.get("MAKEFLAGS", "").partition(" -- ")[2]
    run("make", "-C", ROOT, target, f"PREFIX={prefix}", env=os.environ | {"MAKEFLAGS": variables})


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("install") / "my prefix"
    make("install", prefix)
    yield prefix
    make("uninstall", prefix)
    assert not [path for path in prefix.rglob("*") if path.is_file()]


def test_make_install(prefix, tmp_path):
    assert_main_job_runs(prefix / "bin/nnsim", tmp_path)


def test_the_man_page_has_every_command_and_flag(prefix):
    page = prefix / "share/man/man1/nnsim.1"
    result = subprocess.run(
        ["groff", "-man", "-Tascii", "-P-cbou", "-ww", page], capture_output=True, text=True
    )
    assert result.stderr == ""
    names = re.findall(r"^  ([a-z]+)  ", command("--help"), re.MULTILINE)
    sections = re.split(r"^NNSIM ([A-Z]+)$", result.stdout, flags=re.MULTILINE)
    assert [name.lower() for name in sections[1::2]] == names and "train" in names
    for name, section in zip(names, sections[2::2], strict=True):
        flags = r"--[a-z][-a-z]+"
        assert set(re.findall(flags, command(name, "--help"))) == set(
            re.findall(flags, re.sub(r"-\n +", "-", section))
        )


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("tr", ["train"]),
        ("train --ep", ["--epochs"]),
        ("predict --thre", ["--threshold", "--threads"]),
        ("train --device ''", ["auto", "cpu", "gpu"]),
        ("train --encoding ''", []),
        ("train cor", []),
    ],
)
def test_bash_completion(prefix, typed, offered):
    script = f"""
source "$0/share/bash-completion/completions/nnsim"
COMP_WORDS=("$0/bin/nnsim" {typed})
COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
_nnsim "$0/bin/nnsim" "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"
echo "${{COMPREPLY[@]}}"
"""
    assert run("bash", "-c", script, prefix).split() == offered


def test_a_build_under_pip_names_the_missing_packages(tmp_path):
    query = tmp_path / "dpkg-query"
    query.write_text('#!/bin/sh\ncase "$*" in *libhwy-dev) exit 1;; esac; echo installed\n')
    query.chmod(0o755)
    result = subprocess.run(
        [ROOT / "build/wheel-venv/bin/hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        env=os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )
    assert result.returncode != 0 and result.stderr.endswith("apt-get install libhwy-dev\n")
