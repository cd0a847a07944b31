"""`pos_label` and `classes`: labels are declared, never guessed from a batch."""

import numpy as np
import pytest

import fastloss as fl
from tests.support.domains import BINARY, CLASS_INDEX, OUTCOME, SIGN
from tests.support.errors import refused
from tests.support.samples import LONG, draw, ordinary
from tests.support.table import MAIN_CASES, SCORES, each

pytestmark = pytest.mark.usefixtures("backend")

BINARY_CASES = [case for case in MAIN_CASES + SCORES if case.truth in (OUTCOME, BINARY, SIGN)]
CLASS_CASES = [case for case in MAIN_CASES + SCORES if case.truth is CLASS_INDEX]
BIRDS = ["wren", "crow", "tern", "auk", "rook"]


@each(BINARY_CASES)
@pytest.mark.parametrize(
    ("positive", "negative"), [("churn", "stay"), (2, 1), (0, 1), (-1, 1), (False, True), (2**60 + 1, 2**60), (0.1, 7)]
)
def test_any_two_labels(case, positive, negative):
    y, p = draw(case, count=1500)
    labels, expected = np.where(y == 1, positive, negative), pytest.approx(case(y, p), rel=1e-13, abs=0)
    for form in (labels, labels.tolist(), labels.astype(object)):
        assert case(form, p, pos_label=positive) == expected


@each([case for case in BINARY_CASES if case not in SCORES])
@pytest.mark.parametrize(("label", "truth"), [("churn", 1), ("stay", 0)])
def test_a_batch_of_one_class(case, label, truth):
    p = np.array([0.2, 0.9])
    expected = pytest.approx(case.exact([truth] * 2, p).mean(), rel=1e-13, abs=0)
    assert case([truth] * 2, p) == expected
    assert case([label] * 2, p, pos_label="churn") == expected


@each(BINARY_CASES)
def test_labels_that_do_not_fit(case):
    p = [0.5, 0.5, 0.5]
    with refused("pos_label", "chrun", error=ValueError):
        case(["churn", "stay", "stay"], p, pos_label="chrun")
    with refused("y_true", "pause", (2,)):
        case(["stay", "churn", "pause"], p, pos_label="churn")
    with refused("pos_label", error=(TypeError, ValueError)):
        case([1, 1, 1], p, pos_label="1")
    with refused("pos_label", error=(TypeError, ValueError)):
        case(["1", "1", "1"], p, pos_label=1)
    with refused("y_true", "pos_label", error=TypeError):
        case(["churn", "stay", "stay"], p)


@pytest.mark.parametrize("names", [np.array(["a", "b", "c"]), np.array([7, 8, 9])], ids=["text", "numbers"])
def test_a_third_label_far_from_the_second(names):
    y = np.full(300_000, names[0])
    y[3], y[299_990] = names[1], names[2]
    with refused("y_true", (299_990,)):
        fl.brier(y, 0.5, pos_label=names[0])


def test_a_third_label_with_no_weight_is_out_altogether():
    y, p = ["?", "yes", "no"], [0.1, 0.5, 0.5]
    assert fl.brier(y, p, pos_label="yes", sample_weight=[0, 1, 1]) == 0.25
    assert fl.brier(np.ma.array(y, mask=[1, 0, 0]), p, pos_label="yes") == 0.25


@pytest.mark.parametrize("hole", [None, np.nan])
def test_a_missing_label_is_no_class(hole):
    y = ["yes", hole, "no"]
    with refused("y_true", (1,), "omit"):
        fl.brier(y, [1, 0.3, 0.5], pos_label="yes")
    assert fl.brier(y, [1, 0.3, 0.5], pos_label="yes", nan_policy="omit") == 0.125
    assert fl.multiclass_hinge(y, [[0, 0], [0, 9], [2, 0]], classes=["yes", "no"], nan_policy="omit") == 2


@each(CLASS_CASES)
@pytest.mark.parametrize("classes", [BIRDS, [40, -3, 7, 2**60 + 1, 2**60], [4, 3, 2, 1, 0]], ids=str)
def test_classes_name_the_columns_in_the_order_given(case, classes):
    y, p = draw(case, count=1500)
    labels, expected = np.array(classes)[y], pytest.approx(case(y, p), rel=1e-13, abs=0)
    assert case(labels, p, classes=classes) == expected
    assert case(labels.tolist(), p, classes=np.array(classes)) == expected
    assert case(labels.astype(object).reshape(500, 3), p.reshape(500, 3, 5), classes=tuple(classes)) == expected


@each([case for case in CLASS_CASES if case not in SCORES])
def test_a_batch_that_lacks_some_classes(case):
    sample = ordinary(case)
    sample = sample[np.isin(sample.y, (1, 4))]
    sample.check(case)
    sample.check_reduced(case(np.array(BIRDS)[sample.y], sample.p, classes=BIRDS))


@each(CLASS_CASES)
def test_classes_that_do_not_fit(case):
    y, p = draw(case, count=LONG)
    labels = np.array(BIRDS)[y]
    with refused("classes", error=ValueError):
        case(labels, p, classes=[*BIRDS, "kite"])
    with refused("classes", error=ValueError):
        case(["wren"], p[:1], classes=[*BIRDS[:4], "wren"])
    with refused("classes", error=(TypeError, ValueError)):
        case(y, p, classes=["0", "1", "2", "3", "4"])
    with refused("y_true", "classes", error=TypeError):
        case(labels, p)
    labels[4321] = "kite"
    with refused("y_true", "kite", (4321,)):
        case(labels, p, classes=BIRDS, nan_policy="omit")


@each(CLASS_CASES)
def test_a_class_index_is_a_whole_number(case):
    y, p = draw(case)
    assert case(y.astype(float), p) == pytest.approx(case(y, p), rel=1e-13, abs=0)
    with refused("y_true", 1.5, (37,)):
        case(np.where(np.arange(len(y)) == 37, 1.5, y), p)


def test_unsigned_labels_match_classes_exactly():
    classes = [2**60 + 1, 2**60, -1, *range(20)]
    assert fl.multiclass_hinge(np.array(classes[:2], np.uint64), np.eye(23)[:2], classes=classes) == 0


def test_bytes_are_not_silently_another_label_than_text():
    with refused("pos_label", error=(TypeError, ValueError)):
        fl.brier(np.array([b"yes", b"yes"]), [1, 1], pos_label="yes")
