"""The `xla` engine: the plain jnp reference, on JAX's default device."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np

from cayley_pallas.engines.interface import KeySet
from cayley_pallas.graphs.actions import Action
from cayley_pallas.graphs.keys import MIX
from cayley_pallas.reference import dedup
from cayley_pallas.reference.permute import Permutations
from cayley_pallas.reference.step import step


def _tables(action: Action) -> Permutations:
    target, *columns = action.terms.astype(np.int64)
    owner = np.repeat(np.arange(action.generators), np.diff(action.starts))
    group = owner * action.words + target
    slot = np.arange(len(group)) - np.searchsorted(group, group)
    tables = np.zeros((3, action.generators, action.words, slot.max(initial=0) + 1), np.uint32)
    tables[:, owner, target, slot] = columns
    return Permutations(*map(jnp.asarray, tables))


def _counted(keys: KeySet) -> dedup.Counted:
    capacity = 256
    while capacity < keys.count:
        capacity *= 4
    planes = np.pad(keys.to_numpy(), ((0, 0), (0, capacity - keys.count)))
    return dedup.Counted(jnp.asarray(planes), jnp.int32(keys.count))


class XlaEngine:
    def __init__(self, action: Action) -> None:
        self._moves = _tables(action)
        self._generators = jnp.int32(action.generators)

    def step(self, frontier: KeySet, seen: Sequence[KeySet]) -> KeySet:
        new = step(
            _counted(frontier), list(map(_counted, seen)), self._moves, self._generators, MIX
        )
        return KeySet(new.keys, int(new.size))

    def union(self, first: KeySet, second: KeySet) -> KeySet:
        both = dedup.union(_counted(first), _counted(second))
        return KeySet(both.keys, int(both.size))
