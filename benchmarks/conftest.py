from collections.abc import Iterator
from importlib.metadata import version

import pytest

import fastloss
from benchmarks import cache, measure
from benchmarks.contenders import contenders_of
from benchmarks.workloads.forms import FORMS

LIBRARIES = ["numpy", "scikit-learn", "torch", "jax", "numba", "numkong", "polars", "duckdb", "pyarrow"]

cache.share_with_compilers()
measure.confine_to(2)  # Thread pools take their size from the cores that they see when they start.


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--form", choices=FORMS, default="quick", help="which cells to run")
    parser.addoption("--contender", action="append", help="time only this contender (may be repeated)")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    chosen = metafunc.config.getoption("contender")
    pairs = [
        pytest.param(cell, contender, id=f"{cell}/{contender.name}")
        for cell in FORMS[metafunc.config.getoption("form")]
        for contender in contenders_of(cell)
        if not chosen or contender.name in chosen
    ]
    metafunc.parametrize(("cell", "contender"), pairs)


def pytest_benchmark_update_machine_info(config: pytest.Config, machine_info: dict[str, object]) -> None:
    machine_info["versions"] = {name: version(name) for name in LIBRARIES}
    machine_info["backend"] = fastloss.info()["backend"]
    machine_info["form"] = config.getoption("form")


@pytest.fixture(scope="session")
def neighbour() -> Iterator[measure.Neighbour]:
    process = measure.Neighbour()
    yield process
    process.close()
