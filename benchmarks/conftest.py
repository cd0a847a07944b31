from collections.abc import Iterator
from importlib.metadata import version

import pytest

import fastloss
from benchmarks import cache, measure
from benchmarks.contenders import ABSENT, Contender, contenders_of
from benchmarks.reports.targets import SMALL_CALL
from benchmarks.workloads.cell import Cell
from benchmarks.workloads.forms import FORMS

LAPS = 8
LIBRARIES = ["numpy", "scikit-learn", "torch", "jax", "numba", "numkong", "polars", "duckdb", "pyarrow"]
VERSIONS = {name: version(name) for name in LIBRARIES if name not in ABSENT}

cache.share_with_compilers()
measure.confine_to(2)
measure.keep_freed_memory()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--form", choices=FORMS, default="quick", help="which cells to run")
    parser.addoption("--contender", action="append", help="time only this contender (may be repeated)")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    chosen = metafunc.config.getoption("contender")
    turns = [
        pytest.param(cell, contender, lap, id=f"{cell}/{contender.name}/lap{lap}")
        for cell in FORMS[metafunc.config.getoption("form")]
        for lap in range(1, LAPS + 1)
        for contender in contenders_of(cell)
        if (not chosen or contender.name in chosen) and (lap == 1 or decides_verdict(cell, contender))
    ]
    metafunc.parametrize(("cell", "contender", "lap"), turns)


def decides_verdict(cell: Cell, contender: Contender) -> bool:
    rivals = ("expression",) if cell.size <= SMALL_CALL else ("peer", "floor")
    return contender.role in ("fastloss", *rivals)


def pytest_benchmark_update_machine_info(config: pytest.Config, machine_info: dict[str, object]) -> None:
    machine_info.update(backend=fastloss.info()["backend"], versions=VERSIONS, form=config.getoption("form"))


@pytest.fixture(scope="session")
def neighbour() -> Iterator[measure.Neighbour]:
    process = measure.Neighbour()
    yield process
    process.close()
