"""CSV as people save it gives the clean file's result, or a message that names the cause."""

import csv
import io
import math
import random
import re

import pytest

import fastloss as fl
from fastloss.sources import SourceError
from tests.sources.clicks import LOSSES, ROLES, as_csv, assert_matches, clicks

pytest.importorskip("pyarrow")
pytestmark = pytest.mark.usefixtures("small_parts")

CLEAN = as_csv(clicks())
HEADER, BODY = CLEAN.split("\n", 1)


def with_labels(true, false):
    return re.sub(r"(?m)^[01]", lambda label: true if label[0] == "1" else false, CLEAN)


def quoted(text):
    return re.sub(r"[^,\n]+", r'"\g<0>"', text)


VARIANTS = {
    "semicolons": CLEAN.replace(",", ";"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": quoted(CLEAN).replace(".", ","),
    "byte-order mark": "\ufeff" + CLEAN,
    "byte-order mark and quotes": "\ufeff" + quoted(CLEAN),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.rstrip(),
    "title": 'Clicks; old, new and "best\n\n' + CLEAN,
    "padded title": "Clicks,,,,,\n,,,,,\n" + CLEAN,
    "Excel's separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank lines": CLEAN.replace("\n", "\n\n"),
    "blank rows": CLEAN.replace("007\n", "007\n,,,,,\n"),
    "blank rows of spaces": CLEAN.replace("007\n", "007\n  \n"),
    "many blank rows at the end": CLEAN + ",,,,,\n" * 500,
    "upper-case header": f"{HEADER.upper()}\n{BODY}",
    "spaces after separators": CLEAN.replace(",", ", "),
    "empty last columns": CLEAN.replace("\n", ",,\n"),
    "true and false": with_labels("true", "false"),
    "TRUE and FALSE": with_labels("TRUE", "FALSE"),
    "true among digits": with_labels("tRUE ", "0.0"),
    "line ends within quotes": CLEAN.replace("b c", '"b,\n""c""\n\nd"'),
    "inch signs": CLEAN.replace("b c", '5" disk'),
}


@pytest.fixture
def run(tmp_path):
    def run(content, losses="mae", **call):
        path = tmp_path / "data.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return fl.evaluate(path, losses, **{"y_true": "y", "y_pred": "p"} | call).to_dicts()

    return run


@pytest.mark.parametrize("text", VARIANTS.values(), ids=VARIANTS)
def test_variant_gives_the_clean_result(run, text):
    assert_matches(run(text, LOSSES, **ROLES), clicks())


@pytest.mark.parametrize("name", VARIANTS)
def test_variant_names_the_line_of_a_bad_value(run, name):
    digits = str(clicks()["new"][250])[2:]
    text = VARIANTS[name]
    [found] = re.finditer(rf"0(?=[.,]{digits}\b)", text)
    line = len(text[: found.end()].splitlines())
    with pytest.raises(SourceError, match=rf"row 251 \(line {line}\), column 'new'"):
        run(f"{text[: found.start()]}3{text[found.end() :]}", LOSSES, **ROLES)


@pytest.mark.parametrize("seed", range(10))
def test_any_text_is_a_key(run, seed):
    rng = random.Random(seed)
    keys = ["".join(rng.choices('a0 ,;"\né', k=rng.randint(1, 6))) for _ in range(300)]
    text = io.StringIO()
    csv.writer(text).writerows([("y", "p", "key"), *((1, 0, key) for key in keys)])
    assert {row["key"]: row["count"] for row in run(text.getvalue(), by="key")} == {k: keys.count(k) for k in keys}


def test_integers_until_the_last_row(run):
    assert run("y,p\n" + "1,1\n" * 999 + "1,0.5\n")[0]["value"] == 0.0005


@pytest.mark.parametrize("last", ["0,5", "0.5"])
def test_integers_leave_the_decimal_mark_open(run, last):
    assert run("y;p\n" + "1;1\n" * 999 + f"1;{last}\n")[0]["value"] == 0.0005
    with pytest.raises(SourceError, match=r"row 1000 .*'1\.250'.*decimal="):
        run("y;p\n" + "1;1\n" * 999 + "1;1.250\n")


def test_blank_line_within_quotes_is_kept(run):
    assert [row["key"] for row in run('y,p,key\n1,0,"a\n \nb"\n,,\n', by="key")] == ["a\n \nb"]


def test_quoted_classes_are_text(run):
    [row] = run("y,a,b\n007,0.5,0.5\n7,0.75,0.25\n", "cross_entropy:classes='007'|'7'", y_pred={"net": ["a", "b"]})
    assert row["value"] == pytest.approx(1.5 * math.log(2))


def test_truth_can_also_be_the_key(run):
    assert {row["y"]: row["value"] for row in run("y;p\n1;0,25\n0;0,5\n", by="y")} == {"0": 0.5, "1": 0.75}


def test_exact_name_wins_over_another_case(run):
    assert run("P,y,p\n9,1,0\n")[0]["value"] == 1


def test_text_labels_stay_as_typed(run):
    [row] = run("y,p\nNA,0.5\nEU,0.75\n", "binary_cross_entropy:pos_label=NA")
    assert row["value"] == pytest.approx(1.5 * math.log(2))


def test_class_indices(run):
    [row] = run("y,a,b\n0,0.5,0.5\n1,0.75,0.25\n", "cross_entropy", y_pred={"net": ["a", "b"]})
    assert row["value"] == pytest.approx(1.5 * math.log(2))


@pytest.mark.parametrize("missing", ["", " ", "NA", "nan", "NULL", "#N/A", "None", " n/A ", "-1.#IND", "-nan"])
def test_missing_values_are_counted(run, missing):
    text = f"y,p,note\n1,0,a\n1,{missing},b\n{missing},{missing},c\n"
    with pytest.raises(SourceError, match=r"row [23] .*omit"):
        run(text)
    [row] = run(text, nan_policy="omit")
    assert (row["value"], row["count"], row["omitted"]) == (1, 1, 2)


@pytest.mark.parametrize(
    ("content", "message", "remedy", "value"),
    [
        ("y;p\n1,250;1\n", r"row 1 \(line 2\), column 'y': '1,250'.*decimal=','", {"decimal": ","}, 0.25),
        ("y;p\n1.250;1\n", r"'1\.250'.*decimal='\.'", {"decimal": "."}, 0.25),
        ("y:p\n1:0\n", "separator=", {"separator": ":"}, 1),
        ("# x, y, p\ny,p\n1,0\n", "skip_rows=", {"skip_rows": 1}, 1),
        ("#\n" * 150 + "y,p\n1,0\n", "skip_rows=", {"skip_rows": 150}, 1),
        ("y,p\n1,0\n".encode("utf-16"), "encoding='utf-16'", {"encoding": "utf-16"}, 1),
    ],
)
def test_message_names_the_option_that_settles_it(run, content, message, remedy, value):
    with pytest.raises(ValueError, match=message):
        run(content)
    assert run(content, **remedy)[0]["value"] == value


def test_key_in_another_encoding(run):
    content = "y,p,key\n1,0,a\n1,0,é\n".encode("cp1252")
    with pytest.raises(SourceError, match=r"row 2 \(line 3\), column 'key'.*encoding="):
        run(content, by="key")
    assert [row["key"] for row in run(content, by="key", encoding="cp1252")] == ["a", "é"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,0", "header has 3 fields and this row has 2"),
        ("1,0,5,a\n1,0,a\n", "header has 3 fields and this row has 4"),
        ('1,0,"a\n1,0,b\n1,0,c\n', "quote is opened and not closed"),
        ('1,0,"a\n1,0,b\n1,0,"c\n', "quote is opened and not closed"),
        ('1,0,"a', "quote is opened and not closed"),
        ("y,p,note\n", "'y' is not a number"),
        ("yes,0,a\n", "'yes' is not a number.*pos_label"),
        ("1,50%,a\n", "'50%' is not a number"),
    ],
)
def test_no_row_is_dropped_or_misread(run, rows, message):
    with pytest.raises(SourceError, match=rf"data\.csv, row 201 \(line 203\).*{message}"):
        run("y,p,note\n\n" + "1,0,a\n" * 200 + rows)


def test_cut_row_in_another_encoding(run):
    with pytest.raises(SourceError, match=r"row 2 \(line 3\): the header has 3 fields"):
        run("note,y,p\né,1,0\né,1".encode("cp1252"))


@pytest.mark.parametrize("totals", ["Total,6,3\n", '"Grand total",6,3\r\n,,\r\n', "SUM:,6,"])
def test_row_of_totals_is_refused(run, totals):
    with pytest.raises(SourceError, match=r"row 4 \(line 5\): this is a row of totals"):
        run("firm,y,p\na,1,1\nb,2,1\nc,3,1\n" + totals)


@pytest.mark.parametrize("rows", ["a,1,1\nb,3,1\nTotal,3,1\n", "Total,1,1\nb,3,1\nTotal,4,2\n"])
def test_a_group_may_be_called_total(run, rows):
    assert run("firm,y,p\n" + rows)[0]["value"] == pytest.approx(4 / 3)


def test_point_is_no_decimal_mark_beside_decimal_commas(run):
    with pytest.raises(SourceError, match=r"'1\.250' is not a number"):
        run("y;p\n0,5;1.250\n")


def test_endless_line_is_refused(run):
    with pytest.raises(SourceError, match="line is longer"):
        run("y,p\n" + "1" * 5000)


@pytest.mark.parametrize(("cell", "value"), [("10", 10), ("0.5", 0.5), ("-1", 1), ("9", 9), ("true", 1), ("", None)])
def test_single_digits_until_a_later_row(run, cell, value):
    [row] = run("y,p\n" + "0,0\n" * 400 + f"{cell},0\n" + "0,0\n" * 400, "mae", nan_policy="omit")
    assert (row["value"], row["omitted"]) == (pytest.approx((value or 0) / 801), int(value is None))


@pytest.mark.parametrize("cell", ["x", "/", ":"])
def test_one_character_that_is_no_digit(run, cell):
    with pytest.raises(SourceError, match=r"line 402\b.*is not a number"):
        run("y,p\n" + "0,0\n" * 400 + f"{cell},0\n")


def test_inch_signs_before_line_ends_within_quotes(run):
    rows = run("y,p,k\n" + '1,0,7" disc\n1,0,"a\n\n\n\nb"\n' * 300, "mae", by="k")
    assert {row["k"]: row["count"] for row in rows} == {'7" disc': 300, "a\n\n\n\nb": 300}
