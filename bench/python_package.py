"""Benchmarks the Python package and nnsim.spark."""

import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import fasttext
import nnsim
import nnsim.spark
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as parquet
from corpora import prepare_corpus, read_lines
from measure import (
    ZEROED_MALLOC,
    Command,
    Target,
    compute_geometric_mean,
    create_part_parser,
    get_cpu_flags,
    print_table,
    print_targets,
    run_command,
    run_fasttext,
)
from pyspark import SparkFiles
from pyspark.sql.functions import pandas_udf
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from spark_session import start_spark

CORE_COUNT = len(os.sched_getaffinity(0))


def measure_median_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def read_corpus(path: Path) -> tuple[list[str], list[str]]:
    """Returns the texts, and the first label of each."""
    texts, labels = read_lines(path)
    return texts, [line_labels[0] for line_labels in labels]


@dataclass(frozen=True)
class Benchmark:
    program: Path
    archives: Path
    corpora: Path
    scratch: Path
    quick: bool

    def get_split_path(self, name: str, split: str) -> Path:
        return prepare_corpus(name, self.archives, self.corpora) / f"{split}.txt"

    def get_nnsim_model(self, name: str) -> Path:
        path = self.scratch / f"{name}.nnsim"
        if not path.exists():
            run_command([self.program, "train", self.get_split_path(name, "train"), "-o", path])
        return path

    def get_fasttext_model(self, name: str, setting: str = "default") -> Path:
        """fastText's defaults give its fastest and least accurate model."""
        path = self.scratch / f"{name}-{setting}.bin"
        if not path.exists():
            run_fasttext(
                "train",
                self.get_split_path(name, "train"),
                path,
                setting,
                CORE_COUNT,
                environment=ZEROED_MALLOC,
            )
        return path

    def repeat_texts(self, name: str, size_bytes: int) -> list[str]:
        """Each repeat is a distinct string object, as it would be in real data."""
        text = "".join(line + "\n" for line in read_corpus(self.get_split_path(name, "test"))[0])
        return (text * max(1, size_bytes // len(text.encode()))).split("\n")[:-1]


def measure_lists(benchmark: Benchmark) -> list[Target]:
    """Both the command's time and Python's exclude start-up and loading the model."""
    rows, ratios = [], []
    source, line = benchmark.scratch / "texts.txt", benchmark.scratch / "line.txt"
    line.write_text("a\n")
    for name, size_bytes in (("20news", 200e6), ("reddit_128", 50e6), ("thucnews", 100e6)):
        texts = benchmark.repeat_texts(name, int(size_bytes) // (8 if benchmark.quick else 1))
        megabytes = source.write_bytes("\n".join(texts).encode()) / 1e6
        for threads in sorted({1, CORE_COUNT}):
            flags: Command = ["-o", "/dev/null", *get_cpu_flags(threads)]
            total_seconds, startup_seconds = (
                measure_median_seconds(
                    partial(
                        run_command,
                        [
                            benchmark.program,
                            "simulate",
                            benchmark.get_nnsim_model(name),
                            path,
                            *flags,
                        ],
                    )
                )
                for path in (source, line)
            )
            model = nnsim.load(benchmark.get_nnsim_model(name), device="cpu", threads=threads)
            times = [
                total_seconds - startup_seconds,
                measure_median_seconds(partial(model.predict, texts)),
                measure_median_seconds(partial(model.predict, pa.array(texts, pa.large_string()))),
            ]
            rows.append(
                [f"`{name}`", str(threads), *(f"{megabytes / seconds:.0f}" for seconds in times)]
            )
            ratios.append(times[0] / times[1])
    print_table(("Corpus", "Threads", "Command, MB/s", "List, MB/s", "Arrow, MB/s"), rows)
    return [("Throughput on a list of strings / the command's", ratio, 0.9) for ratio in ratios]


def measure_calls(benchmark: Benchmark) -> list[Target]:
    rows, ratios = [], []
    for name in ("banking77", "sms_spam", "reddit_128"):
        texts = read_corpus(benchmark.get_split_path(name, "test"))[0][:3000]
        model, baseline = (
            nnsim.load(benchmark.get_nnsim_model(name)),
            fasttext.load_model(str(benchmark.get_fasttext_model(name))),
        )
        # fastText gets a one-element list because its predict(text) fails under NumPy 2.
        nnsim_seconds, fasttext_seconds = (
            measure_median_seconds(
                partial(lambda f, items: [f(item, 1) for item in items], *pair), 9
            )
            / len(texts)
            for pair in ((model.predict, texts), (baseline.predict, [[text] for text in texts]))
        )
        rows.append([f"`{name}`", f"{nnsim_seconds * 1e6:.1f}", f"{fasttext_seconds * 1e6:.1f}"])
        ratios.append(fasttext_seconds / nnsim_seconds)
    print_table(("Corpus", "nnsim, µs per call", "fastText, µs per call"), rows)
    return [("One short string per call: speedup over fastText", ratio, 1) for ratio in ratios]


def measure_fit(benchmark: Benchmark) -> list[Target]:
    rows, ratios = [], []
    for name in ("20news", "banking77", "sms_spam") + (
        () if benchmark.quick else ("reddit_128", "enron_taylor")
    ):
        train, test = (
            read_corpus(benchmark.get_split_path(name, split)) for split in ("train", "test")
        )
        row, times = [f"`{name}`"], []
        for estimator in (nnsim.Classifier(), make_pipeline(TfidfVectorizer(), LinearSVC())):
            times.append(
                measure_median_seconds(partial(estimator.fit, *train), 1 if benchmark.quick else 3)
            )
            row += [f"{times[-1]:.2f}", f"{100 * estimator.score(*test):.1f}"]
        rows.append(row)
        ratios.append(times[1] / times[0])
    print_table(
        ("Corpus", "Classifier, s", "Accuracy", "TF-IDF and LinearSVC, s", "Accuracy"), rows
    )
    return [
        (
            "`Classifier.fit` speedup over TF-IDF + LinearSVC, geometric mean",
            compute_geometric_mean(ratios),
            5,
        )
    ]


def predict_with_fasttext(frame: Any, path: Path) -> Any:
    """An efficient pandas UDF: it predicts whole batches, and loads the model once per worker."""
    frame.sparkSession.sparkContext.addFile(str(path))
    name = path.name

    def classify_batches(batches: Iterator[pd.Series]) -> Iterator[pd.DataFrame]:
        load = vars(fasttext).setdefault("load_once", cache(fasttext.load_model))
        model = load(SparkFiles.get(name))
        for texts in batches:
            labels, probabilities = model.predict(texts.tolist())
            yield pd.DataFrame(
                {
                    "label": [row[0] for row in labels],
                    "probability": [row[0] for row in probabilities],
                }
            )

    result = pandas_udf(classify_batches, "label string, probability float")("text")
    return frame.withColumns({column: result[column] for column in ("label", "probability")})


def measure_rows_per_second(frame: Any, row_count: int, output: Path, repeats: int) -> float:
    write = partial(frame.drop("text").write.mode("overwrite").parquet, str(output))
    write()  # starts the workers, and warms the JVM
    return row_count / measure_median_seconds(write, repeats)


def measure_spark(benchmark: Benchmark) -> list[Target]:
    rows = []
    targets: list[Target] = []
    with start_spark(CORE_COUNT, benchmark.scratch) as session:
        sizes = (("20news", 200e6), ("reddit_128", 50e6))
        for name, size_bytes in sizes[: 1 if benchmark.quick else 2]:
            texts = benchmark.repeat_texts(name, int(size_bytes) // (2 if benchmark.quick else 1))
            table = pa.table({"id": range(len(texts)), "text": texts})
            (source := benchmark.scratch / name).mkdir()
            size = -(-len(texts) // CORE_COUNT)
            for index in range(CORE_COUNT):
                # Dictionary encoding would store each repeated text once.
                path = source / f"{index}.parquet"
                parquet.write_table(table.slice(index * size, size), path, use_dictionary=False)
            frame = session.read.parquet(str(source))
            measure_rate = partial(
                measure_rows_per_second,
                row_count=len(texts),
                output=benchmark.scratch / "out",
                repeats=1 if benchmark.quick else 3,
            )
            io_only_rate = measure_rate(frame.selectExpr("*", "substr(text, 1, 1) as label"))
            nnsim_model_rate = measure_rate(
                nnsim.spark.predict(frame, benchmark.get_nnsim_model(name))
            )
            for setting in ("default",) if benchmark.quick else ("default", "tutorial"):
                model = benchmark.get_fasttext_model(name, setting)
                udf_rate, fasttext_model_rate = (
                    measure_rate(predict_with_fasttext(frame, model)),
                    measure_rate(nnsim.spark.predict(frame, model)),
                )
                rows.append(
                    [
                        f"`{name}`",
                        setting,
                        *(
                            f"{r:,.0f}"
                            for r in (udf_rate, fasttext_model_rate, nnsim_model_rate, io_only_rate)
                        ),
                    ]
                )
                targets += [
                    (
                        "Spark with a fastText model: speedup over the pandas UDF",
                        fasttext_model_rate / udf_rate,
                        3,
                    ),
                    (
                        "Spark with an nnsim model: speedup over the pandas UDF",
                        nnsim_model_rate / udf_rate,
                        3,
                    ),
                ]
    header = ("Pandas UDF, rows/s", "nnsim, fastText model", "nnsim, nnsim model", "No classifier")
    print_table(("Corpus", "fastText model", *header), rows)
    return targets


def main() -> None:
    parts = {
        "lists": measure_lists,
        "calls": measure_calls,
        "fit": measure_fit,
        "spark": measure_spark,
    }
    parser = create_part_parser(__doc__)
    parser.add_argument("--only", choices=parts)
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(flags.nnsim, flags.archives, flags.cache, Path(scratch), flags.quick)
        names = [flags.only] if flags.only else list(parts)
        print_targets([target for name in names for target in parts[name](benchmark)])


if __name__ == "__main__":
    main()
