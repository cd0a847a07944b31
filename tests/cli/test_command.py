"""The `fastloss` command."""

import csv
import io
import json
import math
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import fastloss as fl
from tests.sources.clicks import as_csv, assert_matches, clicks

pytest.importorskip("pyarrow")
testing = pytest.importorskip("click.testing")
cli = pytest.importorskip("fastloss.cli.commands").cli

CLICKS = "--true clicked --pred old --pred new --loss binary_cross_entropy --loss brier --weight weight --by country"
MAE = "evaluate data.csv --true y --pred p --loss mae"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("clicks.csv").write_text(as_csv(clicks()), encoding="utf-8")


def run(line, data=None):
    if data is not None:
        Path("data.csv").write_bytes(data.encode())
    return testing.CliRunner().invoke(cli, shlex.split(line), catch_exceptions=False)


def rows_of(line, data=None):
    result = run(f"{line} --format json", data)
    assert (result.exit_code, result.stderr) == (0, "")
    return json.loads(result.stdout, parse_constant=pytest.fail)


def test_json():
    assert_matches(rows_of(f"evaluate clicks.csv {CLICKS}"), clicks())


def test_csv_has_every_digit():
    printed = csv.DictReader(io.StringIO(run(f"evaluate clicks.csv {CLICKS} --format csv").stdout))
    expected = rows_of(f"evaluate clicks.csv {CLICKS}")
    assert list(printed) == [{name: "" if cell is None else str(cell) for name, cell in r.items()} for r in expected]


def test_table_has_every_row():
    printed = run(f"{MAE} --by key", "y,p,key\n" + "".join(f"1,0,key{i}x\n" for i in range(200))).stdout
    assert all(f"key{i}x" in printed for i in range(200))


def test_json_spells_out_values_that_are_not_finite():
    rows = rows_of(f"{MAE} --by key --nan-policy propagate", "y,p,key\n1,inf,a\n1,,b\n")
    assert [(row["value"], row["stderr"]) for row in rows] == [("inf", None), ("nan", None)]


def test_keys_stay_text():
    data = "y,p,key\n1,0,=1+1\n1,0,@x\n1,0,-2+3\n1,0,-5\n1,0,\x1b[2J\n1,0,$\\frac$\n"
    printed = csv.DictReader(io.StringIO(run(f"{MAE} --by key --format csv", data).stdout))
    assert {row["key"] for row in printed} == {"'=1+1", "'@x", "'-2+3", "-5", "\x1b[2J", "$\\frac$"}
    assert "\\x1b[2J" in run(f"{MAE} --by key").stdout
    pytest.importorskip("matplotlib")
    assert run(f"{MAE} --by key --plot out.png").exit_code == 0
    assert Path("out.png").read_bytes().startswith(b"\x89PNG")


def test_losses_per_model():
    line = "evaluate data.csv --true y --pred low=a --pred b --loss low=pinball:quantile=0.25 --loss huber:delta=2"
    rows = rows_of(line, "y,a,b\n10,8,14\n")
    assert {(row["model"], row["loss"].partition(":")[0]): row["value"] for row in rows} == {
        ("low", "pinball"): 0.5,
        ("low", "huber"): 2.0,
        ("b", "huber"): 6.0,
    }


@pytest.mark.parametrize("truth", ["--true label", "--true is_a --true is_b"])
def test_several_columns_per_model(truth):
    data = 'label,is_a,is_b,a,"b,c"\n0,1,0,0.5,0.5\n1,0,1,0.75,0.25\n'
    [row] = rows_of(f"""evaluate data.csv {truth} --pred 'net=a,"b,c"' --loss cross_entropy""", data)
    assert (row["model"], row["value"]) == ("net", pytest.approx(1.5 * math.log(2)))


def test_csv_options():
    line = rf"{MAE} --separator '\t' --decimal , --skip-rows 1"
    assert rows_of(line, "y\tp\ny\tp\n1,250\t1\n")[0]["value"] == 0.25


@pytest.mark.parametrize(("data", "option"), [("y;p\n1,250;1\n", "--decimal ','"), ("y,p\n1,\n", "--nan-policy")])
def test_messages_suggest_options_not_keywords(data, option):
    assert option in run(MAE, data).stderr


def test_a_row_loss_on_one_column_suggests_several():
    assert "--pred net=p0,p1" in run(f"{MAE} --loss cross_entropy", "y,p\n0,0.5\n1,0.5\n").stderr


def test_a_table_escapes_what_the_terminal_cannot_show():
    Path("data.csv").write_text("y,p,key\n1,0,é東\n", encoding="utf-8")
    printed = testing.CliRunner(charset="cp1252").invoke(cli, f"{MAE} --by key".split(), catch_exceptions=False)
    assert "é\\u6771" in printed.stdout


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_gives_a_message():
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "fastloss", *f"evaluate clicks.csv {CLICKS}".split()]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode
    assert "the report cannot be written" in done.stderr
    assert "Traceback" not in done.stderr


def test_saved_days_merge_into_a_month():
    for day, rows in enumerate([slice(100), slice(100, None)]):
        Path("day.csv").write_text(as_csv({name: column[rows] for name, column in clicks().items()}), encoding="utf-8")
        assert run(f"evaluate day.csv {CLICKS} --save {day}.state").exit_code == 0
    assert_matches(rows_of("merge 0.state 1.state --save 0.state"), clicks())
    assert_matches(rows_of("merge 0.state"), clicks())

    run(f"{MAE} --save other.state", "y,p\n1,0\n")
    result = run("merge 0.state other.state")
    assert result.exit_code == 1
    assert "other.state does not go with 0.state" in result.stderr


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        (f"{MAE} --save out.state", 1, "data.csv, row 2 (line 3), column 'p'"),
        ("merge data.csv", 1, "data.csv"),
        (f"{MAE} --loss hubber", 2, "huber"),
        (f"{MAE} --loss huber:delta=-1", 2, "delta"),
        (f"{MAE} --loss q=mse", 2, "--pred names only"),
        (f"{MAE} --by kee", 2, "Did you mean 'key'"),
        (f"{MAE} --pred p", 2, "twice"),
        (f"{MAE} absent.csv", 2, "absent.csv: no such file"),
        (f"{MAE} --confidence 95", 2, "--confidence"),
        (f"{MAE} --confidence nan", 2, "--confidence"),
        (f"{MAE} --separator ab", 2, "one ASCII character"),
        (f"{MAE} --encoding nonsense", 2, "unknown text encoding"),
        (f"{MAE} --plot out.csv", 2, ".png"),
        (f"{MAE} --save absent/out.state", 2, "no folder"),
        (f"{MAE} --save out.png --plot ./out.png", 2, "the same file"),
        (f"{MAE} --save data.csv", 2, "left alone"),
    ],
)
def test_failure_gives_a_message_and_no_output(line, status, message):
    result = run(line, "y,p,key\n1,0,a\n1,oops,a\n")
    assert (result.exit_code, result.stdout) == (status, "")
    assert message in result.stderr
    assert sorted(os.listdir()) == ["clicks.csv", "data.csv"]


def test_losses_and_info():
    assert [line.split()[0] for line in run("losses").stdout.splitlines()] == list(fl.losses())
    assert f"backend: {fl.info()['backend']}\n" in run("info").stdout


@pytest.mark.parametrize(
    ("line", "unneeded"),
    [("--help", "fastloss.evaluation"), (f"evaluate clicks.csv {CLICKS}", "pandas")],
    ids=["help", "evaluate"],
)
def test_start_imports_only_what_it_needs(line, unneeded):
    command = [sys.executable, "-X", "importtime", "-m", "fastloss", *line.split()]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "click" in imports
    assert f" {unneeded}." not in imports


def test_progress_bar_shows_on_a_terminal():
    pty = pytest.importorskip("pty")
    screen, terminal = pty.openpty()
    pytest.importorskip("termios").tcsetwinsize(terminal, (24, 80))
    command = [sys.executable, "-m", "fastloss", *f"evaluate clicks.csv {CLICKS} --format json".split()]
    printed = subprocess.run(command, stdout=subprocess.PIPE, stderr=terminal, check=True).stdout
    assert b"%|" in os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert_matches(json.loads(printed), clicks())
