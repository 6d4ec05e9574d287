"""Turns words such as `lrx 5..10 k=2` into the graphs of a family."""

import ast
import inspect
import math
import re
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

from cayley_pallas.errors import InputError
from cayley_pallas.families.registry import FAMILIES
from cayley_pallas.graphs.graph import Graph

_MAX_SWEEP = 10_000
_RANGE = re.compile(r"(-?\d{1,18})\.\.(-?\d{1,18})")
_KEYWORD = re.compile(r"([a-z_-]+)=(.*)", re.IGNORECASE | re.DOTALL)
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def usage(name: str) -> str:
    """A family's name and arguments, as they are typed."""
    words = [
        p.name.upper() if p.default is p.empty else f"[{p.name}={p.default}]"
        for p in inspect.signature(FAMILIES[name]).parameters.values()
    ]
    return " ".join([name, *words])


def is_range(word: str) -> bool:
    return _RANGE.fullmatch(word.rpartition("=")[2]) is not None


def family_graphs(name: str, words: Sequence[str]) -> list[Graph]:
    """One graph, or one for each combination of the values in the ranges."""
    build: Callable[..., Graph] = FAMILIES[name]
    signature = inspect.signature(build)
    keywords = [match.groups() for match in map(_KEYWORD.fullmatch, words) if match]
    named = {key.lower().replace("-", "_"): value for key, value in keywords}
    try:
        if len(named) < len(keywords):
            raise TypeError("an argument is given twice")
        given = signature.bind(*(w for w in words if not _KEYWORD.fullmatch(w)), **named).arguments
    except TypeError as error:
        raise InputError(f"{error}; write: {usage(name)}") from None
    choices = [_values(word, signature.parameters[key], name) for key, word in given.items()]
    if math.prod(map(len, choices)) > _MAX_SWEEP:
        raise InputError(f"a sweep may have at most {_MAX_SWEEP:,} graphs")
    return [build(**dict(zip(given, values, strict=True))) for values in product(*choices)]


def _values(word: str, parameter: inspect.Parameter, name: str) -> Sequence[Any]:
    """What one word stands for. The family itself refuses a value of the wrong type."""
    if parameter.annotation is str:
        return [word]
    if parameter.annotation is bool:
        return [_TRUTH.get(word.lower(), word)]
    if match := _RANGE.fullmatch(word):
        if values := range(int(match[1]), int(match[2]) + 1):
            return values
        raise InputError(f"{name}: the range {word} is empty; write the smaller number first")
    try:
        return [int(word) if word.isdecimal() else ast.literal_eval(word)]
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return [word]
