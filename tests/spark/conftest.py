import os
import sys

import pyspark
import pytest
from pyspark.sql import SparkSession

# Short jobs never repay the optimizing compiler.
LIGHT_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """One for each process, since PySpark cannot start a second JVM once its first has ended."""
    folder = tmp_path_factory.mktemp("spark")
    # A local cluster writes its workers' logs under Spark's home, so give it a home of links.
    for name in "bin", "jars":
        (folder / name).symlink_to(os.path.join(os.path.dirname(pyspark.__file__), name))
    (folder / "RELEASE").touch()
    environment = {
        "SPARK_HOME": str(folder),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
    }
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": LIGHT_JVM,
        "spark.executor.extraJavaOptions": LIGHT_JVM,
        "spark.master.rest.enabled": "false",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.locality.wait": "0",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.session.timeZone": "Europe/Paris",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        session = SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings).getOrCreate()
    yield session
    session.stop()
    # The driver's process ends when its input does.
    process = pyspark.SparkContext._gateway.proc
    process.stdin.close()
    process.wait()
