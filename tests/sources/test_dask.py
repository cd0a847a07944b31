"""`evaluate` on a Dask cluster of two worker processes."""

import os

import pytest

import fastloss as fl
from fastloss.sources import ColumnError, SourceError
from tests.sources.clicks import LOSSES, ROLES, assert_matches, clicks

pd = pytest.importorskip("pandas")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")

EDGES = [0, 0, 1, 2, 2, 50, 51, 60, 70, 80, 90, 100, 290, 300, 300]


@pytest.fixture(scope="module")
def client():
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False},
    )
    with cluster, distributed.Client(cluster) as client:
        yield client


def uneven(data):
    frame = pd.DataFrame(data)
    return dd.from_map(lambda start, stop: frame[start:stop], EDGES[:-1], EDGES[1:], meta=frame[:0])


def test_without_a_cluster():
    assert_matches(fl.evaluate(uneven(clicks()), LOSSES, **ROLES).to_dicts(), clicks())


def test_key_in_the_index():
    frame = dd.from_pandas(pd.DataFrame(clicks()).set_index("country"), npartitions=3)
    assert_matches(fl.evaluate(frame, LOSSES, **ROLES).to_dicts(), clicks())


def test_uneven_and_empty_partitions(client):
    assert_matches(fl.evaluate(uneven(clicks()), LOSSES, **ROLES).to_dicts(), clicks())


def test_errors_keep_their_message(client):
    data = clicks()
    data["old"][53] = -1.0
    with pytest.raises(SourceError, match=r"partition 6, row 2 .*column 'old'"):
        fl.evaluate(uneven(data), LOSSES, **ROLES)
    with pytest.raises(ColumnError, match="Did you mean 'old'"):
        fl.evaluate(uneven(data), "mse", y_true="clicked", y_pred="olf")


def test_a_task_uses_one_thread(monkeypatch):
    seen, update = set(), fl.Evaluator.update

    def watched(*args, **kwargs):
        seen.add(fl.get_num_threads())
        update(*args, **kwargs)

    monkeypatch.setattr(fl.Evaluator, "update", watched)
    with pytest.importorskip("dask").config.set(scheduler="threads"):
        fl.evaluate(uneven(clicks()), LOSSES, **ROLES)
    assert seen == {1}


def test_a_worker_dies_mid_run(client, tmp_path):
    marker, driver = tmp_path / "died", os.getpid()

    def die_once(rows):
        if len(rows) == 9 and os.getpid() != driver and not marker.exists():
            marker.touch()
            os._exit(1)
        return rows

    frame = uneven(clicks())
    report = fl.evaluate(frame.map_partitions(die_once, meta=frame._meta), LOSSES, **ROLES)
    assert marker.exists()
    assert_matches(report.to_dicts(), clicks())
