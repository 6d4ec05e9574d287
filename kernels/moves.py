"""What the kernels ask of generators, and the kernel that applies one on its own."""

from functools import partial
from typing import Any, Protocol

import jax

from cayley_pallas.kernels.config import Config
from cayley_pallas.kernels.launch import Ref, Scalar, scalar_array
from cayley_pallas.kernels.tiles import map_tiles


class Moves(Protocol):
    """Generators, as a pytree of int32 tables. Inside a kernel the tables are refs in SMEM."""

    def apply(self, generator: jax.Array, states: Ref, out: Ref) -> None:
        """Writes one generator's image of a tile of packed states."""
        ...


@partial(jax.jit, static_argnames="config")
def apply_move(states: jax.Array, moves: Moves, generator: Scalar, config: Config) -> jax.Array:
    """Applies one generator to any whole number of tiles of packed states."""

    def move_tile(_: jax.Array, tile: Ref, out: Ref, scalars: Any) -> None:
        tables, chosen = scalars
        tables.apply(chosen[0], tile, out)

    scalars = (moves, scalar_array(generator))
    return map_tiles(move_tile, states, name="apply_move", config=config, scalars=scalars)
