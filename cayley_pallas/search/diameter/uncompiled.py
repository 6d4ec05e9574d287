"""The diameter of a small graph in NumPy, so that it need not wait for compiled code."""

import time

import numpy as np

from cayley_pallas.graphs import keys
from cayley_pallas.graphs.space import Neighbours
from cayley_pallas.runtime.native import rent
from cayley_pallas.search.findings import Findings

_MOST_STATES = 1 << 11
_SECONDS_FOR_A_BYTE, _SECONDS_FOR_A_MOVE = 5e-10, 1e-5


def diameter_if_small(result: Findings) -> int | None:
    """From all the layers. None also if some state does not reach every other.

    Each state has a bit for each that it reaches, and takes over those of its neighbours.
    """
    count, stored = result.num_states, result.layers
    for_a_step = len(result.graph.names) * (
        _SECONDS_FOR_A_MOVE + _SECONDS_FOR_A_BYTE * count**2 / 8
    )
    if count > _MOST_STATES or not rent.can_pay(2 * result.depth * for_a_step):
        return None
    started = time.perf_counter()
    known = keys.sorted_unique(stored.all_keys())
    table = Neighbours(stored.space.without_tables()).table(known)
    reached, steps = np.packbits(np.eye(count, dtype=bool), axis=1), 0
    everything = np.packbits(np.ones(count, bool))
    while table.min() >= 0 and not (reached == everything).all():
        grown = reached.copy()
        for targets in table.T:
            grown |= reached[targets]
        if np.array_equal(grown, reached):
            break
        reached, steps = grown, steps + 1
    rent.pay(time.perf_counter() - started)
    return steps if (reached == everything).all() else None
