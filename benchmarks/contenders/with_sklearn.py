"""scikit-learn: its public metrics, and the private Cython losses that its estimators train on."""

from functools import partial

from sklearn import metrics
from sklearn._loss import loss as losses

from benchmarks.contenders.job import Job
from benchmarks.workloads.cell import Cell
from benchmarks.workloads.data import data_of, outputs_of

HALVED = ("mse", "poisson_deviance", "gamma_deviance", "tweedie_deviance")


def metric(cell: Cell) -> Job:
    data, (name, arguments) = data_of(cell), cell.entry.sklearn
    if cell.entry.rows:
        arguments = {**arguments, "labels": range(cell.shape[-1])}
    return Job(partial(getattr(metrics, name), data.y, data.p, sample_weight=data.weights, **arguments))


def derivatives(cell: Cell) -> Job:
    data, (name, arguments) = data_of(cell), cell.entry.sklearn_loss
    if cell.entry.rows:
        arguments = {**arguments, "n_classes": cell.shape[-1]}
    loss = getattr(losses, name)(**arguments)
    method = loss.gradient_hessian if cell.interface == "hessian" else loss.gradient
    run = partial(method, data.y.astype(cell.dtype), data.p, data.weights, *outputs_of(cell), cell.options.threads)
    scale = 2 if cell.entry.function in HALVED else 1
    # Only the gradient is checked: where the true Hessian is 0, scikit-learn gives a stand-in.
    return Job(run, lambda result: scale * (result[0] if cell.interface == "hessian" else result))
