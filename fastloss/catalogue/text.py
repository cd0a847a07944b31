"""The text form of a loss: `name:key=value,key=value`, with `|` between the items of a list.

A value is true, false, none, a number or text. Text that would read as anything else stands in quotes.
"""

import ast
import re
from collections.abc import Mapping
from typing import Any

LONGEST = 4_000_000  # characters; room for the classes of a large vocabulary
_LISTS = ("classes", "class_weight")
_WORDS = {"true": True, "false": False, "none": None}
_NUMBER = re.compile(r"[+-]?(?:(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:e[+-]?[0-9]++)?|inf|nan)", re.IGNORECASE)
_KEY = re.compile(r"\s*+(\w++)\s*+=")
_ITEM = re.compile(r"""\s*+(?:(b?'(?:[^'\\]|\\.)*+'|b?"(?:[^"\\]|\\.)*+")\s*+|([^,|'"][^,|]*+))([,|]|\Z)""", re.DOTALL)


def parse(text: str) -> tuple[str, dict[str, Any]]:
    if len(text) > LONGEST:
        raise ValueError(f"a loss's text may have {LONGEST:,} characters at most, not {len(text):,}")
    name, _, rest = text.partition(":")
    rest, at, parameters = rest.strip(), 0, {}
    while at < len(rest):
        if not (key := _KEY.match(rest, at)):
            raise ValueError(f'expected key=value at {rest[at : at + 40]!r}, as in "huber:delta=2"')
        if key[1] in parameters:
            raise ValueError(f"{key[1]} is given twice")
        items, at, end = [], key.end(), "|"
        while end == "|":
            if not (item := _ITEM.match(rest, at)):
                raise ValueError(f"expected a value for {key[1]} at {rest[at : at + 40]!r}")
            items.append(_unquoted(item[1]) if item[1] else _value(item[2].strip()))
            at, end = item.end(), item[3]
        parameters[key[1]] = items if len(items) > 1 or (key[1] in _LISTS and items != [None]) else items[0]
    return name.strip(), parameters


def spell(name: str, parameters: Mapping[str, Any]) -> str:
    pairs = ",".join(f"{key}={_spelt(value)}" for key, value in parameters.items())
    return f"{name}:{pairs}" if pairs else name


def _unquoted(quoted: str) -> Any:
    try:
        return ast.literal_eval(quoted)
    except (SyntaxError, ValueError):
        raise ValueError(f"cannot read the quoted text {quoted[:40]!r}") from None


def _value(word: str) -> Any:
    if _NUMBER.fullmatch(word):
        return int(word) if word.lstrip("+-").isdigit() else float(word)
    return _WORDS.get(word.lower(), word)


def _spelt(value: Any) -> str:
    if isinstance(value, tuple):
        return "|".join(map(_spelt, value))
    if isinstance(value, (str, bytes)):
        bare = isinstance(value, str) and value.isprintable() and re.fullmatch(r"""[^\s,|'"]+( [^\s,|'"]+)*""", value)
        return str(value) if bare and _value(str(value)) == value else repr(value)
    return repr(value).lower().removesuffix(".0")
