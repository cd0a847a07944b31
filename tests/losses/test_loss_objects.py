"""`Loss` objects and their text."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastloss as fl
from tests.support.errors import refused
from tests.support.samples import draw, some_weights
from tests.support.table import CASES, SCORES, each


@each(CASES + SCORES)
def test_a_loss_is_its_function_with_the_parameters_fixed(case):
    loss, (y, p) = fl.Loss(case.name, **case.parameters), draw(case)
    assert loss(y, p) == case(y, p)
    options = {"sample_weight": some_weights(len(y)), "nan_policy": "omit"}
    if case not in SCORES:
        options["reduction"] = "none"
    p[5] = np.nan
    np.testing.assert_array_equal(loss(y, p, **options), case(y, p, **options))


@each(CASES + SCORES)
def test_a_loss_survives_text_pickling_and_copying(case):
    loss = fl.Loss(case.name, **case.parameters)
    for twin in (fl.Loss(str(loss)), fl.Loss(loss), pickle.loads(pickle.dumps(loss)), copy.deepcopy(loss)):
        assert twin == loss
        assert hash(twin) == hash(loss)
        assert str(twin) == str(loss)
    assert case.name in repr(loss)


@pytest.mark.parametrize(
    ("text", "name", "parameters"),
    [
        ("mse", "mse", {}),
        ("huber", "huber", {"delta": 1}),
        ("huber:delta=2", "huber", {"delta": 2.0}),
        ("huber:delta=3", "huber", {"delta": np.float32(3)}),
        ("pinball:quantile=0.9", "pinball", {"quantile": 0.9}),
        ("focal:gamma=1,from_logits=true", "focal", {"from_logits": True, "gamma": 1, "alpha": None}),
        ("cross_entropy:classes=owl|bat", "cross_entropy", {"classes": ["owl", "bat"]}),
        ("cross_entropy:classes=3|1", "cross_entropy", {"classes": np.array([3, 1])}),
        ("cross_entropy:class_weight=1|2.5", "cross_entropy", {"class_weight": (1, 2.5)}),
        ("cross_entropy:ignore_index=-100", "cross_entropy", {"ignore_index": -100}),
        ("brier:pos_label=spam", "brier", {"pos_label": "spam"}),
    ],
)
def test_text_is_short_and_drops_defaults(text, name, parameters):
    loss = fl.Loss(name, **parameters)
    assert str(loss) == text
    assert fl.Loss(text) == loss


def test_spelling_does_not_matter():
    texts = ["focal:gamma=1,from_logits=true", "focal:from_logits=True,gamma=1.0", "focal: gamma=1e0, from_logits=true"]
    assert len({fl.Loss(text) for text in texts}) == 1


def test_different_losses_differ():
    texts = ["mse", "mae", "huber", "huber:delta=2", "cross_entropy:classes=a|b", "cross_entropy:classes=b|a"]
    losses = [*map(fl.Loss, texts), fl.Loss("brier", pos_label=1), fl.Loss("brier", pos_label="1")]
    assert len(set(losses)) == len({str(loss) for loss in losses}) == len(losses)


@settings(derandomize=True, database=None, deadline=None)
@given(st.floats(1e-300, 1e300))
def test_text_keeps_every_digit(delta):
    assert fl.Loss(str(fl.Loss("huber", delta=delta)))([0.0], [1e10]) == fl.huber([0.0], [1e10], delta=delta)


@pytest.mark.parametrize(
    "label",
    ["007", "1", "1e3", "true", "None", "nan", "a,b", "a|b", "x=1", "a:b", " a", "", '"', "é", 2**60 + 1, 0.5, True],
    ids=repr,
)
def test_text_keeps_awkward_labels(label):
    binary = fl.Loss(str(fl.Loss("brier", pos_label=label)))
    assert binary([label], [0.75]) == 0.0625
    other = "other" if isinstance(label, str) else type(label)(0)
    multiclass = fl.Loss(str(fl.Loss("multiclass_hinge", classes=[other, label])))
    assert multiclass([label], [[3.0, 1.0]]) == 3


def test_a_loss_keeps_its_own_copy_of_a_list():
    classes = ["a", "b"]
    loss = fl.Loss("multiclass_hinge", classes=classes)
    classes.reverse()
    assert loss(["a"], [[3.0, 1.0]]) == 0


@pytest.mark.parametrize(
    ("name", "near"),
    [("hubber", "huber"), ("pinbal", "pinball"), ("crossentropy", "cross_entropy")]
    + [(name, "binary_cross_entropy") for name in ("log_loss", "logloss", "bce")],
)
def test_an_unknown_name_gets_the_nearest(name, near):
    with refused(name, near, error=ValueError):
        fl.Loss(name)


@pytest.mark.parametrize(
    ("text", "mention"),
    [
        ("huber:detla=2", "delta"),
        ("huber:delta", "delta"),
        ("huber:delta=", "delta"),
        ("huber:delta=wide", "wide"),
        ("huber:delta=-1", "delta"),
        ("huber:delta=1,delta=2", "delta"),
        ("huber:delta=1|2", "delta"),
        ("mse:delta=2", "delta"),
        ("focal:from_logits=maybe", "from_logits"),
        ("", "loss"),
    ],
)
def test_bad_text(text, mention):
    with refused(mention, error=ValueError):
        fl.Loss(text)


def test_an_unknown_keyword():
    with refused("detla", "delta", error=(TypeError, ValueError)):
        fl.Loss("huber", detla=2)
