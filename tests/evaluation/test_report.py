"""Reading, printing, converting and plotting a report."""

import datetime as dt
import io

import numpy as np
import pytest

import fastloss as fl
from tests.evaluation.expected import report_of

HOSTILE = ["\x1b[2Jwipe", "two\nlines", "\u202eright to left", "<script>alert(1)</script>", r"$\bad{$", "", None]


def comparison(by):
    size = len(by)
    return report_of(["mse", "mae"], np.arange(size), {"old": np.ones(size), "_new": np.zeros(size)}, by=by)


def test_a_value_is_found_by_any_spelling_of_its_loss():
    report = report_of(["mse", "huber:delta=2", "mse"], [0, 0], [1, 3])
    assert (len(report), report["mse"], report["huber:delta=2.0"], report[fl.Loss("huber", delta=2)]) == (
        2,
        5,
        2.25,
        2.25,
    )
    assert type(report["mse"]) is float
    assert ["mse" in report, "mae" in report, "nonsense" in report] == [True, False, False]
    with pytest.raises(KeyError, match="which has mse, huber"):
        report["mae"]
    with pytest.raises(KeyError, match="each group"):
        comparison([1, 1])["mse"]


def test_columns_and_the_order_of_rows():
    plain = ("model", "loss", "value", "stderr", "ci_low", "ci_high", "count", "weight", "omitted")
    (row,) = report_of("mse", [1], [1])
    assert (tuple(row), row["model"]) == (plain, "y_pred")
    report = comparison(["b", "a"])
    assert report.columns == ("group", *plain, "diff", "diff_stderr", "diff_ci_low", "diff_ci_high")
    expected = [(key, model, loss) for key in "ab" for model in ("old", "_new") for loss in ("mse", "mae")]
    assert [(row["group"], row["model"], row["loss"]) for row in report] == expected


def test_the_printed_table():
    report = report_of("mae", [1, 3, 5, np.nan], 0.0, "omit", by={"city": ["東京", "東京", None, None]})
    assert str(report).splitlines() == [
        "city    loss  value  stderr         95% interval  count  omitted",
        "------  ----  -----  ------  -------------------  -----  -------",
        "東京    mae       2       1  [0.040036, 3.95996]      2        0",
        "(null)  mae       5                                   1        1",
    ]


def test_a_long_table_says_that_it_is_cut():
    report = comparison(np.arange(100))
    assert str(report).endswith("60 of 400 rows shown")
    assert len(report.to_text().splitlines()) == 402


def test_keys_stay_text_in_terminals_and_notebooks():
    report = comparison(HOSTILE)
    lines = str(report).split("\n")
    assert len(lines) == 2 + len(report)
    assert all(line.isprintable() for line in lines)
    assert "&lt;script&gt;" in report._repr_html_()
    assert "<script" not in report._repr_html_()


@pytest.mark.parametrize(
    "keys",
    [
        ["a", "b"],
        [2**62 + 1, 3],
        [2**64 - 1, 0],
        [0.5, 1],
        [True, False],
        [dt.date.today()] * 2,
        [dt.datetime.now()] * 2,
    ],
)
@pytest.mark.parametrize("extra", [[], [None]])
def test_every_table_holds_the_same_rows(keys, extra):
    pandas, *_ = map(pytest.importorskip, ("pandas", "polars", "pyarrow"))
    report = comparison(keys * 2 + extra)
    rows = report.to_dicts()
    assert report.to_arrow().to_pylist() == rows
    assert report.to_polars().to_dicts() == rows
    frame = report.to_pandas()
    found = [
        {name: None if pandas.isna(value) else value for name, value in row.items()} for row in frame.to_dict("records")
    ]
    assert found == rows


def test_integers_too_wide_for_a_table_become_digits():
    pytest.importorskip("polars"), pytest.importorskip("pyarrow")
    report = report_of("mse", [1, 1], [1, 1], by=[10**30, None])
    assert report.to_arrow()["group"].to_pylist() == report.to_polars()["group"].to_list() == [str(10**30), None]


@pytest.fixture
def pyplot():
    module = pytest.importorskip("matplotlib.pyplot")
    module.switch_backend("agg")
    yield module
    module.close("all")


def test_the_plot_shows_each_value_and_interval(pyplot):
    report = comparison([1, 1, 1, 2, 2, 2])
    figure = report.plot()
    assert [panel.get_title() for panel in figure.axes] == ["mse", "mae"]
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["old", "_new"]
    rows = [row for row in report if (row["model"], row["loss"]) == ("_new", "mae")]
    assert figure.axes[1].lines[1].get_xdata().tolist() == [row["value"] for row in rows]
    ends = [segment[:, 0].tolist() for segment in figure.axes[1].collections[1].get_segments()]
    assert ends == [[row["ci_low"], row["ci_high"]] for row in rows]


def test_the_plot_takes_any_text_and_any_value(pyplot):
    for report in (comparison(HOSTILE), report_of("mse", [1], {"$_$": [np.inf]})):
        report.plot().savefig(io.BytesIO(), format="png")
    assert [text.get_text() for text in pyplot.gca().texts] == ["inf"]


def test_a_plot_of_many_groups_keeps_the_largest_and_says_so(pyplot):
    figure = comparison([*range(50), 7, 31]).plot(max_groups=2)
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == ["7", "31"]
    assert "2 largest of 50 groups" in figure.get_supxlabel()
