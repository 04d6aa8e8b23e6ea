"""Measures forgetting under --from, and how much out-of-distribution mail `sort` does not move."""

import random
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from corpora import prepare_corpus, prepare_raw_mail
from measure import create_part_parser, print_table, print_targets, run_command, run_json

CORRECTIONS = 50
# Each case is a corpus and the number of its folders to train on.
MAIL_CASES = (("20news", 2), ("20news", 5), ("20news", 16), ("enron_taylor", 10))


class Experiment:
    def __init__(self, nnsim: Path, directory: Path) -> None:
        self.nnsim, self.directory = nnsim, directory

    def write_lines(self, lines: Iterable[bytes]) -> Path:
        path = self.directory / "lines.txt"
        path.write_bytes(b"".join(lines))
        return path

    def train_model(
        self, name: str, lines: Iterable[bytes], *flags: str | Path
    ) -> tuple[Path, float]:
        model = self.directory / name
        result = run_command([self.nnsim, "train", self.write_lines(lines), "-o", model, *flags])
        return model, result.seconds

    def measure_accuracy(self, model: Path, lines: Iterable[bytes]) -> float:
        scores = run_json(self.nnsim, "verify", model, self.write_lines(lines), "--json")
        return 100 * float(scores["accuracy"])

    def measure_incremental_training(
        self, model: Path, new: list[bytes], new_test: list[bytes], others: list[bytes]
    ) -> list[float]:
        """Returns --from's seconds, P@1 on `new_test`, and P@1 on `others` before and after."""
        updated_model, seconds = self.train_model("later.nnsim", new, "--from", model)
        accuracies = (updated_model, new_test), (model, others), (updated_model, others)
        return [seconds, *(self.measure_accuracy(*pair) for pair in accuracies)]

    def create_maildir(self, name: str, directories: Iterable[Path], inbox: bool) -> Path:
        """Copies the messages to a new Maildir, into their folders or all into the inbox."""
        store = Path(tempfile.mkdtemp(name, dir=self.directory))
        for directory in directories:
            target = store if inbox else store / f".{directory.name.replace('.', '_')}"
            for part in ("cur", "new", "tmp"):
                (target / part).mkdir(parents=True, exist_ok=True)
            for path in directory.iterdir():
                (target / "new" / f"{directory.name}-{path.name}").write_bytes(path.read_bytes())
        return store

    def classify_moves(self, model: Path, directories: Iterable[Path]) -> list[bool | None]:
        """Returns for each message whether its move is correct, or None if it stays."""
        maildir = self.create_maildir("new", directories, True)
        plan = run_command([self.nnsim, "sort", model, maildir]).output
        rows = (line.split("\t") for line in plan.split("\n")[:-1])
        return [
            Path(path).name.replace(".", "_").startswith(f"{label}-") if action == "move" else None
            for action, label, _, path, _ in rows
        ]


def get_label(line: bytes) -> bytes:
    return line.split()[0]


def measure_incremental_cases(experiment: Experiment, corpus: Path) -> dict[str, list[float]]:
    train, test = ((corpus / n).read_bytes().splitlines(True) for n in ("train.txt", "test.txt"))
    model, _ = experiment.train_model("all.nnsim", train)
    predictions = run_command(
        [experiment.nnsim, "simulate", model, experiment.write_lines(test), "--format", "fasttext"]
    ).output
    pairs = zip(test, predictions.encode().splitlines(), strict=True)
    errors = [line for line, prediction in pairs if get_label(line) != get_label(prediction)]
    errors = errors[:CORRECTIONS]
    others = [line for line in test if line not in errors]
    rows = {
        f"{CORRECTIONS} corrections": experiment.measure_incremental_training(
            model, errors, errors, others
        )
    }

    def partition_by_label(lines: list[bytes]) -> tuple[list[bytes], list[bytes]]:
        """Returns the lines with the first training document's label, and the other lines."""
        selected = [line for line in lines if get_label(line) == get_label(train[0])]
        return selected, [line for line in lines if get_label(line) != get_label(train[0])]

    new, old = partition_by_label(train)
    model, _ = experiment.train_model("old.nnsim", old)
    rows[f"A new label of {len(new)} documents"] = experiment.measure_incremental_training(
        model, new, *partition_by_label(test)
    )
    return rows


def compute_percentage(flags: Sequence[bool]) -> float:
    return 100 * sum(flags) / len(flags)


def measure_sorting(
    experiment: Experiment, train: Path, test: Path, folder_count: int, trial_count: int
) -> list[float]:
    """Returns out-of-distribution rejection, in-distribution coverage and precision, in percent."""
    out_of_distribution: list[bool | None] = []
    in_distribution: list[bool | None] = []
    for seed in range(trial_count):
        trained_folders = random.Random(seed).sample(
            sorted(p.name for p in test.iterdir()), folder_count
        )
        model = experiment.directory / "mail.nnsim"
        training_maildir = experiment.create_maildir(
            "filed", (train / name for name in trained_folders), False
        )
        run_command([experiment.nnsim, "train", training_maildir, "-o", model])
        out_of_distribution += experiment.classify_moves(
            model, (p for p in test.iterdir() if p.name not in trained_folders)
        )
        in_distribution += experiment.classify_moves(
            model, (test / name for name in trained_folders)
        )
    return [
        compute_percentage([move is None for move in out_of_distribution]),
        compute_percentage([move is not None for move in in_distribution]),
        compute_percentage([move for move in in_distribution if move is not None]),
    ]


def main() -> None:
    flags = create_part_parser(__doc__).parse_args()
    archives, cache, trial_count = flags.archives, flags.cache, 1 if flags.quick else 3
    with tempfile.TemporaryDirectory() as scratch:
        experiment = Experiment(flags.nnsim, Path(scratch))
        incremental = {
            f"`{name}`: {case}": row
            for name in ("20news", "banking77")
            for case, row in measure_incremental_cases(
                experiment, prepare_corpus(name, archives, cache)
            ).items()
        }
        sorting = {
            f"`{name}`, {folder_count} folders": measure_sorting(
                experiment, *prepare_raw_mail(name, archives, cache), folder_count, trial_count
            )
            for name, folder_count in MAIL_CASES
        }
    print_table(
        ("`--from`", "Seconds", "P@1 on the new data", "P@1 on the rest, before", "After"),
        ((name, *(f"{value:.2f}" for value in row)) for name, row in incremental.items()),
    )
    print_table(
        ("Trained on", "Other folders' mail not moved, %", "Coverage, %", "Precision, %"),
        ((name, *(f"{value:.0f}" for value in row)) for name, row in sorting.items()),
    )
    *_, before, after = next(iter(incremental.values()))
    print_targets(
        [
            ("Change in P@1 on the rest of `20news` after corrections", after - before, -0.5),
            *(("Other folders' mail not moved, %", row[0], 80) for row in sorting.values()),
        ]
    )


if __name__ == "__main__":
    main()
