"""The positions of a state, or the entries of a matrix, as fields of its packed words."""

import math

import numpy as np

from cayley_pallas.graphs.packing import MatrixPacking, Packing


def field_bits(packing: Packing) -> np.ndarray:
    if isinstance(packing, MatrixPacking):
        return np.full(math.prod(packing.state_shape), packing.entry_bits)
    return packing.bits


def field_colours(packing: Packing) -> np.ndarray:
    """How many values each field can hold. Matrices must have a modulus."""
    if isinstance(packing, MatrixPacking):
        return np.full(math.prod(packing.state_shape), packing.modulo)
    return np.bincount(packing.palette // len(packing.labels))[packing.orbits]
