"""Answers that owe nothing to the package: a search over sets of tuples, and shared cases."""

import json
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


def set_search(generators, starts, max_diameter=None):
    """The layers of a permutation graph, as sets of tuples."""
    layers = [{tuple(state) for state in starts}]
    seen = set(layers[0])
    while max_diameter is None or len(layers) <= max_diameter:
        layer = {tuple(state[i] for i in p) for state in layers[-1] for p in generators} - seen
        if not layer:
            break
        layers.append(layer)
        seen |= layer
    return layers


def as_set(states):
    return {tuple(state) for state in states.tolist()}


def shared_cases(*files, having):
    """One pytest parameter for each case with the key `having`; a skipped one without the files."""
    if not SHARED.is_dir():
        return [pytest.param(None, marks=pytest.mark.skip(reason="../shared is not there"))]
    cases = [
        case
        for file in files
        for case in json.loads((SHARED / "cases" / f"{file}.json").read_text())
    ]
    return [pytest.param(case, id=case["name"]) for case in cases if having in case]
