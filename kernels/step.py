"""The fused step: expand and sort tiles, merge them, and drop what is repeated or visited."""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp

from cayley_pallas.kernels.config import Config, Mix
from cayley_pallas.kernels.dedup import Outcome, subtract
from cayley_pallas.kernels.expand import expand
from cayley_pallas.kernels.launch import Scalar, scalar_array
from cayley_pallas.kernels.moves import Moves
from cayley_pallas.kernels.sort import merge_runs
from cayley_pallas.kernels.tiles import Tiled, tiles_in


@partial(jax.jit, static_argnames=("piece_tiles", "out_tiles", "mix", "config"))
def step(
    frontier: Tiled,
    seen: Sequence[Tiled],
    moves: Moves,
    generators: Scalar,
    start: Scalar,
    limit: Scalar,
    *,
    piece_tiles: int,
    out_tiles: int,
    mix: Mix,
    config: Config,
) -> Outcome:
    """The distinct neighbours, from one piece of the candidates, that are in none of `seen`.

    Args:
        frontier: Keys, in any order.
        seen: Sorted runs to subtract.
        moves: The generators' tables.
        generators: How many generators there are.
        start: The piece's first candidate tile. Each frontier tile gives `generators` of them.
        limit: The most candidate tiles to take.
        piece_tiles: The largest `limit`, which sets the size of the workspace.
        out_tiles: The capacity of the result. More than `piece_tiles` is always enough.
        mix: The constants of the hash.
        config: Block sizes.
    """
    generators, start, limit = scalar_array(generators, start, limit)
    left = tiles_in(frontier.size) * generators - start
    tiles = jnp.clip(left, 0, jnp.minimum(limit, piece_tiles))
    workspace = expand(
        frontier, moves, generators, start, tiles, piece_tiles=piece_tiles, mix=mix, config=config
    )
    keys = Tiled(merge_runs(workspace, tiles, config), scalar_array(tiles, 0))
    collided = jnp.bool_(False)
    for visited in seen or [Tiled(frontier.keys, scalar_array(0, 0))]:
        keys, collided_here = subtract(keys, visited, out_tiles, config)
        collided |= collided_here
    return Outcome(keys, collided)
