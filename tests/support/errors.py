"""What a refusal must mention, whatever its wording."""

import re
from contextlib import contextmanager

import pytest

import fastloss as fl


@contextmanager
def refused(*mentions, error=None):
    """Expect an error (`DataError` by default) that mentions each word, number or position (a tuple)."""
    with pytest.raises(error or fl.DataError) as caught:
        yield
    message = str(caught.value)
    numbers = [float(text) for text in re.findall(r"-?\b(?:\d+(?:\.\d+)?(?:e[-+]?\d+)?|inf)\b", message)]
    for mention in mentions:
        if isinstance(mention, str):
            assert mention.lower() in message.lower(), f"{mention!r} is not in: {message}"
        elif isinstance(mention, tuple):
            assert re.search(r"\b" + r", ?".join(map(str, mention)) + r"\b", message), f"{mention} is not in: {message}"
        else:
            assert pytest.approx(mention, rel=1e-7, abs=0) in numbers, f"{mention} is not in: {message}"
