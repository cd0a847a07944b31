"""Run a scenario in a new interpreter, so that a crash or a hang fails one test and not the whole run."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import fastloss as fl

# `make thorough` sets this for the long form of every scenario.
THOROUGH = os.environ.get("FASTLOSS_THOROUGH") == "1"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's process and memory controls")

HANG_SECONDS = 1800 if THOROUGH else 300


def run_python(code):
    """Run `code` on the current backend. It must end by itself and succeed."""
    roots = [Path(fl.__file__).parents[1], Path(__file__).parents[2]]
    environment = {"FASTLOSS_BACKEND": fl.info()["backend"], "PYTHONPATH": os.pathsep.join(map(str, roots))}
    with subprocess.Popen(
        [sys.executable, "-P", "-X", "faulthandler", "-c", code],
        env=os.environ | environment,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            _, errors = process.communicate(timeout=HANG_SECONDS)
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)  # with any workers that it started
            raise
    assert process.returncode == 0, errors


def run_isolated(scenario, *arguments):
    """Call a module-level function with literal arguments."""
    run_python(f"from {scenario.__module__} import {scenario.__name__} as scenario; scenario(*{arguments!r})")
