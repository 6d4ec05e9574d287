"""One step of beam search as one jitted function of static shapes.

1. The step of breadth-first search gives the distinct neighbours that no recent beam holds.
2. The predictor scores them in batches; or it scores the beam's moves, and one sort by hash
   hands each neighbour the lowest score of a move that reaches it.
3. Bisection finds the score at which the beam is full, so scores are never sorted and the
   survivors stay in the order of their keys.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from cayley_pallas.graphs.keys import MIX
from cayley_pallas.reference.dedup import Counted
from cayley_pallas.reference.hashing import hash_words, unhash_words
from cayley_pallas.reference.sort import sort_keys
from cayley_pallas.reference.step import Moves
from cayley_pallas.solving.beam.hamming import Hamming

_NOTHING = np.uint32(0xFFFFFFFF)  # Ranks after every score.
_SIGN = np.uint32(0x80000000)


class Program(NamedTuple):
    """A search's constants. They are arguments, so other targets and weights compile nothing."""

    expand: Callable[[Counted, Sequence[Counted]], Counted]
    score: Callable[[jax.Array], jax.Array]
    moves: Moves | None  # Only for a predictor with one output for each move.
    goal: Hamming
    wildcards: Any  # float32
    width: Any  # int32, at most the capacity of a beam


class Outcome(NamedTuple):
    beam: Counted
    fresh: Any  # int32: how many distinct neighbours were new
    best_score: jax.Array
    reached: Counted  # The first fresh key that is a goal, if there is one.
    unscored: Counted  # The first key that was scored as NaN, if there is one.


@jax.jit
def call_jitted(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


@partial(jax.jit, static_argnames="batch")
def beam_step(program: Program, recent: Sequence[Counted], batch: int) -> Outcome:
    """Advances `recent[0]`. All recent beams have one capacity, a multiple of `batch`."""
    beam = recent[0]
    fresh = program.expand(beam, recent)
    near = program.goal(unhash_words(fresh.keys, MIX)) <= program.wildcards
    scored = fresh if program.moves is None else beam
    scores = _in_batches(program.score, scored, batch)
    ranks = jnp.where(scored.real(), _ordered(scores), _NOTHING)
    index = None
    if program.moves is not None:
        reached = hash_words(program.moves.apply(unhash_words(beam.keys, MIX)), MIX)
        ranks, index = _join(fresh, reached[:2], ranks)
    size = jnp.minimum(program.width, fresh.size)
    chosen = _lowest(ranks, size)[: beam.keys.shape[1]]
    return Outcome(
        Counted(fresh.keys[:, chosen if index is None else index[chosen]], size),
        fresh.size,
        _score_of(ranks.min()),
        _first(fresh, near),
        _first(scored, jnp.isnan(scores).any(axis=0)),
    )


def _in_batches(score: Callable[[jax.Array], jax.Array], layer: Counted, batch: int) -> jax.Array:
    """(outputs, capacity) scores. Batches that hold only padding are skipped."""

    def score_batch(number: jax.Array) -> jax.Array:
        keys = jax.lax.dynamic_slice_in_dim(layer.keys, number * batch, batch, axis=1)
        return score(unhash_words(keys, MIX)).reshape(batch, -1).T

    def store(number: jax.Array, scores: jax.Array) -> jax.Array:
        return jax.lax.dynamic_update_slice_in_dim(scores, score_batch(number), number * batch, 1)

    outputs = len(jax.eval_shape(score_batch, np.int32(0)))
    scores = jnp.zeros((outputs, layer.keys.shape[1]), jnp.float32)
    return jax.lax.fori_loop(np.int32(0), (layer.size + batch - 1) // batch, store, scores)


def _ordered(scores: jax.Array) -> jax.Array:
    """float32 -> uint32 in the same order, and never 0."""
    bits = jax.lax.bitcast_convert_type(scores, jnp.uint32)
    return jnp.where(scores < 0, ~bits, bits | _SIGN)


def _score_of(rank: jax.Array) -> jax.Array:
    return jax.lax.bitcast_convert_type(jnp.where(rank < _SIGN, ~rank, rank ^ _SIGN), jnp.float32)


def _join(fresh: Counted, hashes: jax.Array, ranks: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Ranks with one slot for each fresh key and `_NOTHING` between, and each slot's key.

    `hashes` (2, moves, capacity) is where the moves lead, and `ranks` what they scored. Only
    64 bits are compared: a collision could misrank a state, but never corrupt it.
    """
    own = jnp.where(fresh.real(), np.uint32(0), _NOTHING)[: ranks.size]
    both = jnp.concatenate([fresh.keys[:2, : ranks.size], hashes.reshape(2, -1)], axis=1)
    rank = sort_keys(jnp.concatenate([both, jnp.concatenate([own, ranks.ravel()])[None]]))[2]
    # A fresh key sorts just before the best move to it.
    is_fresh = rank == 0
    index = jnp.cumsum(is_fresh, dtype=jnp.int32) - 1
    return jnp.where(is_fresh, jnp.roll(rank, -1), _NOTHING), index


def _lowest(ranks: jax.Array, count: jax.Array) -> jax.Array:
    """The positions of the `count` lowest ranks, ascending, then padding. Ties go to the first."""
    ranks = ranks.ravel()

    def try_bit(step: jax.Array, threshold: jax.Array) -> jax.Array:
        higher = threshold | (_SIGN >> step.astype(jnp.uint32))
        return jnp.where((ranks < higher).sum(dtype=jnp.int32) < count, higher, threshold)

    threshold = jax.lax.fori_loop(np.int32(0), np.int32(32), try_bit, np.uint32(0))
    below, tied = ranks < threshold, ranks == threshold
    room = count - below.sum(dtype=jnp.int32)
    keep = below | (tied & (jnp.cumsum(tied, dtype=jnp.int32) <= room))
    # A sort of one operand costs a TPU far less than a scatter.
    positions = jnp.where(keep, jnp.arange(len(ranks), dtype=jnp.int32), len(ranks) - 1)
    return jax.lax.sort(positions, is_stable=False)


def _first(layer: Counted, flags: jax.Array) -> Counted:
    flags &= layer.real()
    return Counted(layer.keys[:, flags.argmax()][:, None], flags.any().astype(jnp.int32))
