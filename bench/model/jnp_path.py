"""The jnp reference on the same chip, by the same compiler, with every doubt in its favour.

Only its two sorts are counted. It is given each layer in one piece, with no padding and no
limit on memory. The compiler cannot profile a sort of real size in reasonable time, so the
step is profiled on a small one. XLA sorts 2^k keys with a bitonic network, so the cost of a
key is then scaled by that network's k(k+1)/2 stages.
"""

import math
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import jax
import numpy as np

from bench.model.dumps import compile_and_dump, worker
from bench.shapes import SCALAR
from cayley_pallas.graphs.keys import MIX
from cayley_pallas.reference.dedup import Counted
from cayley_pallas.reference.permute import Permutations
from cayley_pallas.reference.step import step

_GENERATORS = 6  # With two visited layers, the step then sorts eight times its frontier.


def _stages(keys: int) -> float:
    levels = math.log2(keys)
    return levels * (levels + 1) / 2


def profiled_keys(words: int) -> int:
    """The largest sort that compiles in about half a minute."""
    return 2**16 if words == 2 else 2**14


def _sort_cycles(chip: str, words: int, keys: int) -> int:
    planes: Any = jax.ShapeDtypeStruct((words, keys // (_GENERATORS + 2)), np.uint32)
    table: Any = jax.ShapeDtypeStruct((_GENERATORS, words, 32), np.uint32)
    size: Any = SCALAR
    layer, moves = Counted(planes, size), Permutations(table, table, table)
    dump = compile_and_dump(chip, partial(step, mix=MIX), layer, [layer, layer], moves, SCALAR)
    return sum(cycles for name, cycles in dump.estimates.items() if name.startswith("sort"))


@cache
def cycles_per_key_and_stage(chip: str, words: int, keys: int) -> float:
    cycles = worker("estimates").submit(_sort_cycles, chip, words, keys).result()
    return cycles / keys / _stages(keys)


def search_cycles(
    chip: str, words: int, generators: int, frontiers: Sequence[int]
) -> tuple[float, float]:
    """The cycles of these steps; and the same if no key cost more than in the profiled sort."""
    profiled = profiled_keys(words)
    rate = cycles_per_key_and_stage(chip, words, profiled)
    sorts = [
        size * (generators + 1) + before
        for size, before in zip(frontiers, [0, *frontiers], strict=False)
    ]
    scaled = sum(keys * _stages(keys) for keys in sorts)
    return rate * scaled, rate * sum(keys * _stages(min(keys, profiled)) for keys in sorts)
