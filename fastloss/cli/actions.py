"""What `evaluate` and `merge` do, and their exit statuses."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from fastloss.cli.formats import FORMATS
from fastloss.cli.models import parse_losses, parse_models
from fastloss.evaluation import Evaluator, printable
from fastloss.extras import require
from fastloss.functions.arguments import NanPolicy
from fastloss.sources import ColumnError, CsvOptions, Job, accumulate
from fastloss.sources.job import SEVERAL_COLUMNS

_BAD_DATA, _BAD_CALL = 1, 2
_PLOT_SUFFIXES = (".png", ".svg", ".pdf")
# The library's messages suggest its keywords, which the command spells as options.
_KEYWORD = re.compile(r"(?<= )(nan_policy|separator|decimal|skip_rows|encoding)=")


def evaluate(
    *,
    files: tuple[str, ...],
    truth: tuple[str, ...],
    predictions: tuple[str, ...],
    texts: tuple[str, ...],
    weight: str | None,
    by: tuple[str, ...],
    nan_policy: NanPolicy,
    separator: str | None,
    decimal: str | None,
    skip_rows: int | None,
    encoding: str,
    **output: Any,
) -> None:
    """Report on the rows of files."""
    with _exit_on_error(_BAD_CALL):
        _check_destinations(output["plot"], output["save"])
        models = parse_models(predictions)
        losses = parse_losses(texts, list(models))
        job = Job(losses, y_true=truth, y_pred=models, sample_weight=weight, by=by, nan_policy=nan_policy)
        csv = CsvOptions("\t" if separator == r"\t" else separator, decimal, skip_rows, encoding)
    with _exit_on_error(_BAD_DATA):
        evaluator = accumulate(files, job, csv, progress=sys.stderr.isatty())
    _output(evaluator, **output)


def merge(states: tuple[str, ...], **output: Any) -> None:
    """Report on saved states."""
    with _exit_on_error(_BAD_CALL):
        _check_destinations(output["plot"], output["save"])
    with _exit_on_error(_BAD_DATA):
        total = Evaluator.load(states[0])
        for path in states[1:]:
            state = Evaluator.load(path)
            try:
                total += state
            except (ValueError, TypeError) as error:
                raise ValueError(f"{path} does not go with {states[0]}: {error}") from None
    _output(total, **output)


@contextmanager
def _exit_on_error(status: int) -> Iterator[None]:
    """Turn an error in the user's data or call into a message and `status`."""
    try:
        yield
    except (ValueError, TypeError, OSError, ImportError) as error:
        message = _KEYWORD.sub(lambda keyword: f"--{keyword[1].replace('_', '-')} ", str(error))
        message = message.replace(SEVERAL_COLUMNS, "--pred net=p0,p1")
        click.echo(f"Error: {' '.join(map(printable, message.splitlines()))}", err=True)
        sys.exit(_BAD_CALL if isinstance(error, ColumnError | FileNotFoundError | ImportError) else status)


def _check_destinations(plot: str | None, save: str | None) -> None:
    """Refuse now what would fail only after all the data is read."""
    for path in (Path(name) for name in (plot, save) if name):
        if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
            raise ValueError(f"{str(path.parent)!r} is no folder that can be written to")
    if plot:
        require("matplotlib")
        if Path(plot).suffix.lower() not in _PLOT_SUFFIXES:
            raise ValueError(f"--plot takes a name that ends in one of {', '.join(_PLOT_SUFFIXES)}")
        if save and os.path.realpath(save) == os.path.realpath(plot):
            raise ValueError("--plot and --save name the same file")
    if save and os.path.exists(save) and os.path.getsize(save):
        try:
            Evaluator.load(save)
        except ValueError:  # a slip such as `--save *.csv` must not cost the user a file
            raise ValueError(f"--save names {save!r}, which exists and is no saved state; it is left alone") from None


def _output(evaluator: Evaluator, confidence: float, style: str, plot: str | None, save: str | None) -> None:
    with _exit_on_error(_BAD_DATA):
        report = evaluator.result(confidence=confidence)
        if save:
            evaluator.save(save)
        if plot:
            report.plot().savefig(plot)
    text = FORMATS[style](report)
    if sys.stdout.isatty():
        text = "".join(f"{printable(line)}\n" for line in text.splitlines())
    encoding = sys.stdout.encoding if style == "table" else "utf-8"  # scripts get UTF-8 in any locale
    try:
        click.echo(text.encode(encoding, "backslashreplace"), nl=False)
    except BrokenPipeError:  # Click ends quietly for a reader such as `head`
        raise
    except OSError as error:
        raise click.ClickException(f"the report cannot be written: {error}") from None
