"""A tour of fastloss on data that scikit-learn ships: score models, time a large call, and compare two from a file."""

import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_predict, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastloss as fl

ROWS = 10_000_000


def score_regression() -> None:
    features, progression = load_diabetes(return_X_y=True)
    train, test, y_train, y = train_test_split(features, progression, random_state=0)
    predicted = Ridge(alpha=0.1).fit(train, y_train).predict(test)

    print(f"Ridge regression on the diabetes data, {len(y)} held-out patients")
    show("mse", fl.mse(y, predicted))
    show("mae", fl.mae(y, predicted))
    show("huber, delta=30", fl.huber(y, predicted, delta=30))


def score_classifier() -> None:
    features, benign = load_breast_cancer(return_X_y=True)
    train, test, y_train, y = train_test_split(features, benign, random_state=0)
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(train, y_train)
    probabilities, logits = model.predict_proba(test)[:, 1], model.decision_function(test)

    print(f"\nLogistic regression on the breast cancer data, {len(y)} held-out tumours")
    show("hinge", fl.hinge(y, logits))
    show("binary_cross_entropy", fl.binary_cross_entropy(y, probabilities))
    show("binary_cross_entropy, from logits", fl.binary_cross_entropy(y, logits, from_logits=True))


def race_numpy() -> None:
    rng = np.random.default_rng(0)
    p = rng.uniform(0.001, 0.999, ROWS)
    y = (rng.random(ROWS) < p).astype(float)
    expressions = {
        fl.mse: lambda y, p: np.mean((y - p) ** 2),
        fl.mae: lambda y, p: np.mean(np.abs(y - p)),
        fl.binary_cross_entropy: lambda y, p: -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p)),
    }

    info = fl.info()
    threading = f"{info['threads']} OpenMP threads" if info["openmp"] else "no OpenMP"
    print(f"\n{ROWS:,} rows of float64 on the {info['backend']} backend, with {threading}")
    for loss, expression in expressions.items():
        np.testing.assert_allclose(loss(y, p), expression(y, p), rtol=1e-12)
        ours, plain = milliseconds(loss, y, p), milliseconds(expression, y, p)
        print(f"  {loss.__name__:<22}{ours:7.1f} ms    NumPy {plain:6.1f} ms    {plain / ours:5.1f} times as fast")


def compare_from_file() -> None:
    features, progression = load_diabetes(return_X_y=True, scaled=False)
    models = {"ridge": Ridge(), "forest": RandomForestRegressor(50, random_state=0)}
    predictions = {name: cross_val_predict(model, features, progression) for name, model in models.items()}
    ages = np.array(["19-39", "40-59", "60-79"])[np.digitize(features[:, 0], [40, 60])]
    command = "fastloss evaluate patients.parquet --true progression --pred ridge --pred forest --loss mae --by age"

    print(
        "\nIs a random forest better than ridge regression at any age? Their cross-validated predictions, from a file:"
    )
    print(f"$ {command}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        table = pa.table({"age": ages, "progression": progression, **predictions})
        parquet.write_table(table, Path(folder, "patients.parquet"))
        subprocess.run([sys.executable, "-m", *command.split()], cwd=folder, check=True)


def show(name: str, value: float) -> None:
    print(f"  {name:<34}{value:10.4f}")


def milliseconds(function: Callable[..., float], *arrays: np.ndarray) -> float:
    return 1000 * min(timeit.repeat(lambda: function(*arrays), number=1, repeat=5))


if __name__ == "__main__":
    score_regression()
    score_classifier()
    race_numpy()
    compare_from_file()
