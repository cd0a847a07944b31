"""Columns and tables of pandas, Polars and PyArrow."""

import datetime
import decimal
import itertools
import math

import numpy as np
import pytest

import fastloss as fl
from tests.support.errors import refused
from tests.support.samples import LONG, PLACES, assert_close, draw, ordinary, some_weights
from tests.support.table import MAIN_CASES, ROW_CASES, SCORES, each

pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")
pa = pytest.importorskip("pyarrow")

pytestmark = pytest.mark.usefixtures("backend")


def sliced(column):
    """The same values at an offset that is no whole byte of the validity bitmap."""
    return pa.concat_arrays([pa.nulls(3, column.type), column, pa.nulls(2, column.type)])[3:-2]


def chunked(column, cuts=(1, 1, 13, 1100)):
    edges = [0, *(min(cut, len(column)) for cut in cuts), len(column)]
    return pa.chunked_array([sliced(column[start:stop]) for start, stop in itertools.pairwise(edges)])


def nullable(column):
    return pd.Series(column.to_pylist(), dtype=pd.array(column.drop_null().to_numpy(zero_copy_only=False)).dtype)


# Each makes its kind of column from an Arrow array.
COLUMNS = {
    "Arrow": lambda column: column,
    "Arrow sliced": sliced,
    "Arrow chunked": chunked,
    "Arrow dictionary": lambda column: sliced(column.dictionary_encode()),
    "Arrow dictionaries": lambda column: pa.chunked_array([c.dictionary_encode() for c in chunked(column).chunks]),
    "Polars": pl.Series,
    "Polars chunked": lambda column: pl.from_arrow(chunked(column, (2, 2050)), rechunk=False),
    "pandas": lambda column: column.to_pandas(),
    "pandas objects": lambda column: pd.Series([pd.NA if v is None else v for v in column.to_pylist()], dtype=object),
    "pandas nullable": nullable,
    "pandas array": lambda column: nullable(column).array,
    "pandas index": lambda column: pd.Index(column.to_pandas()),
    "pandas categorical": lambda column: column.to_pandas().astype("category"),
    "pandas Arrow-backed": lambda column: pd.Series(pd.arrays.ArrowExtensionArray(chunked(column))),
}
TEXT_COLUMNS = COLUMNS | {
    "Arrow large text": lambda column: column.cast(pa.large_string()),
    "Arrow text views": lambda column: column.cast(pa.string_view()),
    "Polars categorical": lambda column: pl.Series(column).cast(pl.Categorical),
    "Polars enum": lambda column: pl.Series(column).cast(pl.Enum(["unused", "yes", "no"])),
    "pandas unused category": lambda column: pd.Categorical(column.to_pylist(), ["unused", "yes", "no"]),
    "NumPy strings": lambda column: np.array(column.to_pylist(), np.dtypes.StringDType(na_object=None)),
}

# Each makes its kind of table from a matrix, with nulls for NaN.
TABLES = {
    "pandas": pd.DataFrame,
    "pandas nullable": lambda matrix: pd.DataFrame(matrix).astype("Float64"),
    "Polars": lambda matrix: pl.DataFrame(matrix, orient="row").fill_nan(None),
    "Arrow table": lambda matrix: pa.table({str(i): chunked(arrow(c), (i, 900)) for i, c in enumerate(matrix.T)}),
    "Arrow batch": lambda matrix: pa.record_batch({str(i): arrow(c) for i, c in enumerate(matrix.T)}),
    "Arrow fixed lists": lambda matrix: chunked(fixed_lists(matrix)),
    "Arrow lists": lambda matrix: sliced(fixed_lists(matrix).cast(pa.list_(pa.float64()))),
    "Polars arrays": lambda matrix: pl.Series(fixed_lists(matrix)),
    "Polars lists": lambda matrix: pl.Series(fixed_lists(matrix)).arr.to_list(),
    "pandas series of arrays": lambda matrix: pd.Series(list(matrix)),
}


def arrow(values):
    return pa.array(values, from_pandas=True)


def fixed_lists(matrix):
    return pa.FixedSizeListArray.from_arrays(arrow(matrix.ravel()), matrix.shape[1])


def each_kind(kinds):
    return pytest.mark.parametrize("make", kinds.values(), ids=kinds)


@each_kind(COLUMNS)
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int64", "float32", "float64"])
def test_numbers_with_and_without_nulls(make, dtype):
    values = np.random.default_rng(9).integers(0, 100, LONG).astype(dtype)
    values[::3] = 0
    zeros, holes = np.zeros(LONG), np.isin(np.arange(LONG), PLACES[1:])
    np.testing.assert_array_equal(fl.mae(make(pa.array(values)), zeros, reduction="none"), values)

    column, expected = make(pa.array(values, mask=holes)), np.where(holes, np.nan, values.astype(float))
    np.testing.assert_array_equal(fl.mae(zeros, column, reduction="none", nan_policy="omit"), expected)
    assert fl.mae(column, zeros, reduction="sum", nan_policy="omit") == np.nansum(expected)
    assert fl.mae(zeros, 1, sample_weight=column, reduction="sum", nan_policy="omit") == np.nansum(expected)
    assert math.isnan(fl.mae(column, zeros, nan_policy="propagate"))
    with refused("y_pred", (PLACES[1],), "omit"):
        fl.mae(zeros, column)


@each([case for case in MAIN_CASES + SCORES if not case.by_row])
def test_every_loss_on_columns_whose_chunks_differ(case):
    (y, p), weights = draw(case, count=LONG), some_weights(LONG)
    p[list(PLACES)] = np.nan
    columns = chunked(arrow(y)), COLUMNS["Polars chunked"](arrow(p))
    result = case(*columns, sample_weight=pd.Series(weights), nan_policy="omit")
    assert_close(result, case(y, p, sample_weight=weights, nan_policy="omit"), 2e-13)


@each_kind(COLUMNS)
def test_a_bad_value_has_its_position_in_the_whole_column(make):
    p = np.full(LONG, 0.5)
    p[4321] = 1.5
    with refused("y_pred", 1.5, (4321,)):
        fl.brier(np.ones(LONG), make(pa.array(p)))


@each_kind(TEXT_COLUMNS)
def test_text_labels(make):
    labels = ["no", "yes", "yes"] * 500
    column, holed = make(pa.array(labels)), make(pa.array([*labels, None]))
    assert_close(fl.brier(column, 1.0, pos_label="yes"), 1 / 3, 1e-13)
    assert fl.multiclass_hinge(column, [[2.0, 0]] * 1500, classes=["yes", "no"]) == 1
    assert fl.brier(holed, 0.0, pos_label="yes", nan_policy="omit", reduction="sum") == 1000
    with refused("y_true", (1500,), "omit"):
        fl.brier(holed, 0.0, pos_label="yes")
    with refused("pos_label", error=ValueError):
        fl.brier(column, 0.0, pos_label="Yes")
    with refused("y_true", error=TypeError):
        fl.mse(column, 0.0)


@each_kind(COLUMNS)
def test_class_indices_with_a_null(make):
    y, p = make(pa.array([2, None, 0])), [[0, 0, 0], [9, 0, 0], [0, 4, 0]]
    assert fl.multiclass_hinge(y, p, nan_policy="omit") == 3
    assert fl.multiclass_hinge(y, p, nan_policy="omit", classes=[0, 2, 1]) == 3


@each_kind(TABLES)
def test_a_table_is_a_matrix(make):
    p = np.random.default_rng(10).normal(size=(1500, 3))
    y = np.zeros_like(p)
    assert_close(fl.mae(y, make(p), axis=0), abs(p).mean(axis=0), 1e-13)
    p[1234, 2] = np.nan
    np.testing.assert_array_equal(fl.mae(make(p), y, reduction="none", nan_policy="omit"), abs(p))
    with refused("y_pred", (1234, 2)):
        fl.mae(y, make(p))


@each_kind(TABLES)
@each([case for case in ROW_CASES if case in MAIN_CASES and not case.tag])
def test_row_losses_on_tables(make, case):
    sample = ordinary(case, 1500)
    sample.p[1234, 2] = np.nan
    y = pl.Series(sample.y) if sample.y.ndim == 1 else make(sample.y)
    sample.check_reduced(case(y, make(sample.p), nan_policy="omit"), np.arange(1500) != 1234)


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_tables_of_mixed_and_single_columns(table):
    mixed = table({"flag": [True, False], "count": [3, 5], "share": np.array([0.5, 0.25], np.float32)})
    assert fl.mae(mixed, 0, axis=0).tolist() == [0.5, 4, 0.375]
    assert fl.mae(table({"only": [1.0, 2.0]}), [1, 4]) == 1
    with refused("y_true", error=TypeError):
        fl.mae(table({"name": ["1", "2"], "count": [3, 5]}), 0)


@pytest.mark.parametrize("column", [pa.array, pl.Series, pd.Series])
def test_other_column_types(column):
    assert fl.mae(column([decimal.Decimal("1.25"), decimal.Decimal("2.25")]), 0) == 1.75
    assert fl.mae(column(np.array([1.5, 2.5], np.float16)), 0) == 2
    assert fl.mae(column(np.array([])), [], reduction="sum") == 0
    assert fl.mae(column([None, None]), [1, 2], nan_policy="omit", reduction="sum") == 0
    for value in (datetime.date(2031, 5, 1), datetime.datetime(2031, 5, 1), datetime.timedelta(1)):
        with refused("y_true", error=TypeError):
            fl.mae(column([value]), [0])


def test_list_columns_with_a_null_or_uneven_row():
    assert fl.multiclass_hinge([0, 0, 1], pa.array([[0.0, 1], None, [3, 0]]), nan_policy="omit") == 3
    with refused("y_pred", error=ValueError):
        fl.multiclass_hinge([0, 0, 0], pa.array([[0.0, 1], [1.0], [1.0, 2, 3]]))


def test_the_same_labels_in_another_order_are_ambiguous():
    series = pd.Series([1.0, 2, 4], index=["a", "b", "c"])
    frame = pd.DataFrame({"left": series, "right": series * 2})
    for y, p in [(series, series[::-1]), (frame, frame[::-1]), (frame[["left"]], series[::-1])]:
        with refused("index", "order", error=ValueError):
            fl.mae(y, p)
    with refused("column", "order", error=ValueError):
        fl.mae(frame, frame[["right", "left"]])
    with refused("sample_weight", "order", error=ValueError):
        fl.mae(series, series.to_numpy(), sample_weight=series[::-1])
    with refused("index", "order", error=ValueError):
        fl.r2(series.reset_index(drop=True)[::-1], pd.Series([1.0, 2, 3]))


def test_other_pandas_objects_pair_by_position():
    y = pd.Series([1.0, 2, 4], index=[70, 3, 12])
    assert fl.mae(y, y + 1) == 1
    assert fl.mae(y, pd.Series([1.0, 2, 4])) == 0
    assert fl.mae(y, pd.Series([1.0, 2, 4], index=["x", 3, None])) == 0
    assert fl.mae(y[::-1], y.to_numpy()) == 2
    repeated = pd.Series([1.0, 2, 4], index=[0, 0, 1])
    assert fl.mae(repeated, repeated.copy()) == 0


def test_rarer_column_types():
    assert fl.mae(pl.Series([2**70, 0], dtype=pl.Int128), 0) == 2.0**69
    assert fl.mae(pl.Series([1.5, None], dtype=pl.Object), 0, nan_policy="omit") == 1.5
    assert fl.mae(pa.RunEndEncodedArray.from_arrays([2, 5, 6], [1.0, None, 3])[1:], 0, nan_policy="omit") == 2
    assert fl.mae([1, 5], pa.scalar(2.0)) == 2


def test_a_pandas_column_of_lists_with_a_missing_or_uneven_row():
    assert fl.multiclass_hinge([0, 0, 1], pd.Series([None, [0.0, 1], np.array([3, 0])]), nan_policy="omit") == 3
    for row in [1.0], 1.0:
        with refused("y_pred", "one length", error=ValueError):
            fl.multiclass_hinge([0, 0], pd.Series([[0.0, 1], row]))


def test_class_weights_in_a_series_go_by_label():
    def weight_of(label, classes, weights):
        return fl.cross_entropy([label], [[0.5, 0.5]], classes=classes, class_weight=weights, reduction="sum") / np.log(
            2
        )

    assert weight_of("a", ["b", "a"], pd.Series({"a": 2, "b": 8})) == pytest.approx(2)
    assert weight_of(0, None, pd.Series([1, 1, 0]).value_counts()) == pytest.approx(1)
    assert weight_of("a", ["b", "a"], pd.Series([2, 8])) == pytest.approx(8)
