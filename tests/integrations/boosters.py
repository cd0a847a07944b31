"""One way to train, over XGBoost's and LightGBM's native and scikit-learn interfaces, so that each test runs on all."""

import importlib
from dataclasses import dataclass

import numpy as np
import pytest


@dataclass
class Fit:
    predict: callable  # features -> raw scores
    history: list  # the watched metric, round by round
    best_round: int | None


@dataclass
class Booster:
    library: str
    native: bool
    rate: float = 0.2

    def __post_init__(self):
        self.module = pytest.importorskip(self.library)
        self.adapter = importlib.import_module(f"fastloss.integrations.{self.library}")

    def fit(self, x, y, weight=None, *, loss=None, built_in=None, start=True, rounds=30, watch=None, valid=None):
        """Train on our `loss` or the library's `built_in`. `watch` is a loss on `valid`, (x, y, weight), to stop by.

        Integer labels make a classifier. `start=False` leaves out the starting score.
        """
        classes = int(y.max()) + 1 if y.dtype.kind == "i" else 0
        objective = self.adapter.objective(loss) if loss else BUILT_IN[self.library][built_in]
        metric = self.adapter.metric(watch) if watch else None
        fit = self._fit_xgboost if self.library == "xgboost" else self._fit_lightgbm
        return fit(x, y, weight, classes, objective, loss if start else None, rounds, metric, valid)

    def _fit_xgboost(self, x, y, weight, classes, objective, start, rounds, metric, valid):
        xgboost = self.module
        settings = {"learning_rate": self.rate, "max_depth": 3, "n_jobs": 1}
        control = {
            "callbacks": [self.adapter.starting_score(start, y, weight)] if start else None,
            "early_stopping_rounds": 5 if metric else None,
        }
        log = {}
        if self.native:
            settings |= {"num_class": classes} if classes > 2 else {}
            settings |= {} if callable(objective) else {"objective": objective}
            model = xgboost.train(
                settings,
                xgboost.DMatrix(x, y, weight=weight),
                rounds,
                obj=objective if callable(objective) else None,
                custom_metric=metric,
                evals=[(xgboost.DMatrix(valid[0], valid[1], weight=valid[2]), "valid")] if metric else None,
                evals_result=log,
                verbose_eval=False,
                **control,
            )
        else:
            kind = xgboost.XGBClassifier if classes else xgboost.XGBRegressor
            estimator = kind(objective=objective, n_estimators=rounds, eval_metric=metric, **settings, **control)
            watched = {"eval_set": [valid[:2]], "sample_weight_eval_set": [valid[2]]} if metric else {}
            model = estimator.fit(x, y, sample_weight=weight, verbose=False, **watched).get_booster()
            log = estimator.evals_result() if metric else {}
        return Fit(
            lambda rows: model.predict(xgboost.DMatrix(rows), output_margin=True),
            _last_metric(log),
            model.best_iteration if metric else None,
        )

    def _fit_lightgbm(self, x, y, weight, classes, objective, start, rounds, metric, valid):
        lightgbm = self.module
        settings = {"objective": objective, "learning_rate": self.rate, "num_leaves": 8, "metric": "None"}
        settings |= {"n_jobs": 1, "verbosity": -1}
        log = {}
        control = {
            "init_model": self.adapter.starting_model(start, x, y, weight) if start else None,
            "callbacks": [lightgbm.record_evaluation(log), lightgbm.early_stopping(5, verbose=False)] if metric else [],
        }
        if self.native:
            settings |= {"num_class": classes} if classes > 2 else {}
            watched = [lightgbm.Dataset(valid[0], valid[1], weight=valid[2])] if metric else None
            data = lightgbm.Dataset(x, y, weight=weight)
            model = lightgbm.train(settings, data, rounds, valid_sets=watched, feval=metric, **control)
        else:
            kind = lightgbm.LGBMClassifier if classes else lightgbm.LGBMRegressor
            watched = {"eval_X": valid[0], "eval_y": valid[1], "eval_sample_weight": [valid[2]]} if metric else {}
            estimator = kind(n_estimators=rounds, **settings)
            model = estimator.fit(x, y, sample_weight=weight, eval_metric=metric, **watched, **control).booster_
        return Fit(
            lambda rows: model.predict(rows, raw_score=True, num_iteration=-1),
            _last_metric(log),
            model.best_iteration - 1 - bool(start) if metric else None,
        )


BUILT_IN = {
    "xgboost": {"squared": "reg:squarederror", "logistic": "binary:logistic", "gamma": "reg:gamma"},
    "lightgbm": {"squared": "regression", "logistic": "binary", "gamma": "gamma"},
}


def _last_metric(log):
    return [values for metrics in log.values() for values in metrics.values()][-1] if log else []


def problem(kind, rows=2000, seed=0):
    """Features, labels and weights. The weights depend on the labels, so that using them twice or never shows."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 4))
    signal = x[:, 0] + np.sin(2 * x[:, 1])
    noise = rng.normal(size=rows)
    y = {
        "real": lambda: 10 + 2 * signal + noise,
        "positive": lambda: np.exp(3 + signal / 2 + noise / 4),
        "binary": lambda: (2 * signal + noise > 1).astype(np.int64),
        "multiclass": lambda: np.digitize(2 * signal + noise, [-1, 2]),
    }[kind]()
    return x, y, rng.uniform(0.5, 1.5, rows) * np.where(y > y.mean(), 3, 1)
