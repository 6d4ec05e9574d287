"""A kernel for unpacked states of any length, which it takes as one plane for each entry.

An output plane is a fold over some input planes. Only one tile of each operand is in VMEM at
a time, so the length of a state is no limit, and choosing a plane is a matter of addresses.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl

from cayley_pallas.kernels.config import Config
from cayley_pallas.kernels.launch import Ref, launch
from cayley_pallas.kernels.squares import map_squares
from cayley_pallas.kernels.tiles import Buffers, buffers


class Operand(NamedTuple):
    states: jax.Array  # (words, count, entries) uint32, with whole tiles of states
    entry: Callable[[Ref, jax.Array, jax.Array], jax.Array]  # (table, output, term) -> which one


def fold_planes(
    add: Callable[..., jax.Array],
    operands: Sequence[Operand],
    table: jax.Array,
    *,
    name: str,
    outputs: int,
    terms: int,
    words: int,
    config: Config,
) -> jax.Array:
    """Returns (words, outputs, count): each output is zero, folded over its terms.

    Args:
        add: `(table, term, total, *squares)` -> the new total. There is one square for each
            operand, and all are (their words, lanes, lanes).
        table: int32 values for SMEM.
    """
    count, lanes = operands[0].states.shape[1], config.lanes
    tiles = count // config.tile_keys
    results = outputs * tiles

    def kernel(table: Ref, *refs: Ref) -> None:
        *sources, out = refs

        def stream(outgoing: Buffers, *incoming: Buffers) -> None:
            def fetch(turn: jax.Array) -> None:
                result = jnp.minimum(lax.div(turn, terms), results - 1)
                for operand, source, slots in zip(operands, sources, incoming, strict=True):
                    plane = operand.entry(table, lax.div(result, tiles), lax.rem(turn, terms))
                    slots.read(turn, source, plane * tiles + lax.rem(result, tiles)).start()

            def wait(turn: Any) -> None:
                for source, slots in zip(sources, incoming, strict=True):
                    slots.read(turn, source, 0).wait()

            def each_result(result: jax.Array, _: None) -> None:
                total = outgoing.slot(result)

                def each_term(term: jax.Array, _: None) -> None:
                    turn = result * terms + term
                    wait(turn)
                    fetch(turn + 1)
                    loaded = [slots.slot(turn) for slots in incoming]
                    map_squares(
                        lambda at: add(table, term, total[:, at], *(t[:, at] for t in loaded)),
                        total,
                    )

                total[...] = jnp.zeros(total.shape, jnp.uint32)
                lax.fori_loop(jnp.int32(0), jnp.int32(terms), each_term, None)
                outgoing.send(result, out, result)

            fetch(jnp.int32(0))
            lax.fori_loop(jnp.int32(0), jnp.int32(results), each_result, None)
            wait(results * terms)
            outgoing.drain(results, out)

        slots = [buffers(len(source.states), config) for source in operands]
        pl.run_scoped(stream, buffers(words, config), *slots)

    planes = [
        states.swapaxes(1, 2).reshape(len(states), -1, lanes, lanes) for states, _ in operands
    ]
    out_shape = config.shape(words, results)
    folded = launch(
        kernel, name=name, config=config, scalars=table, arrays=planes, out_shape=out_shape
    )
    return folded.reshape(words, outputs, count)
