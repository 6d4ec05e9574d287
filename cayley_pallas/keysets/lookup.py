"""Reads and finds a few keys of a set, wherever it is, and moves none of the others."""

from collections.abc import Callable
from functools import partial

import numpy as np

from cayley_pallas.engines.interface import KeySet
from cayley_pallas.graphs.keys import find
from cayley_pallas.keysets.blocks import Blocks, is_sharded

_FETCHED_WHOLE = 1 << 20  # words of a device's array; fetching them is quicker than compiling
_INTERPOLATIONS = 8  # Uniform hashes seldom need more rounds. After these, every other one halves.


def take(keys: KeySet, positions: np.ndarray) -> np.ndarray:
    """The (words, n) keys at n > 0 positions. Across hosts, all must make the same call."""
    if is_sharded(keys):
        return keys.planes.take(positions)
    if isinstance(blocks := keys.planes, Blocks):
        return np.concatenate([blocks.read(at, at + 1) for at in positions.tolist()], axis=1)
    if _is_at_hand(keys):
        return keys.to_numpy()[:, positions]
    from cayley_pallas.keysets.on_device import take_on_device

    return take_on_device(keys.planes, positions)


def contains(keys: KeySet, wanted: np.ndarray) -> np.ndarray:
    """Which of (words, n) keys the set holds. Across hosts, all must make the same call."""
    if not keys.count or not wanted.size:
        return np.zeros(wanted.shape[1], bool)
    if isinstance(keys.planes, Blocks):
        return find(keys.planes.starting_with_any(wanted[0]), wanted) >= 0
    if not is_sharded(keys) and _is_at_hand(keys):
        return find(keys.to_numpy(), wanted) >= 0
    return _search(partial(take, keys), keys.count, wanted)


def _is_at_hand(keys: KeySet) -> bool:
    planes = keys.planes
    on_host = isinstance(planes, np.ndarray) or planes.device.platform == "cpu"
    return on_host or planes.size <= _FETCHED_WHOLE


def _hashes(keys: np.ndarray) -> np.ndarray:
    return keys[0] * 2.0**32 + keys[1]


def _search(read: Callable[[np.ndarray], np.ndarray], count: int, wanted: np.ndarray) -> np.ndarray:
    """An interpolation search for all keys together, as each round is a trip to a device."""
    found, target = np.zeros(wanted.shape[1], bool), _hashes(wanted)
    # A key can only lie strictly between two positions, whose hashes are known.
    low, high = np.full(len(found), -1, np.int64), np.full(len(found), count, np.int64)
    low_hash, high_hash = np.zeros(len(found)), np.full(len(found), 2.0**64)
    rounds = 0
    while (open_ := np.flatnonzero((high - low > 1) & ~found)).size:
        rounds += 1
        share = (target - low_hash)[open_] / np.maximum((high_hash - low_hash)[open_], 1)
        if rounds > _INTERPOLATIONS and rounds % 2:
            share[:] = 0.5
        room = (high - low - 1)[open_]
        probes = low[open_] + 1 + np.clip((share * room).astype(np.int64), 0, room - 1)
        there, sought = read(probes), wanted[:, open_]
        differs = there != sought
        found[open_] = ~differs.any(axis=0)
        is_below = np.take_along_axis(there < sought, differs.argmax(axis=0)[None], 0)[0]
        for bound, known, side in (low, low_hash, is_below), (high, high_hash, ~is_below):
            bound[open_[side]], known[open_[side]] = probes[side], _hashes(there)[side]
    return found
