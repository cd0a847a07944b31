"""Every loss is a plain, documented function, and has a row in the tests' table."""

import inspect
import pickle

import pytest

import fastloss as fl
from tests.support import oracle
from tests.support.table import SCORE_TABLE, TABLE, each

LOSSES = [cases[0] for cases in TABLE]
SCORES = [cases[0] for cases in SCORE_TABLE]
SHARED = {"sample_weight": None, "reduction": "mean", "axis": None, "nan_policy": "raise", "out": None}


def defaults(function):
    parameters = inspect.signature(function).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}


def test_the_table_lists_every_loss():
    assert sorted(fl.losses()) == sorted(case.name for case in LOSSES + SCORES)


@each(LOSSES + SCORES)
def test_a_loss_is_a_documented_function(case):
    function = getattr(fl, case.name)
    assert function.__name__ == case.name in fl.__all__
    assert f"{case.name}(" in function.__doc__.partition(">>>")[2]
    assert pickle.loads(pickle.dumps(function)) is function


@each(LOSSES + SCORES)
def test_truth_comes_first_and_options_go_by_keyword(case):
    truth, prediction, *options = inspect.signature(getattr(fl, case.name)).parameters.values()
    assert (truth.name, prediction.name) == ("y_true", "y_pred")
    assert {option.kind for option in options} == {inspect.Parameter.KEYWORD_ONLY}


@each(LOSSES)
def test_a_loss_has_the_shared_options_and_the_textbook_defaults(case):
    expected = SHARED | defaults(getattr(oracle, case.name))
    assert expected.items() <= defaults(getattr(fl, case.name)).items()


@each(SCORES)
@pytest.mark.parametrize("option", ["reduction", "out"])
def test_a_score_has_no_elements_to_return(case, option):
    assert option not in defaults(getattr(fl, case.name))
