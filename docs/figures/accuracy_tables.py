"""Measure errors against the tests' oracle and rewrite the tables of docs/accuracy.md.

Run from the repository's root: python -m docs.figures.accuracy_tables
"""

import platform
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

import fastloss as fl
from tests.support import oracle
from tests.support.domains import DISTRIBUTION, POSITIVE, REAL, Interval
from tests.support.samples import ELEMENT_BOUND, Sample, draw, extreme, some_weights
from tests.support.table import SCORE_TABLE, TABLE

PAGE = Path(__file__).parents[1] / "accuracy.md"
DTYPES = ("float32", "float64")
GAPS = (1e-1, 1e-3, 1e-5)
DEFAULTS = {cases[0].name: cases[0] for cases in TABLE + SCORE_TABLE}
rng = np.random.default_rng(0)


def worst(expected, function, *arguments, relative=True, **options):
    """The largest error on any backend, over the results in their dtype's range whose last digit is a normal number."""
    errors = []
    for backend in fl.info()["backends"]:
        with fl.use_backend(backend), np.errstate(all="ignore"):
            result = np.asarray(function(*arguments, **options))
            limits = np.finfo(result.dtype)
            normal = (np.abs(expected) >= limits.tiny / limits.eps) & (np.abs(expected) <= limits.max)
            errors.append(
                np.max(abs(result - np.asarray(expected)) / np.abs(expected) ** relative, where=normal, initial=0)
            )
    return np.max(errors)


def worst_element(case, sample):
    return worst(sample.losses, case, sample.y, sample.p, reduction="none")


def spread_out(case, dtype):
    """Ordinary values, each scaled by up to 1e4 either way where its domain allows."""
    arguments = []
    for values, domain in zip(draw(case, dtype, 1000), (case.truth, case.prediction), strict=True):
        scaled = (values * 10 ** rng.uniform(-4, 4, (len(values), *[1] * (values.ndim - 1)))).astype(dtype)
        free = domain is REAL or (isinstance(domain, Interval) and not case.by_row)
        arguments.append(np.where(domain.contains(scaled), scaled, values) if free else values)
    return Sample.of(case, *arguments)


def loss_errors(case, dtype):
    """The worst errors of one element and of a mean."""
    plain = Sample.of(case, *draw(case, dtype, 1000), bits=200)
    wide = Sample.of(case, *draw(case, dtype, 40, 300), bits=200) if case.by_row else extreme(case, dtype)
    # What cancels has a table of its own.
    samples = [s[s.slack <= ELEMENT_BOUND[dtype] * s.losses] for s in (plain, spread_out(case, dtype), wide)]
    means = []
    for length in (1000, 1_000_003):
        sample, weights = plain.resampled(length), some_weights(length, dtype)
        for w in (None, weights):
            expected = np.average(sample.losses.astype(np.longdouble), weights=w)
            means.append(worst(float(expected), case, sample.y, sample.p, sample_weight=w))
    return max(worst_element(case, sample) for sample in samples), max(means)


def score_error(case, y, p, **options):
    expected = oracle.exact_score(getattr(oracle, case.name), y, p, np.ones(len(y)), **case.parameters)
    return max(worst(expected, case, y.repeat(n, axis=0), p.repeat(n, axis=0), **options) for n in (1, 1000))


def near_the_truth(case, dtype, gap):
    """The worst error where each prediction is about `gap` from the truth, relatively."""
    y = (DISTRIBUTION if case.by_row else POSITIVE).draw(rng, (200, 10) if case.by_row else 1000).astype(dtype)
    p = y * (1 + gap * rng.choice([-1, 1], y.shape) * rng.uniform(0.5, 1, y.shape))
    if case.by_row:
        p /= p.sum(axis=1, keepdims=True)
    return worst_element(case, Sample.of(case, y, (np.log(p) if case.parameters else p).astype(dtype), bits=300))


def losses():
    yield "Loss", "Element, float32", "Element, float64", "Mean, float32", "Mean, float64"
    for cases in TABLE:
        errors = np.max([[loss_errors(case, dtype) for dtype in DTYPES] for case in cases], axis=0)
        yield f"`{cases[0].name}`", *errors.T.ravel()
    for cases in SCORE_TABLE:
        errors = [max(score_error(case, *draw(case, dtype, 1000)) for case in cases) for dtype in DTYPES]
        yield f"`{cases[0].name}`", "", "", *errors


def cancelling():
    yield "Loss", *(f"{dtype}, {gap * 100:g}%" for dtype in DTYPES for gap in GAPS)
    for cases in TABLE:
        for case in cases:
            if case.cancelling and "power" not in case.parameters:
                label = f"`{fl.Loss(case.name, **case.parameters)}`"
                yield label, *(near_the_truth(case, dtype, gap) for dtype in DTYPES for gap in GAPS)


def amplifying():
    yield "Case", *DTYPES
    large_powers = [("tweedie_deviance", "power", 10.0), ("tweedie_deviance", "power", -20.0), ("focal", "gamma", 20.0)]
    for name, parameter, value in large_powers:
        truth = POSITIVE if parameter == "power" else DEFAULTS[name].truth
        case = replace(DEFAULTS[name], truth=truth, parameters={parameter: value})
        samples = [Sample.of(case, *draw(case, dtype, 1000)) for dtype in DTYPES]
        errors = [worst_element(case, sample[sample.slack == 0]) for sample in samples]
        yield f"`{fl.Loss(name, **case.parameters)}`, one element", *errors
    case = replace(DEFAULTS["perplexity"], parameters={"from_logits": True})
    y, p = draw(case, count=1000)[0], rng.normal(0, 60, (1000, 5))
    yield "`perplexity` of about 1e30", *(score_error(case, y, p.astype(dtype)) for dtype in DTYPES)
    y = rng.normal(5, 1, 1000)
    p = y.mean() + 1e-4 * (y - y.mean())
    errors = [score_error(DEFAULTS["r2"], y.astype(dtype), p.astype(dtype), relative=False) for dtype in DTYPES]
    yield "`r2` near 0, **absolute** error", *errors


def rounded(error):
    return f"{error:.1e}".replace("e-0", "e-") if error else "0"


def markdown(header, *rows):
    cells = [[cell if isinstance(cell, str) else rounded(cell) for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *cells])


def main():
    sections = {table.__name__: markdown(*table()) for table in (losses, cancelling, amplifying)}
    backends = ", ".join(f"`{name}`" for name in fl.info()["backends"])
    sections["machine"] = f"Measured on {platform.machine()} with NumPy {np.__version__}, on the backends {backends}."
    page = PAGE.read_text(encoding="utf-8")
    for name, text in sections.items():
        page = re.sub(f"(?s)<!-- {name} -->.*?<!-- end -->", f"<!-- {name} -->\n{text}\n<!-- end -->", page)
    PAGE.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
