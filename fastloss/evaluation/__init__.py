"""Streamed, grouped and mergeable losses, with intervals and paired comparison of models.

The `evaluator` holds a `state`. Its `scheme` says which moments the losses need, `batches` measures them for the
groups that `grouping` finds, and `statistics` turns them into a `report`. `jobs` pairs the arguments of an
update, and `repeats` skips that for an update like the last one. `scales` serves data at the ends of float64's range.
"""

from fastloss.evaluation.display import printable
from fastloss.evaluation.evaluator import Evaluator
from fastloss.evaluation.report import Report

__all__ = ["Evaluator", "Report", "printable"]
