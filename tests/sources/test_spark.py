"""`evaluate` on PySpark in local mode."""

import math
import os
import shutil
import sys

import pytest

import fastloss as fl
from fastloss.sources import ColumnError, SourceError
from tests.sources.clicks import LOSSES, ROLES, assert_matches, clicks

sql = pytest.importorskip("pyspark.sql")
pa = pytest.importorskip("pyarrow")

pytestmark = pytest.mark.skipif(not (shutil.which("java") or os.environ.get("JAVA_HOME")), reason="Spark needs Java")


@pytest.fixture(scope="module")
def spark():
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "40",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        with sql.SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as session:
            yield session


def test_uneven_and_empty_partitions(spark):
    frame = spark.createDataFrame(pa.table(clicks())).repartition(10, "clicked", "note")
    assert_matches(fl.evaluate(frame, LOSSES, **ROLES).to_dicts(), clicks())


def test_array_column_with_a_dot_in_its_name(spark):
    frame = spark.createDataFrame(pa.table({"label": [0, 1], "net.p": [[0.5, 0.5], [0.75, 0.25]]}))
    report = fl.evaluate(frame, "cross_entropy", y_true="label", y_pred="net.p")
    assert report["cross_entropy"] == pytest.approx(1.5 * math.log(2))


def test_vectors_of_mllib(spark):
    vectors = pytest.importorskip("pyspark.ml.linalg").Vectors
    frame = spark.createDataFrame([(0.0, vectors.dense([0.25, 0.75])), (1.0, vectors.sparse(2, {1: 1.0}))], ["y", "p"])
    assert fl.evaluate(frame, "cross_entropy", y_true="y", y_pred="p")["cross_entropy"] == pytest.approx(math.log(2))


def test_errors_keep_their_message(spark):
    data = clicks()
    data["old"][53] = -1.0
    frame = spark.createDataFrame(pa.table(data)).coalesce(1)
    with pytest.raises(SourceError, match=r"^partition 0, row 53 .*column 'old'"):
        fl.evaluate(frame, LOSSES, **ROLES)
    with pytest.raises(ColumnError, match="Did you mean 'old'"):
        fl.evaluate(frame, "mse", y_true="clicked", y_pred="olf")
