"""A scorer for scikit-learn's model selection."""

from typing import Any, Self

import numpy as np

from fastloss.extras import require
from fastloss.integrations._losses import Array, evaluate, is_binary, is_multiclass, takes_probabilities
from fastloss.loss import Loss

__all__ = ["scorer"]


def scorer(loss: Loss | str) -> "_Scorer":
    """A `scoring=` argument for `cross_val_score`, `GridSearchCV` and the like. Greater is better: losses are negated.

    A classifier is asked for what the loss takes (`predict_proba` or `decision_function`), and its `classes_` say which
    column is which label. Everything else is scored on `predict`.
    """
    return _Scorer(Loss(loss))


class _Scorer:
    def __init__(self, loss: Loss) -> None:
        self.loss = loss
        self._weight_request: bool | str | None = True

    def __call__(self, estimator: Any, X: Any, y_true: Any, sample_weight: Any = None) -> float:  # noqa: N803
        loss = self.loss
        if (is_binary(loss) or is_multiclass(loss)) and require("sklearn.base").is_classifier(estimator):
            loss, y_true, y_pred = _ask_classifier(loss, estimator, X, y_true)
        else:
            y_pred = estimator.predict(X)
        value = evaluate(loss, y_true, y_pred, sample_weight)
        return value if loss.greater_is_better else -value

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Under metadata routing: whether to take the weights (the default), or the name that they come under."""
        self._weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> Any:
        request = require("sklearn.utils.metadata_routing").MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=self._weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        """A search with several scorers asks each one this before it passes weights."""
        return True

    def __repr__(self) -> str:
        return f"scorer({str(self.loss)!r})"


def _ask_classifier(loss: Loss, classifier: Any, features: Any, y_true: Any) -> tuple[Loss, Any, Array]:
    """The loss, truth and predictions, arranged so that they agree on the classes."""
    if loss.parameters.get("from_logits") and not hasattr(classifier, "decision_function"):
        loss = loss.replace(from_logits=False)  # the same loss, from what this classifier can give
    method = "predict_proba" if takes_probabilities(loss) else "decision_function"
    if not hasattr(classifier, method):
        raise ValueError(f"{loss} needs a classifier with {method}, which {type(classifier).__name__} does not have")
    response = getattr(classifier, method)(features)

    if is_binary(loss) and np.ndim(y_true) == 2 and np.shape(y_true)[1] > 1:
        return loss, y_true, _per_label(response, classifier.classes_)
    if takes_probabilities(loss) and response.ndim == 1:
        raise ValueError(
            f"{type(classifier).__name__}.predict_proba gave raw scores, as LightGBM's does under a custom objective: "
            "score it with a loss that has from_logits=True"
        )
    classes = np.asarray(classifier.classes_).tolist()
    arrange = _binary if is_binary(loss) else _multiclass
    return arrange(loss, classes, y_true, response)


def _per_label(response: Array | list[Array], classes: Any) -> Array:
    """A multilabel classifier's scores as columns. Some give a list that holds each label's class probabilities."""
    if not isinstance(response, list):
        return response
    return np.column_stack([scores @ (labels == 1) for scores, labels in zip(response, classes, strict=True)])


def _binary(loss: Loss, classes: list[Any], y_true: Any, response: Array) -> tuple[Loss, Any, Array]:
    if len(classes) != 2:
        raise ValueError(
            f"{loss.name} is for two classes, but the classifier has {len(classes)}: "
            "use cross_entropy or multiclass_hinge"
        )
    positive = loss.parameters["pos_label"]
    column = 1 if positive is None else _column(positive, classes)
    if response.ndim == 2:
        response = response[:, column]
    elif column == 0:
        response = -response
    return loss.replace(pos_label=classes[column]), y_true, response


def _multiclass(loss: Loss, classes: list[Any], y_true: Any, response: Array) -> tuple[Loss, Any, Array]:
    if response.ndim == 1:  # two classes: the decision function is the second one's lead
        response = np.column_stack([np.zeros_like(response), response])
    if "classes" not in loss.parameters:
        return loss, np.reshape(np.asarray(y_true), (-1, 1)) == np.array(classes), response
    if (order := loss.parameters["classes"]) is not None:
        return loss, y_true, response[:, [_column(label, classes) for label in order]]
    return loss.replace(classes=classes), y_true, response


def _column(label: Any, classes: list[Any]) -> int:
    if label not in classes:
        raise ValueError(f"{label!r} is not one of the classifier's classes, {classes}")
    return classes.index(label)
