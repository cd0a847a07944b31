"""Saved states."""

import datetime as dt
import os
import pickle
import random
import struct
import zlib
from pathlib import Path

import pytest

import fastloss as fl
from tests.evaluation.expected import assert_same

VERSION_1 = Path(__file__).with_name("version-1.state")


def sample():
    """The evaluator that is saved in version-1.state."""
    evaluator = fl.Evaluator(["huber:delta=2", "r2"], nan_policy="omit")
    by = {"city": ["Åre"] * 3 + [None] * 4, "day": [dt.date(2024, 2, 29)] * 7, "id": [2**70] * 3 + [-1] * 4}
    models = {"old": [1, 3, 2, 0, 9, 4, None], "new": [1.5, 2, 5, 3, 6, 6, 1]}
    evaluator.update([1, 2, 4, 3, 5, 8, 1], models, sample_weight=[1, 2, 1, 3, 1, 0.5, 1], by=by)
    return evaluator


@pytest.fixture
def path(tmp_path):
    return tmp_path / "day.state"


@pytest.mark.usefixtures("backend")
def test_a_state_comes_back_exactly_and_goes_on(path):
    sample().save(path)
    for evaluator in (fl.Evaluator.load(path), fl.Evaluator.load(str(path)), pickle.loads(pickle.dumps(sample()))):
        assert evaluator.result().to_dicts() == sample().result().to_dicts()
        assert (evaluator + sample()).result().to_dicts() == (sample() + sample()).result().to_dicts()
        assert evaluator.nan_policy == "omit"


@pytest.mark.parametrize("losses", [["mse"], {"y_pred": ["mse"]}])
def test_an_unused_or_ungrouped_evaluator_is_saved_too(path, losses):
    evaluator = fl.Evaluator(losses)
    for y_pred in (1, 3):
        evaluator.save(path)
        evaluator = fl.Evaluator.load(path)
        evaluator.update([0], [y_pred])
    assert evaluator.result()["mse"] == 5


@pytest.mark.usefixtures("backend")
def test_version_2_still_loads():
    """It holds the residuals 3e-200 and 4e-200."""
    evaluator = fl.Evaluator.load(VERSION_1.with_name("version-2.state"))
    assert evaluator.result()["rmse"] == pytest.approx(12.5**0.5 * 1e-200, rel=1e-13, abs=0)


@pytest.mark.parametrize(("residual", "version"), [(1, 1), (1e-200, 2)])
def test_a_state_has_the_oldest_version_that_holds_it(residual, version, tmp_path):
    evaluator = fl.Evaluator(["rmse"])
    evaluator.update([residual], [0])
    evaluator.save(tmp_path / "saved")
    assert (tmp_path / "saved").read_bytes()[8] == version


def test_version_1_still_loads():
    assert_same(fl.Evaluator.load(VERSION_1).result().to_dicts(), sample().result().to_dicts())


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: b"", "is empty"),
        (lambda data: data[:5], "cut short"),
        (lambda data: data[:-1], "cut short"),
        (lambda data: data + b"\n", "1 bytes follow its end"),
        (lambda data: data[:-9] + b"?" + data[-8:], "checksum"),
        (lambda data: data[:8] + b"\3" + data[9:], "version 3, newer"),
        (lambda data: b"y,p\n1,2\n", "not a state"),
        (lambda data: pickle.dumps(sample()), "not a state"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(path, spoil, cause):
    path.write_bytes(spoil(VERSION_1.read_bytes()))
    with pytest.raises(ValueError, match=f"day.state.*{cause}"):
        fl.Evaluator.load(path)


@pytest.mark.usefixtures("backend")
def test_damage_behind_a_right_checksum_is_refused_or_harmless(path):
    rng, original, refused = random.Random(0), VERSION_1.read_bytes()[:-4], 0
    tokens = [
        b"0",
        b"9",
        b"-",
        b'"',
        b"[",
        b"{",
        b"null",
        b"1e99",
        b"true",
        b"\xff" * 4,
        b"\0" * 8,
        b"\xff\xff\xff\x7f",
    ]
    for _ in range(600):
        data, token = bytearray(original), rng.choice([*tokens, rng.randbytes(1)])
        place = rng.randrange(8, rng.choice([700, len(data)]) - len(token))
        data[place : place + len(token)] = token
        path.write_bytes(data + struct.pack("<I", zlib.crc32(data)))
        try:
            evaluator = fl.Evaluator.load(path)
        except ValueError as error:
            assert "day.state" in str(error)
            refused += 1
        else:
            assert len(str((evaluator + evaluator).result()).splitlines()) > 2
    assert 100 < refused < 600


def test_a_failed_save_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match=r"No space.*day\.state"):
        sample().save(path)
    assert [(file, file.read_bytes()) for file in path.parent.iterdir()] == [(path, b"old")]


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_saving_keeps_a_link_and_the_file_mode(path):
    link = path.with_name("latest")
    path.touch(0o600)
    link.symlink_to(path)
    sample().save(link)
    assert (link.is_symlink(), path.stat().st_mode & 0o777, len(fl.Evaluator.load(path).result())) == (True, 0o600, 8)
