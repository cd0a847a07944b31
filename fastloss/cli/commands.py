"""The subcommands and their options. Their work is imported late, so that `--help` answers at once."""

from collections.abc import Callable
from typing import Any

import click

import fastloss


def _check_level(_: click.Context, __: click.Parameter, level: float) -> float:
    if not 0 < level < 1:  # click.FloatRange would let NaN through
        raise click.BadParameter(f"must lie between 0 and 1, such as 0.95, not {level:g}")
    return level


def _output_options(command: Callable[..., None]) -> Callable[..., None]:
    file, formats = click.Path(dir_okay=False), click.Choice(["table", "json", "csv"])
    level: dict[str, Any] = {"default": 0.95, "metavar": "LEVEL", "callback": _check_level}
    options = [
        click.option("--confidence", help="The level of the intervals, between 0 and 1.", **level),
        click.option("--format", "style", type=formats, default="table", help="How to print."),
        click.option("--plot", metavar="IMAGE", help="Draw the report in a .png, .svg or .pdf file.", type=file),
        click.option("--save", metavar="STATE", help="Save the state, for `fastloss merge`.", type=file),
    ]
    for option in reversed(options):
        command = option(command)
    return command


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
def evaluate(**options: Any) -> None:
    """Compute losses over files of any size.

    Each FILE is a Parquet, CSV, TSV or Arrow IPC file, a glob or a folder. Hive partitions (day=2030-01-31/) count
    as columns.

    \b
    Compare two models in each country:
      fastloss evaluate clicks/ --true clicked --pred old --pred new --loss brier --by country
    Score class probabilities that stand in three columns:
      fastloss evaluate pets.csv --true label --pred net=p0,p1,p2 --loss cross_entropy
    """
    from fastloss.cli import actions

    actions.evaluate(**options)


@cli.command()
@click.argument("states", nargs=-1, required=True, metavar="STATE...", type=click.Path(exists=True, dir_okay=False))
@_output_options
def merge(**options: Any) -> None:
    """Report on saved states together.

    The report is that of all their rows, as if they had been read at once.

    \b
    Roll the days into a month:
      fastloss merge 2030-01-*.state --save 2030-01.state
    """
    from fastloss.cli import actions

    actions.merge(**options)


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
