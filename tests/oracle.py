"""Answers that owe nothing to the package: a search over sets of tuples, and shared cases."""

import json
from operator import mul
from pathlib import Path

import numpy as np
import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


def set_search(generators, starts, max_diameter=None):
    """The layers of a permutation graph, as sets of tuples."""

    def neighbours(state):
        return (tuple(state[i] for i in p) for p in generators)

    return _layers({tuple(state) for state in starts}, neighbours, max_diameter)


def matrix_search(matrices, modulo, starts, max_diameter=None):
    """The layers of a matrix graph, in Python's integers. A state is its entries, row by row."""
    matrices = [[[int(entry) for entry in row] for row in matrix] for matrix in matrices]

    def reduced(entries):
        return tuple(int(entry) % modulo if modulo else int(entry) for entry in entries)

    def neighbours(state):
        width = len(state) // len(matrices[0])
        columns = [state[j::width] for j in range(width)]
        for matrix in matrices:
            yield reduced(sum(map(mul, row, column)) for row in matrix for column in columns)

    first = {reduced(np.array(state, object).flat) for state in starts}
    return _layers(first, neighbours, max_diameter)


def _layers(first, neighbours, max_diameter):
    layers, seen = [first], set(first)
    while max_diameter is None or len(layers) <= max_diameter:
        layer = {new for state in layers[-1] for new in neighbours(state)} - seen
        if not layer:
            break
        layers.append(layer)
        seen |= layer
    return layers


def as_set(states):
    """An array of states as tuples; a matrix is its entries, row by row."""
    return {tuple(state.ravel().tolist()) for state in np.asarray(states)}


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
