"""Run the benchmarks, and report on saved runs."""

import subprocess
import sys
import time
from pathlib import Path

import click

from benchmarks.contenders import ABSENT
from benchmarks.measure import cpu_seconds_of_others
from benchmarks.reports.comparison import change_table, changes
from benchmarks.reports.page import page
from benchmarks.reports.ranking import ranking
from benchmarks.reports.run import Run
from benchmarks.workloads.forms import FORMS

ROOT = Path(__file__).parent.parent
LATEST = ROOT / ".benchmarks" / "latest.json"
SAVED = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW = click.Path(dir_okay=False, path_type=Path)

main = click.Group(help=__doc__, context_settings={"show_default": True})
selection = click.option("-k", "selected", default="", help="Choose by name, as pytest does: 'bce/float32 and 1e6'.")


@main.command()
@click.option("--form", type=click.Choice(list(FORMS)), default="quick")
@selection
@click.option("--save", type=NEW, default=LATEST)
def run(form: str, selected: str, save: Path) -> None:
    """Time every contender, save the run and rank it."""
    status = _pytest(save, "--form", form, "-k", selected)
    click.echo(ranking(Run.load(save)))
    if ABSENT:
        click.echo(f"\nThese peers are not installed, and were left out: {', '.join(ABSENT)}. See the bench extra.")
    sys.exit(status)


@main.command()
@selection
@click.option("--against", type=SAVED, default=LATEST, help="The run that has the peers' times.")
@click.option("--also", multiple=True, help="Another contender to time again, such as numpy-backend or read.")
@click.option("--save", type=NEW, default=LATEST.with_name("retimed.json"))
def retime(selected: str, against: Path, also: tuple[str, ...], save: Path) -> None:
    """Time fastloss alone, and rank it against the peers of a saved run."""
    saved = Run.load(against)
    contenders = [f"--contender={name}" for name in ("fastloss", *also)]
    status = _pytest(save, "--form", saved.machine["form"], "-k", selected, *contenders)
    fresh = Run.load(save)
    click.echo(ranking(fresh.over(saved), fresh.timings, with_fallback="numpy-backend" in also))
    sys.exit(status)


@main.command()
@click.argument("saved", type=SAVED, default=LATEST)
def rank(saved: Path) -> None:
    """List a run's cells, furthest from their speed targets first."""
    click.echo(ranking(Run.load(saved)))


@main.command()
@click.argument("before", type=SAVED)
@click.argument("after", type=SAVED, default=LATEST)
@click.option("--tolerance", default=1.15, help="Exit with status 1 if a time has grown by more than this factor.")
def compare(before: Path, after: Path, tolerance: float) -> None:
    """Show how fastloss's times changed between two runs."""
    found = changes(Run.load(before), Run.load(after))
    if not found:
        raise click.ClickException("the two runs have no timing of fastloss in common")
    click.echo(change_table(found))
    if slower := sum(change.slowdown > tolerance for change in found):
        raise click.ClickException(f"{slower} of {len(found)} times grew by more than a factor of {tolerance}")


@main.command()
@click.argument("saved", type=SAVED, default=LATEST)
def publish(saved: Path) -> None:
    """Write docs/performance.md and its chart from a run."""
    (ROOT / "docs" / "performance.md").write_text(page(Run.load(saved)))
    subprocess.run([sys.executable, "-m", "docs.figures.performance", saved.resolve()], cwd=ROOT, check=True)


def _pytest(save: Path, *arguments: str) -> int:
    """Run the suite. An earlier run at `save` is replaced only once this one has timed something."""
    save.parent.mkdir(parents=True, exist_ok=True)
    unfinished = save.with_name(f"{save.name}.part")
    command = [sys.executable, "-m", "pytest", ROOT / "benchmarks", "-q", "--benchmark-quiet", *arguments]
    start, others = time.perf_counter(), cpu_seconds_of_others()
    status = subprocess.run([*command, f"--benchmark-json={unfinished}"]).returncode
    if (load := (cpu_seconds_of_others() - others) / (time.perf_counter() - start)) > 0.1:
        click.echo(f"Other processes used {load:.1f} cores during this run, so its times are not reliable.", err=True)
    if not unfinished.exists() or not unfinished.stat().st_size:
        unfinished.unlink(missing_ok=True)
        raise click.ClickException("nothing was timed")
    unfinished.replace(save)
    return status


main(prog_name="python -m benchmarks")
