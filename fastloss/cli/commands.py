"""The subcommands, their options and their exit statuses."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

import fastloss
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


def _check_destination(_: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    """Refuse now what would fail only after all the data is read."""
    if path is None:
        return None
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise click.BadParameter(f"{str(path.parent)!r} is no folder that can be written to")
    with _exit_on_error(_BAD_CALL):
        if option.name == "plot":
            require("matplotlib")
            if path.suffix.lower() not in _PLOT_SUFFIXES:
                raise click.BadParameter(f"the name must end in one of {', '.join(_PLOT_SUFFIXES)}")
        elif path.exists() and path.stat().st_size:
            try:
                Evaluator.load(path)
            except ValueError:  # a slip such as `--save *.csv` must not cost the user a file
                raise click.BadParameter(f"{str(path)!r} exists and is no saved state; it is left alone") from None
    return path


def _check_level(_: click.Context, __: click.Parameter, level: float) -> float:
    if not 0 < level < 1:  # click.FloatRange would let NaN through
        raise click.BadParameter(f"must lie between 0 and 1, such as 0.95, not {level:g}")
    return level


def _output_options(command: Callable[..., None]) -> Callable[..., None]:
    destination: dict[str, Any] = {"type": click.Path(dir_okay=False, path_type=Path), "callback": _check_destination}
    level: dict[str, Any] = {"default": 0.95, "metavar": "LEVEL", "callback": _check_level}
    options = [
        click.option("--confidence", help="The level of the intervals, between 0 and 1.", **level),
        click.option("--format", "style", type=click.Choice(list(FORMATS)), default="table", help="How to print."),
        click.option("--plot", metavar="IMAGE", help="Draw the report in a .png, .svg or .pdf file.", **destination),
        click.option("--save", metavar="STATE", help="Save the state, for `fastloss merge`.", **destination),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _output(evaluator: Evaluator, confidence: float, style: str, plot: Path | None, save: Path | None) -> None:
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


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 100})
@click.version_option(fastloss.__version__, message="%(version)s")
def cli() -> None:
    """Score predictions in Parquet, CSV and Arrow files, by group and with confidence intervals.

    The exit status is 0, 1 for bad data, or 2 for a bad call.
    """


@cli.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option(
    "--true", "truth", multiple=True, required=True, metavar="COL", help="The truth. Repeat it to make a vector."
)
@click.option(
    "--pred",
    "predictions",
    multiple=True,
    required=True,
    metavar="[MODEL=]COL",
    help="A model's predictions; MODEL=COL,COL,... makes a vector. Repeat it to compare models with the first.",
)
@click.option(
    "--loss",
    "texts",
    multiple=True,
    required=True,
    metavar="[MODEL=]LOSS",
    help="A loss, such as mse or huber:delta=2, for every model or for one. Repeat it for more.",
)
@click.option("--weight", metavar="COL", help="The weight of each row.")
@click.option("--by", multiple=True, metavar="COL", help="Report each value of this column apart. Repeat it for more.")
@click.option(
    "--nan-policy",
    type=click.Choice(["raise", "omit", "propagate"]),
    default="raise",
    help="On a missing value: stop, leave the row out and count it, or give NaN.",
)
@click.option("--separator", metavar="CHAR", help=r"CSV: the field separator (\t for a tab). Found if not given.")
@click.option("--decimal", metavar="CHAR", help="CSV: the decimal mark, '.' or ','. Found if not given.")
@click.option("--skip-rows", type=int, metavar="N", help="CSV: the lines above the header. Found if not given.")
@click.option("--encoding", default="utf-8", metavar="NAME", help="CSV: the text encoding.")
@_output_options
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
    """Compute losses over files of any size.

    Each FILE is a Parquet, CSV, TSV or Arrow IPC file, a glob or a folder. Hive partitions (day=2030-01-31/) count
    as columns.

    \b
    Compare two models in each country:
      fastloss evaluate clicks/ --true clicked --pred old --pred new --loss brier --by country
    Score class probabilities that stand in three columns:
      fastloss evaluate pets.csv --true label --pred net=p0,p1,p2 --loss cross_entropy
    """
    with _exit_on_error(_BAD_CALL):
        models = parse_models(predictions)
        losses = parse_losses(texts, list(models))
        job = Job(losses, y_true=truth, y_pred=models, sample_weight=weight, by=by, nan_policy=nan_policy)
        csv = CsvOptions("\t" if separator == r"\t" else separator, decimal, skip_rows, encoding)
    with _exit_on_error(_BAD_DATA):
        evaluator = accumulate(files, job, csv, progress=sys.stderr.isatty())
    _output(evaluator, **output)


@cli.command()
@click.argument("states", nargs=-1, required=True, metavar="STATE...", type=click.Path(exists=True, dir_okay=False))
@_output_options
def merge(states: tuple[str, ...], **output: Any) -> None:
    """Report on saved states together.

    The report is that of all their rows, as if they had been read at once.

    \b
    Roll the days into a month:
      fastloss merge 2030-01-*.state --save 2030-01.state
    """
    with _exit_on_error(_BAD_DATA):
        total = Evaluator.load(states[0])
        for path in states[1:]:
            state = Evaluator.load(path)
            try:
                total += state
            except (ValueError, TypeError) as error:
                raise ValueError(f"{path} does not go with {states[0]}: {error}") from None
    _output(total, **output)


@cli.command()
def losses() -> None:
    """List the losses, with their parameters and defaults."""
    width = max(map(len, fastloss.losses()))
    for name in fastloss.losses():
        parameters = ", ".join(f"{key}={str(value).lower()}" for key, value in fastloss.Loss(name).parameters.items())
        click.echo(f"{name:{width}}  {parameters}".rstrip())


@cli.command()
def info() -> None:
    """Show the version, the backend and the threads in use."""
    for name, value in {"version": fastloss.__version__, **fastloss.info()}.items():
        click.echo(f"{name}: {', '.join(value) if isinstance(value, list | tuple) else value}")
