"""How the command line names models, their columns and their losses."""

import csv
import re
from collections.abc import Sequence

# A model's name holds no ":" or "(", so "huber:delta=2" and a column called "P(y=1)" name no model.
_NAMED = re.compile(r"([\w .+-]+)=(.+)", re.DOTALL)


def parse_models(predictions: Sequence[str]) -> dict[str, list[str]]:
    """From each COL or MODEL=COL,COL,... to a model and its columns."""
    models: dict[str, list[str]] = {}
    for text in predictions:
        named = _NAMED.fullmatch(text)
        model, columns = (named[1], next(csv.reader([named[2]]))) if named else (text, [text])
        if model in models:
            raise ValueError(f"--pred names the model {model!r} twice")
        models[model] = columns
    return models


def parse_losses(texts: Sequence[str], models: Sequence[str]) -> list[str] | dict[str, list[str]]:
    """The losses of all models or, if any text is MODEL=LOSS, those of each."""
    if not any(map(_NAMED.fullmatch, texts)):
        return list(texts)
    losses: dict[str, list[str]] = {model: [] for model in models}
    for text in texts:
        named = _NAMED.fullmatch(text)
        if named and named[1] not in models:
            raise ValueError(f"--loss {text!r} is for the model {named[1]!r}, but --pred names only {list(models)}")
        for model in [named[1]] if named else models:
            losses[model].append(named[2] if named else text)
    for model, own in losses.items():
        if not own:
            raise ValueError(f"the model {model!r} has no loss; add --loss {model}=LOSS")
    return losses
