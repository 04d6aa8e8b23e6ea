"""The command, and a small corpus in the form that every format's test is compared with."""

import os
import resource
import subprocess

import pytest
from manual import ROOT
from provenance import strip_provenance

# `make sanitize` names the directory of another build.
SANITIZED = os.environ.get("NNSIM_SANITIZED")
PROGRAM = ROOT / (SANITIZED or "build") / "nnsim"
SAMPLES = ROOT / "data" / "samples"

ROWS = [
    tuple(line.removeprefix("__label__").split(" ", 1))
    for line in (SAMPLES / "mail.txt").read_text().splitlines()
] + [("travel", 'Café "Zürich"; a 5" screen, £3'), ("spam", "null")]


def format_lines(rows):
    return "".join(f"__label__{label} {text}\n" for label, text in rows)


def skip_if_sanitized(reason):
    if SANITIZED:
        pytest.skip(reason)


def build_environment(variables):
    """Returns a test's environment, with the sanitizers' options added."""
    if variables is None:
        return None
    if "LD_PRELOAD" in variables:
        skip_if_sanitized("a sanitizer replaces the same calls as the preloaded library")
    inherited = (name for name in os.environ if name.endswith(("SAN_OPTIONS", "G_SLICE")))
    return {name: os.environ[name] for name in inherited} | variables


class Nnsim:
    """Runs the command in its own directory."""

    def __init__(self, directory):
        self.directory = directory

    def write(self, name, content):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    def read(self, name):
        return (self.directory / name).read_bytes()

    def read_model(self, name):
        return strip_provenance(self.read(name))

    def start(self, *arguments, env=None, **options):
        command = [PROGRAM, *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.directory, env=build_environment(env), **options)

    def run(self, *arguments, stdin=b"", limits=(), stdout=subprocess.PIPE, env=None):
        if {resource.RLIMIT_AS, resource.RLIMIT_DATA} & dict(limits).keys():
            skip_if_sanitized("a sanitizer's shadow memory does not fit under a limit")

        def set_limits():
            for kind, size in limits:
                resource.setrlimit(kind, (size, size))

        return subprocess.run(
            [PROGRAM, *map(str, arguments)],
            cwd=self.directory,
            input=stdin if isinstance(stdin, bytes) else stdin.encode(),
            stdout=stdout,
            stderr=subprocess.PIPE,
            env=build_environment(env),
            preexec_fn=set_limits if limits else None,
            timeout=900 if SANITIZED else 120,
        )

    def __call__(self, *arguments, **options):
        """Returns the standard output of a successful run, and stores its standard error."""
        result = self.run(*arguments, **options)
        self.stderr = result.stderr.decode()
        assert result.returncode == 0, self.stderr
        return result.stdout.decode()

    def assert_fails(self, *arguments, expected_stderr, status=1, **options):
        result = self.run(*arguments, **options)
        assert result.returncode == status, result.stderr
        for fragment in expected_stderr:
            assert fragment in result.stderr.decode()
        return result

    def train_model(self, *arguments, **options):
        self("train", *arguments, "-o", "trained.nnsim", **options)
        return self.read_model("trained.nnsim")


@pytest.fixture
def nnsim(tmp_path):
    return Nnsim(tmp_path)


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    nnsim = Nnsim(tmp_path_factory.mktemp("model"))
    nnsim("train", nnsim.write("mail.txt", format_lines(ROWS)))
    return nnsim.directory / "mail.nnsim"


@pytest.fixture(scope="session")
def model_bytes(model):
    return model.read_bytes()


@pytest.fixture(scope="session")
def clean_model(model):
    """The model from a clean file, for comparison with the result of train_model."""
    return strip_provenance(model.read_bytes())


@pytest.fixture(scope="session")
def mail_model(tmp_path_factory):
    from mail_samples import create_filed_store

    nnsim = Nnsim(tmp_path_factory.mktemp("mail"))
    nnsim("train", create_filed_store(nnsim.directory / "Maildir"))
    return nnsim.directory / "Maildir.nnsim"
