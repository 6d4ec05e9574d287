"""The kernels as functions on integer arrays, for searches of your own. See docs/ops.md.

Every function takes `engine`: "pallas" for the kernels, which are interpreted without a TPU;
"xla" for the jnp reference; or "auto", for the kernels on a TPU and the reference elsewhere.
"""

from cayley_pallas.ops.hashing import count_collisions, hash_states
from cayley_pallas.ops.integers import Limbs, from_limbs, to_limbs
from cayley_pallas.ops.moves import apply_permutations, matmul
from cayley_pallas.ops.sets import isin, sort, unique, unique_states

__all__ = [
    "Limbs",
    "apply_permutations",
    "count_collisions",
    "from_limbs",
    "hash_states",
    "isin",
    "matmul",
    "sort",
    "to_limbs",
    "unique",
    "unique_states",
]
