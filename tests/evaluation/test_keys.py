"""Group keys of every kind, from every container."""

import datetime as dt
from collections import Counter
from decimal import Decimal

import numpy as np
import pytest

import fastloss as fl
from fastloss.evaluation.grouping import groups
from tests.evaluation.expected import report_of, rows_of

pa, pd, pl = map(pytest.importorskip, ("pyarrow", "pandas", "polars"))
pytestmark = pytest.mark.usefixtures("backend")

SORTED_KEYS = {
    "text": [
        "",
        "007",
        "7",
        "NA",
        "Z",
        "a",
        "a\0",
        "twelve bytes",
        "x" * 16,
        "x" * 17,
        "x" * 40 + "a",
        "x" * 40 + "b",
        "é",
    ],
    "small": [0, 1, 5, 100],
    "wide": [-(2**63), -1, 0, 2**40, 2**63 - 1],
    "unsigned": [0, 2**63, 2**64 - 1],
    "huge": [-(10**30), 0, 2**64, 10**40],
    "fractions": [-1.5, 0.1, 2.0],
    "booleans": [False, True],
    "dates": [dt.date(1969, 12, 31), dt.date(2024, 2, 29)],
    "times": [dt.datetime(1960, 1, 1), dt.datetime(2024, 1, 1, 0, 0, 0, 1)],
    "zoned": [dt.datetime(2024, 1, 1, tzinfo=dt.UTC), dt.datetime(2024, 1, 1, 5, tzinfo=dt.UTC)],
    "durations": [dt.timedelta(hours=-1), dt.timedelta(days=2)],
}


def chunked(keys):
    array = pa.array([keys[0], *keys])
    return pa.chunked_array([array[1:12], array[:0], array[12:]])


def masked(keys):
    filler = next(key for key in keys if key is not None)
    return np.ma.array([filler if key is None else key for key in keys], mask=[key is None for key in keys])


USUAL = ("text", "small", "wide", "fractions", "booleans", "dates", "times", "zoned", "durations")
CONTAINERS = {
    "list": (list, SORTED_KEYS),
    "objects": (lambda keys: np.array(keys, dtype=object), SORTED_KEYS),
    "masked": (masked, ("small", "wide", "booleans", "fractions")),
    "numpy-days": (lambda keys: np.array(keys, dtype="M8[D]"), ("dates",)),
    "numpy-nanoseconds": (lambda keys: np.array(keys, dtype=">M8[ns]"), ("times",)),
    "numpy-floats": (lambda keys: np.array(keys, dtype=float), ("small", "fractions")),
    "arrow": (pa.array, USUAL),
    "arrow-chunked": (chunked, USUAL),
    "arrow-dictionary": (lambda keys: chunked(keys).dictionary_encode(), USUAL),
    "arrow-null-entry": (lambda keys: pa.array(keys).dictionary_encode(null_encoding="encode"), USUAL),
    "arrow-large": (lambda keys: pa.array(keys, pa.large_string()), ("text",)),
    "arrow-view": (lambda keys: pa.array(["first", *keys], pa.string_view())[1:], ("text",)),
    "arrow-unsigned": (lambda keys: pa.array(keys, pa.uint64()), ("small", "unsigned")),
    "arrow-date64": (lambda keys: pa.array(keys, pa.date64()), ("dates",)),
    "arrow-decimal": (lambda keys: pa.array([key and Decimal(key) for key in keys], pa.decimal256(50)), ("huge",)),
    "pandas": (pd.Series, ("text", "small", "fractions", "booleans", "dates", "times", "zoned", "durations")),
    "pandas-nullable": (pd.array, ("text", "small", "wide", "booleans")),
    "pandas-categorical": (lambda keys: pd.Series(keys, dtype="category"), ("small", "booleans", "times", "zoned")),
    "polars": (pl.Series, USUAL),
    "polars-categorical": (lambda keys: pl.Series(keys, dtype=pl.Categorical), ("text",)),
}


def tallies(evaluator):
    report = evaluator.result()
    return [(*(row[key] for key in report.keys), row["count"]) for row in report]


def counted(*batches):
    evaluator = fl.Evaluator("mae")
    for by in batches:
        evaluator.update(np.ones(len(next(iter(by.values())) if isinstance(by, dict) else by)), 0.0, by=by)
    return evaluator


@pytest.mark.parametrize("nulls", [[], [None]], ids=["full", "nulls"])
@pytest.mark.parametrize(("container", "kind"), [(name, kind) for name, (_, own) in CONTAINERS.items() for kind in own])
def test_every_container_gives_the_same_sorted_groups(container, kind, nulls):
    distinct = SORTED_KEYS[kind] + nulls
    picks = np.random.default_rng(0).integers(len(distinct), size=200)
    keys, errors = [distinct[pick] for pick in picks], picks + 1.0
    evaluator = fl.Evaluator("mae")
    evaluator.update(errors, 0.0, by=CONTAINERS[container][0](keys))
    evaluator.update(errors, 0.0, by=keys)
    found = [(row["group"], type(row["group"]), row["value"], row["count"]) for row in evaluator.result()]
    assert found == [(key, type(key), place + 1, 2 * np.sum(picks == place)) for place, key in enumerate(distinct)]


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", ">i4", "u4", "i8", "u8"])
def test_integer_keys_at_their_limits(dtype):
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    batches = [[3, 1], [1, high], [2, low], [3, 100]]
    evaluator = counted(*(np.repeat(np.array(keys, dtype), 2)[::2] for keys in batches))
    assert tallies(evaluator) == sorted(Counter(key for keys in batches for key in keys).items())


def test_numpy_text_of_any_width_is_the_same_key():
    evaluator = counted(np.array(["é", "a"]), np.array(["a", "longer"]), np.array([b"a"]), ["é"], np.array([["a"]]))
    assert tallies(evaluator) == [("a", 4), ("longer", 1), ("é", 2)]


def test_times_keep_their_nanoseconds():
    times = np.array([2, 1, 2], "M8[ns]")
    assert tallies(counted(times, pd.Series(times).astype(object))) == [(times[1], 2), (times[0], 4)]


def test_unused_categories_are_no_groups_and_bins_are_named():
    assert tallies(counted(pd.Categorical(["k7"], [f"k{i}" for i in range(99)]))) == [("k7", 1)]
    assert tallies(counted(pd.cut([1, 2, 7], [0, 5, 6, 9]))) == [("(0, 5]", 2), ("(6, 9]", 1)]


def test_keys_that_are_all_null_suit_any_kind():
    evaluator = counted(pa.nulls(2), np.array([np.nan]), pa.array([None], pa.int8()), ["a"])
    assert tallies(evaluator) == [("a", 1), (None, 4)]


def test_several_keys_sort_in_turn_and_are_matched_by_name():
    rng = np.random.default_rng(1)
    by = {"a": rng.integers(-3, 3, 999), "b": rng.choice(["x", "y", "z"], 999), "c": rng.random(999) < 0.5}
    expected = Counter(zip(*(column.tolist() for column in by.values()), strict=True))
    evaluator = counted(by) + counted(dict(reversed(by.items())))
    evaluator.update(np.ones(999), 0.0, by=pd.DataFrame(by)[["b", "c", "a"]])
    assert tallies(evaluator) == [(*keys, 3 * count) for keys, count in sorted(expected.items())]


def test_a_key_named_like_a_column_is_renamed():
    report = report_of("mse", [1], [1], by={"model": [1], "by_model": [2], "diff": [3], "day": [4]})
    assert report.keys == ("by_by_model", "by_model", "by_diff", "day")
    assert [report.to_dicts()[0][key] for key in report.keys] == [1, 2, 3, 4]


@pytest.mark.parametrize("form", ["small", "sparse", "text", "long text"])
def test_many_groups_over_many_slabs(form):
    keys = np.random.default_rng(2).integers(30_000, size=1_200_000)
    keys[:600_000] %= 50  # The table of groups has to grow midway.
    texts = pa.array([f"{key:0{40 if form == 'long text' else 6}}" for key in range(30_000)])
    by = {"small": keys, "sparse": keys * 10**12}[form] if "text" not in form else texts.take(keys)
    table = report_of("mae", keys, 0.0, by=by).to_arrow()
    distinct, counts = np.unique(keys, return_counts=True)
    assert table["value"].to_pylist() == distinct.tolist()
    assert table["count"].to_pylist() == counts.tolist()


def test_a_small_update_of_a_million_groups():
    evaluator = counted(np.arange(1_000_000))
    evaluator.update([3, 5, 9], 0.0, by=np.array([999_999, 999_999, -1]))
    table = evaluator.result().to_arrow()
    assert len(table) == 1_000_001
    assert table.take([0, 1, 1_000_000])["value"].to_pylist() == [9, 1, 3]


def test_too_many_groups_are_refused_and_forgotten(monkeypatch):
    monkeypatch.setattr(groups, "MAX_GROUPS", 4)
    evaluator = counted({"a": [1, 1, 2], "b": ["x", "y", "x"]})
    with pytest.raises(ValueError, match="limit of 4 groups"):
        evaluator.update([1, 1], 0.0, by={"a": [2, 3], "b": ["y", "z"]})
    with pytest.raises(ValueError, match="limit of 4 groups"):
        evaluator += counted({"a": [2, 3], "b": ["y", "z"]})
    evaluator.update([1], 0.0, by={"a": [4], "b": ["w"]})
    assert tallies(evaluator) == [(1, "x", 1), (1, "y", 1), (2, "x", 1), (4, "w", 1)]


@pytest.mark.parametrize(
    ("by", "error", "message"),
    [
        ([1], ValueError, "by has 1 keys, but there are 2 rows"),
        ({"day": [1, 2, 3]}, ValueError, r"by\['day'\] has 3 keys"),
        ("country", TypeError, "a key for each row"),
        (np.ones((2, 2)), ValueError, "dict of arrays"),
        ([[1, 2], [3, 4]], TypeError, "dict of arrays"),
        ([1, "1"], TypeError, "mixes numbers with text"),
        (np.array([1j, 2j]), TypeError, "complex"),
        ([object(), object()], TypeError, "of type object"),
        ([b"a", b"\xff"], ValueError, "not UTF-8"),
        (pa.array([[1], [2]]), TypeError, "list"),
        (pa.DictionaryArray.from_arrays([0, 5], ["a"], safe=False), ValueError, "outside its dictionary"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_keys_are_refused(by, error, message):
    with pytest.raises(error, match=message):
        rows_of("mse", [1, 2], [1, 2], by=by)


def test_keys_of_another_kind_are_refused_later_too():
    with pytest.raises(TypeError, match="mixes numbers with text"):
        counted([7], ["7"])
    with pytest.raises((TypeError, ValueError), match="mixes numbers with text"):
        counted([7]) + counted(["7"])


def test_keys_in_another_index_order_are_refused():
    y = pd.Series([1.0, 2.0], index=["a", "b"])
    with pytest.raises(ValueError, match="order"):
        rows_of("mse", y, y, by=pd.Series([1, 2], index=["b", "a"]))


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view()], ids=str)
@pytest.mark.parametrize("lengths", [[1], [8], [12], [13], [15], [16], [60], range(20)], ids=str)
def test_text_keys_that_differ_in_one_place_stay_apart_and_sort(kind, lengths):
    distinct = {
        "a" * at + letter + "a" * (size - at - 1) for size in lengths for at in range(size) for letter in "ab\0"
    }
    keys = np.random.default_rng(3).choice(np.array(sorted(distinct), object), 3000).tolist()
    assert tallies(counted(pa.array(keys, kind), keys)) == sorted(Counter(keys * 2).items())


def test_text_sorts_by_code_point():
    keys = ["", "z", "é", "\uffff", "😀", "é" * 30, "é" * 30 + "z", "é" * 29 + "z"]
    assert [key for key, _ in tallies(counted([*keys, None]))] == [*sorted(keys), None]


def test_a_dictionary_entry_first_used_late_is_a_group():
    codes = np.zeros(50_000, np.int8)
    codes[-1] = 2
    assert tallies(counted(pa.DictionaryArray.from_arrays(codes, ["a", "b", "c"]))) == [("a", 49_999), ("c", 1)]
