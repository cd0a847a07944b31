"""Dask and Spark DataFrames: an evaluator per partition, merged as a tree. No row leaves its worker."""

from __future__ import annotations

import pickle
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from fastloss.backends.threads import use_threads
from fastloss.evaluation import Evaluator
from fastloss.extras import require
from fastloss.sources.errors import check_columns
from fastloss.sources.job import Job
from fastloss.sources.tables import accumulate_batches

_FAN_IN = 8


def accumulate_dask(frame: Any, job: Job) -> Evaluator:
    """Evaluate `frame` on Dask's current scheduler."""
    delayed = require("dask").delayed
    if frame.index.name in job.columns and frame.index.name not in frame.columns:
        frame = frame.reset_index()
    check_columns(job.columns, frame.columns, "the DataFrame")
    partitions = frame[job.columns].to_delayed()
    level = [delayed(_evaluate_dask_partition)(rows, job, number) for number, rows in enumerate(partitions)]
    while len(level) > 1:
        level = [delayed(_merge)(level[start : start + _FAN_IN]) for start in range(0, len(level), _FAN_IN)]
    total: Evaluator = level[0].compute()
    return total


def _evaluate_dask_partition(rows: Any, job: Job, number: int) -> Evaluator:
    with use_threads(1):  # a Dask task is given one of its worker's threads
        return accumulate_batches([rows], job, f"partition {number}")


def _merge(evaluators: Iterable[Evaluator]) -> Evaluator:
    first, *others = evaluators
    if not others:
        return first
    with use_threads(1):
        total = first + others[0]  # a new evaluator: a task that is run again must find its inputs unchanged
        for other in others[1:]:
            total += other
    return total


def accumulate_spark(frame: Any, job: Job) -> Evaluator:
    """Evaluate `frame` on its Spark session."""
    if hasattr(type(frame), "to_spark"):  # the pandas API on Spark
        frame = frame.to_spark()
    check_columns(job.columns, frame.columns, "the DataFrame")
    selected = frame.select(["`{}`".format(name.replace("`", "``")) for name in job.columns])
    selected = selected.toDF(*(f"c{at}" for at in range(len(job.columns))))  # mapInArrow trips on a dot in a name
    for field in selected.schema:
        if type(field.dataType).__name__ == "VectorUDT":  # what MLlib's classifiers predict
            selected = selected.withColumn(field.name, require("pyspark.ml.functions").vector_to_array(field.name))
    outcomes = selected.mapInArrow(partial(_evaluate_spark_partition, job), "outcome binary")
    merged = outcomes.repartition(_FAN_IN).mapInArrow(partial(_merge_spark_partition, job), "outcome binary")
    return _merge_outcomes(job, (row.outcome for row in merged.collect()))


def _evaluate_spark_partition(job: Job, batches: Iterable[Any]) -> Iterator[Any]:
    batches = (batch.rename_columns(job.columns) for batch in batches)
    task = require("pyspark").TaskContext.get()
    with use_threads(max(1, int(task.cpus()))):
        yield _outcome(partial(accumulate_batches, batches, job, f"partition {task.partitionId()}"))


def _merge_spark_partition(job: Job, batches: Iterable[Any]) -> Iterator[Any]:
    with use_threads(1):
        yield _outcome(partial(_merge_outcomes, job, (cell.as_py() for batch in batches for cell in batch["outcome"])))


def _outcome(work: partial[Evaluator]) -> Any:
    """A one-cell batch with the pickled evaluator or, for bad data, the pickled error.

    Were the error raised here, Spark would run the task again and then bury the message in a Java traceback.
    """
    outcome: Evaluator | Exception
    try:
        outcome = work()
    except (ValueError, TypeError) as error:
        outcome = error
    return require("pyarrow").record_batch({"outcome": [pickle.dumps(outcome)]})


def _merge_outcomes(job: Job, outcomes: Iterable[bytes]) -> Evaluator:
    total = job.evaluator()
    for outcome in map(pickle.loads, outcomes):
        if isinstance(outcome, Exception):
            raise outcome
        total += outcome
    return total
