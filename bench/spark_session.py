"""Starts a local Spark cluster with executor processes, for the benchmark and the tests."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyspark
from pyspark.sql import SparkSession


@contextmanager
def start_spark(
    executor_count: int, directory: Path, fast_start: bool = False
) -> Iterator[SparkSession]:
    """Each executor has one core, and all processes listen on loopback only.

    With `fast_start`, the cluster starts sooner but runs slower, and uses small Arrow batches.
    """
    package_directory = Path(pyspark.__file__).parent
    scala = next(package_directory.glob("jars/scala-library-*.jar")).name.split("-")[2]
    # The workers write under Spark's home.
    home = directory / "home"
    shutil.copytree(package_directory, home, copy_function=os.symlink)
    os.environ.update(
        SPARK_HOME=str(home),
        SPARK_LOCAL_IP="127.0.0.1",
        SPARK_LOCAL_HOSTNAME="localhost",
        SPARK_SCALA_VERSION=scala.rpartition(".")[0],
        PYSPARK_PYTHON=sys.executable,
    )
    settings = {
        "spark.master": f"local-cluster[{executor_count},1,1024]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.master.rest.enabled": "false",
        "spark.log.level": "ERROR",
        "spark.local.dir": str(directory),
        "spark.sql.warehouse.dir": str(directory / "warehouse"),
        "spark.cores.max": str(executor_count),
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.scheduler.maxRegisteredResourcesWaitingTime": "120s",
    }
    if fast_start:
        for role in ("driver", "executor"):
            settings[f"spark.{role}.extraJavaOptions"] = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
        settings["spark.sql.execution.arrow.maxRecordsPerBatch"] = "200"
    with SparkSession.builder.config(map=settings).getOrCreate() as session:
        yield session
