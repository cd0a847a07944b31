"""`evaluate` on tables in memory and on streams."""

import io
import math

import numpy as np
import pytest

import fastloss as fl
from fastloss.sources import ColumnError, SourceError
from tests.sources.clicks import LOSSES, ROLES, assert_matches, clicks

pa = pytest.importorskip("pyarrow")
pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")
duckdb = pytest.importorskip("duckdb")
dataset = pytest.importorskip("pyarrow.dataset")

SOURCES = {
    "dict": dict,
    "pandas": pd.DataFrame,
    "pandas, shuffled index": lambda data: pd.DataFrame(data).rename(index=lambda i: -i),
    "pandas, key in the index": lambda data: pd.DataFrame(data).set_index(list(data)[-1]),
    "polars": lambda data: pl.DataFrame(data, strict=False),
    "arrow table": pa.table,
    "arrow batch": pa.record_batch,
    "arrow stream": lambda data: pa.table(data).to_reader(max_chunksize=37),
    "arrow dataset": lambda data: dataset.dataset(pa.table(data)),
    "arrow scanner": lambda data: dataset.dataset(pa.table(data)).scanner(),
    "lazy frame": lambda data: pl.LazyFrame(data, strict=False),
    "duckdb": lambda data: duckdb.from_arrow(pa.table(data)),
}
each_source = pytest.mark.parametrize("make", SOURCES.values(), ids=SOURCES)


@each_source
def test_report(make, backend):
    assert_matches(fl.evaluate(make(clicks()), LOSSES, **ROLES).to_dicts(), clicks())


@each_source
def test_missing_column_lists_the_near_ones(make):
    with pytest.raises(ColumnError, match=r"no column 'clickd'\. Did you mean 'clicked'"):
        fl.evaluate(make(clicks()), "mse", y_true="clickd", y_pred="old")


@each_source
def test_bad_value_names_column_and_row(make):
    data = clicks()
    data["new"][123] = 1.5
    with pytest.raises(SourceError, match=r"row 123 \(counting from 0\), column 'new'.*1\.5"):
        fl.evaluate(make(data), LOSSES, **ROLES)


@each_source
def test_missing_values(make):
    data = {"y": [1.0, None, 3.0], "p": [0.0, 1.0, 0.0]}
    with pytest.raises(SourceError, match=r"row 1 .*column 'y'.*omit"):
        fl.evaluate(make(data), "mae", y_true="y", y_pred="p")
    [row] = fl.evaluate(make(data), "mae", y_true="y", y_pred="p", nan_policy="omit").to_dicts()
    assert (row["value"], row["count"], row["omitted"]) == (2.0, 2, 1)


@each_source
@pytest.mark.parametrize("y_pred", ["vector", {"net": ["p0", "p1"]}], ids=["list column", "several columns"])
def test_vectors(make, y_pred):
    data = {"label": [0, 1], "vector": [[0.5, 0.5], [0.75, 0.25]], "p0": [0.5, 0.75], "p1": [0.5, 0.25]}
    report = fl.evaluate(make(data), "cross_entropy", y_true="label", y_pred=y_pred)
    assert report["cross_entropy"] == pytest.approx(1.5 * math.log(2))


@pytest.mark.parametrize(
    ("loss", "truth"),
    [("cross_entropy", "y"), ("cross_entropy:classes=0|1", "y"), ("kl_divergence", "soft"), ("mae", "soft")],
)
def test_a_batch_may_have_no_vector_at_all(loss, truth):
    table = pa.table({"y": [0, 1, 1], "soft": [[1.0, 0.0]] * 3, "p": [[0.5, 0.5], None, None]})
    [row] = fl.evaluate(table.to_reader(max_chunksize=1), loss, y_true=truth, y_pred="p", nan_policy="omit")
    assert (row["value"], row["omitted"]) == (pytest.approx(0.5 if loss == "mae" else math.log(2)), 2)


@each_source
def test_a_column_without_any_vector_is_missing(make):
    with pytest.raises(SourceError, match=r"row 0 .*column 'p'.*missing"):
        fl.evaluate(make({"y": [2, 1], "p": [None, None], "k": [0, 0]}), "cross_entropy", y_true="y", y_pred="p")


@each_source
def test_odd_column_names(make):
    data = {'a "b".c': [1.0, 2.0], "^p.*$": [0.0, 0.0], "price": [9.0, 9.0]}
    if make is SOURCES["polars"] or make is SOURCES["lazy frame"]:
        data = {name.strip("^"): column for name, column in data.items()}  # Polars itself takes ^...$ for a pattern
    truth, prediction, _ = data
    assert fl.evaluate(make(data), "mae", y_true=truth, y_pred=prediction)["mae"] == 1.5


def test_decimal_columns():
    query = duckdb.sql("select * from (values (1.5, 1.0), (2.5, 1.0)) t(y, p)")
    assert fl.evaluate(query, "mae", y_true="y", y_pred="p")["mae"] == 1.0


def test_bad_value_among_several_columns_names_its_own():
    data = {name: np.full(200_000, 0.5) for name in ("p0", "p1")} | {"label": np.zeros(200_000, int)}
    data["p1"][150_000] = 7
    with pytest.raises(SourceError, match=r"row 150000 .*column 'p1'"):
        fl.evaluate(data, "cross_entropy", y_true="label", y_pred={"net": ["p0", "p1"]})


def test_masked_value_among_several_columns_is_left_out():
    data = {"y0": [0.0, 0.0], "y1": [0.0, 0.0], "p0": np.ma.array([1.0, 99.0], mask=[0, 1]), "p1": [1.0, 1.0]}
    assert fl.evaluate(data, "mae", y_true=["y0", "y1"], y_pred={"net": ["p0", "p1"]})["mae"] == 1.0


@each_source
@pytest.mark.parametrize("loss", ["cross_entropy", "cosine_distance"])
def test_a_column_of_single_values_is_not_one_vector(make, loss):
    with pytest.raises(TypeError, match="needs a vector in each row, but the column 'p'"):
        fl.evaluate(make({"y": [0.0, 1.0], "p": [0.5, 0.5]}), loss, y_true="y", y_pred="p")


@pytest.mark.parametrize("constant", [0.0, np.array(0.0)])
def test_constant_prediction(constant):
    assert fl.evaluate({"y": [1.0, 3.0], "p": constant}, "mae", y_true="y", y_pred="p")["mae"] == 2.0


def test_losses_per_model():
    data = {"y": [10.0], "low": [8.0], "high": [14.0]}
    losses = {"low": ["pinball:quantile=0.25"], "high": ["pinball:quantile=0.75"]}
    rows = fl.evaluate(data, losses, y_true="y", y_pred=["low", "high"]).to_dicts()
    assert {row["model"]: row["value"] for row in rows} == {"low": 0.5, "high": 1.0}


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"source": 3}, TypeError, "cannot evaluate a int"),
        ({"source": {"y": [1.0], "p": [1.0, 2.0]}}, SourceError, "'p': has 2 rows, but 'y' has 1"),
        ({"source": pd.DataFrame([[1, 2, 3]], columns=["y", "p", "p"])}, SourceError, "2 columns named 'p'"),
        ({"source": io.StringIO("y,p\n1,0\n")}, TypeError, "cannot evaluate a StringIO"),
        ({"source": {"y": 1.0, "p": 1.0}}, SourceError, "'y': must hold a value for each row"),
        ({"source": {"y": pd.Series([1, 2]), "p": pd.Series([1, 2])[::-1]}}, ValueError, "another order"),
        ({"y_pred": np.array([1.0])}, TypeError, "names of columns"),
        ({"y_pred": []}, ValueError, "at least one column"),
        ({"losses": {"q": ["mse"]}}, ValueError, "losses are given for the models"),
        ({"confidence": 95}, ValueError, "confidence"),
        ({"separator": ";"}, ValueError, "only to CSV"),
    ],
)
def test_bad_calls(change, error, message):
    call = {"source": {"y": [1.0], "p": [2.0]}, "losses": "mse", "y_true": "y", "y_pred": "p"}
    with pytest.raises(error, match=message):
        fl.evaluate(**call | change)
