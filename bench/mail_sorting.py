"""Benchmarks `train` and `sort` with no flags on mailboxes that have an inbox, and over IMAP."""

import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

from corpora import prepare_raw_mail
from measure import Target, UpperBound, create_part_parser, print_table, print_targets, run_command

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/cli"))
from dovecot import start_dovecot

INBOX = "INBOX"
JUNK = "Junk"
MAILING_LIST_COUNT = 5
WEEK_COUNT = 5
# A message's file, and the folder where it belongs.
Message = tuple[Path, str]


@dataclass
class Mailbox:
    old: list[Message]
    new: list[Message]


def list_messages(directory: Path, folder: str) -> list[Message]:
    return [(path, folder) for path in sorted(directory.iterdir())]


def read_field(path: Path, name: str) -> str:
    match = re.search(rf"(?im)^{name}:(.*)", path.read_text("latin-1").split("\n\n")[0])
    return match[1].strip() if match else ""


def build_mailboxes(archives: Path, cache: Path) -> Iterator[tuple[str, Mailbox]]:
    """Junk is SpamAssassin's spam. Its other mail belongs in the inbox, unless it has a folder."""
    corpora = {
        name: prepare_raw_mail(name, archives, cache)
        for name in ("spamassassin", "20news", "enron_taylor")
    }
    spam = [list_messages(split / "spam", JUNK) for split in corpora["spamassassin"]]
    ham = [list_messages(split / "ham", INBOX) for split in corpora["spamassassin"]]
    list_ids = {path: read_field(path, "List-Id") for split in ham for path, _ in split}
    largest = Counter(filter(None, list_ids.values())).most_common(MAILING_LIST_COUNT)
    folders = {list_id: f"List{index}" for index, (list_id, _) in enumerate(largest)}
    lists = [[(path, folders.get(list_ids[path], INBOX)) for path, _ in split] for split in ham]
    yield "mailing lists", Mailbox(spam[0] + lists[0], spam[1] + lists[1])
    news = [list_messages(split / "sci.space", "Space") for split in corpora["20news"]]
    yield "one newsgroup", Mailbox(*(spam[i] + ham[i] + news[i] for i in range(2)))
    enron = [
        [
            message
            for directory in sorted(split.iterdir())
            for message in list_messages(directory, re.sub(r"\W", "_", directory.name))
        ]
        for split in corpora["enron_taylor"]
    ]
    yield "`enron_taylor`", Mailbox(*(spam[i] + ham[i] + enron[i] for i in range(2)))


class Maildir:
    def __init__(self, nnsim: Path, parent: Path, filed: Iterable[Message]):
        self.nnsim = nnsim
        self.root = Path(tempfile.mkdtemp(dir=parent))
        self.messages: dict[str, Message] = {}
        self.get_directory(INBOX)
        for message in filed:
            self.add_message(message, message[1])

    def get_directory(self, folder: str) -> Path:
        directory = self.root if folder == INBOX else self.root / f".{folder}"
        for part in ("cur", "new", "tmp"):
            (directory / part).mkdir(parents=True, exist_ok=True)
        return directory / "cur"

    def add_message(self, message: Message, folder: str) -> str:
        name = f"{len(self.messages)}.host:2,S"
        self.messages[name] = message
        (self.get_directory(folder) / name).write_bytes(message[0].read_bytes())
        return name

    def train_model(self) -> None:
        run_command([self.nnsim, "train", self.root])

    def sort_inbox(self, *flags: str) -> tuple[dict[str, str], float | None]:
        """Returns each moved file's destination, and the forecast of the precision."""
        command = [str(self.nnsim), "sort", f"{self.root}.nnsim", str(self.root), *flags]
        result = subprocess.run(command, capture_output=True, text=True, check=True)
        rows = (line.split("\t") for line in result.stdout.split("\n")[:-1])
        forecast = re.search(r"precision of (\d+)%", result.stderr)
        moves = {Path(path).name: label for action, label, _, path, _ in rows if action == "move"}
        return moves, float(forecast[1]) if forecast else None


def measure_case(maildir: Maildir, new: list[Message], is_backlog: bool) -> dict[str, float]:
    """A backlog is in the inbox during training, and other mail arrives afterwards."""
    if not is_backlog:
        maildir.train_model()
    expected = {maildir.add_message(message, INBOX): message[1] for message in new}
    if is_backlog:
        maildir.train_model()
    all_moves, forecast = maildir.sort_inbox()
    moves = {name: label for name, label in all_moves.items() if name in expected}
    good = [name for name, folder in expected.items() if folder == INBOX]
    correct_count = sum(label == expected[name] for name, label in moves.items())
    return {
        "junk": 100 * sum(moves.get(name) == JUNK for name in good) / len(good),
        "coverage": 100 * sum(expected[name] != INBOX for name in moves) / (len(new) - len(good)),
        "precision": 100 * correct_count / max(len(moves), 1),
        "forecast": forecast or 0,
    }


def simulate_weeks(maildir: Maildir, new: list[Message]) -> tuple[list[int], int]:
    """Returns each week's wrong moves, and how many repeat an undone sender and folder."""
    error_counts = []
    undone_routes: set[tuple[str, str]] = set()
    repeat_count = 0
    for week in range(WEEK_COUNT):
        maildir.train_model()
        for message in new[week::WEEK_COUNT]:
            maildir.add_message(message, INBOX)
        moves, _ = maildir.sort_inbox("--apply")
        errors = {name: to for name, to in moves.items() if to != maildir.messages[name][1]}
        routes = [(read_field(maildir.messages[n][0], "From"), to) for n, to in errors.items()]
        repeat_count += sum(route in undone_routes for route in routes)
        undone_routes.update(routes)
        for name, folder in errors.items():
            (maildir.get_directory(folder) / name).rename(maildir.get_directory(INBOX) / name)
        error_counts.append(len(errors))
    return error_counts, repeat_count


def measure_imap(nnsim: Path, scratch: Path, filed: list[Message]) -> Iterator[Target]:
    with start_dovecot() as server:
        account = server.create_account()
        for index, (path, folder) in enumerate(filed):
            account.deliver(folder, f"X-Copy: {index}\n".encode() + path.read_bytes())
        local = run_command([nnsim, "train", account.maildir, "-o", scratch / "local.nnsim"])
        environment = {f"XDG_{kind}_HOME": str(scratch) for kind in ("DATA", "STATE", "CACHE")}
        command = [str(nnsim), "train", account.get_url(), *server.get_flags()]
        first, second = (run_command(command, environment) for _ in range(2))
    runs = {"Maildir": local, "IMAP": first, "IMAP, from the cache": second}
    print_table(
        (f"Training on {len(filed):,} messages", "Seconds", "Peak memory, MB"),
        ((name, f"{r.seconds:.1f}", f"{r.peak_bytes / 1e6:.0f}") for name, r in runs.items()),
    )
    yield "Training time, IMAP over Maildir", first.seconds / local.seconds, UpperBound(3)


def main() -> None:
    flags = create_part_parser(__doc__).parse_args()
    rows = []
    week_rows = []
    targets: list[Target] = []
    with tempfile.TemporaryDirectory(dir=flags.cache) as directory:
        scratch = Path(directory)
        for name, mailbox in build_mailboxes(flags.archives, flags.cache):
            for is_backlog in (False, True):
                maildir = Maildir(flags.nnsim, scratch, mailbox.old)
                result = measure_case(maildir, mailbox.new, is_backlog)
                kind = "backlog" if is_backlog else "new"
                rows.append((name, kind, *(f"{value:.1f}" for value in result.values())))
                error = abs(result["forecast"] - result["precision"])
                targets += [
                    ("Inbox mail planned for Junk, %", result["junk"], UpperBound(2)),
                    ("Coverage, %", result["coverage"], 75),
                    ("Precision, %", result["precision"], 97),
                    ("Error of the precision's forecast, points", error, UpperBound(3)),
                ]
            if flags.quick:
                continue
            filed = [message for message in mailbox.old if message[1] != INBOX]
            errors, repeat_count = simulate_weeks(Maildir(flags.nnsim, scratch, filed), mailbox.new)
            week_rows.append((name, *map(str, errors)))
            targets += [
                ("Undone moves that recur", repeat_count, UpperBound(0)),
                ("Errors, week 5 over week 1", errors[-1] / max(errors[0], 1), UpperBound(0.2)),
            ]
        columns = ("Inbox mail for Junk, %", "Coverage, %", "Precision, %", "Forecast, %")
        print_table(("Folders beside Junk", "Mail", *columns), rows)
        if not flags.quick:
            weeks = (f"Week {week + 1}" for week in range(WEEK_COUNT))
            print_table(("Wrong moves", *weeks), week_rows)
            news = [
                message
                for split in prepare_raw_mail("20news", flags.archives, flags.cache)
                for group in sorted(split.iterdir())
                for message in list_messages(group, group.name.replace(".", "_"))
            ]
            targets += measure_imap(flags.nnsim, scratch, list(islice(cycle(news), 20_000)))
    print_targets(targets)


if __name__ == "__main__":
    main()
