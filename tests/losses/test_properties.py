"""Seeded properties over generated values."""

import numpy as np
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import fastloss as fl
from tests.support.domains import CLASS_INDEX, REAL
from tests.support.samples import Sample, assert_close, draw
from tests.support.table import ELEMENT_CASES, MAIN_CASES, ROW_CASES, SCORES, each, each_precision

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=8, phases=[Phase.generate])


def check_on_every_backend(case, sample):
    for backend in fl.info()["backends"]:
        with fl.use_backend(backend):
            sample.check(case)


@each(ELEMENT_CASES)
@each_precision
@seeded
@given(data=st.data())
def test_any_element_in_the_domain_matches_the_oracle(case, dtype, data):
    pair = st.tuples(case.truth.strategy(dtype), case.prediction.strategy(dtype))
    y, p = np.array(data.draw(st.lists(pair, min_size=4, max_size=8)), dtype).T
    check_on_every_backend(case, Sample.of(case, y, p))


@each([case for case in ROW_CASES if case.prediction is REAL])
@each_precision
@seeded
@given(data=st.data(), classes=st.integers(2, 6))
def test_any_row_of_scores_matches_the_oracle(case, dtype, data, classes):
    rows = st.lists(REAL.strategy(dtype), min_size=classes, max_size=classes)
    y = np.array([data.draw(rows)], dtype) if case.truth is REAL else draw(case, dtype, 1, classes)[0]
    check_on_every_backend(case, Sample.of(case, y, np.array([data.draw(rows)], dtype)))


@each(MAIN_CASES + SCORES)
@seeded
@given(counts=st.lists(st.integers(0, 400), min_size=8, max_size=8).filter(any), seed=st.integers(0, 99))
def test_a_whole_weight_is_a_repeat_in_any_order(case, counts, seed):
    y, p = draw(case, count=8)
    repeats = np.random.default_rng(seed).permutation(np.repeat(np.arange(8), counts))
    assert_close(case(y[repeats], p[repeats]), case(y, p, sample_weight=counts), 2e-13)


@each(MAIN_CASES)
@seeded
@given(cut=st.integers(0, 3000))
def test_sums_of_parts_add_up(case, cut):
    y, p = draw(case, count=3000)
    first, second = case(y[:cut], p[:cut], reduction="sum"), case(y[cut:], p[cut:], reduction="sum")
    assert_close(first + second, case(y, p, reduction="sum"), 2e-13)


@each(ROW_CASES)
@seeded
@given(order=st.permutations(range(5)))
def test_the_order_of_the_classes_does_not_matter(case, order):
    y, p = draw(case)
    moved = np.argsort(order)[y] if case.truth is CLASS_INDEX else y[:, order]
    assert_close(case(moved, p[:, order]), case(y, p), 2e-13)
