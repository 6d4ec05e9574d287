"""The multilayer perceptron, and what its outputs mean."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike

from cayley_pallas.errors import InputError
from cayley_pallas.graphs.checks import whole_number

LANES = 128  # The matrix unit pads any other size up to a multiple of this.


@dataclass(frozen=True)
class Architecture:
    """The shape of a network; `train` describes the fields."""

    hidden: tuple[int, ...]
    residual_blocks: int
    dropout: float
    per_move: bool
    walk_length: int


def checked_architecture(
    hidden: Any, residual_blocks: Any, dropout: Any, per_move: Any, walk_length: Any
) -> Architecture:
    if isinstance(hidden, str) or not isinstance(hidden, Sequence) or not hidden:
        raise InputError(f"hidden must be a list of sizes such as [512, 256]; got {hidden!r:.60}")
    sizes = tuple(whole_number(size, "each hidden size", 1) for size in hidden)
    for size in sizes:
        if size % LANES:
            raise InputError(
                f"each hidden size must be a multiple of {LANES}; "
                f"got {size}, so try {size + -size % LANES}"
            )
    if not isinstance(dropout, Real) or not 0 <= float(dropout) < 1:
        raise InputError(f"dropout must be at least 0 and below 1; got {dropout!r:.60}")
    if not isinstance(per_move, bool):
        raise InputError(f"per_move must be True or False; got {per_move!r:.60}")
    blocks = whole_number(residual_blocks, "residual_blocks")
    length = whole_number(walk_length, "walk_length", 1)
    return Architecture(sizes, blocks, float(dropout), per_move, length)


def compute_dtype(platform: str) -> DTypeLike:
    """A CPU would only emulate bfloat16. Parameters and outputs are float32 everywhere."""
    return jnp.float32 if platform == "cpu" else jnp.bfloat16


class Network(nnx.Module):
    """Estimates a state's distance to the target and, with `per_move`, which move leads there."""

    def __init__(
        self, features: int, generators: int, shape: Architecture, dtype: DTypeLike, rngs: nnx.Rngs
    ) -> None:
        def linear(inputs: int, outputs: int, variance: float = 1.0) -> nnx.Linear:
            init = nnx.initializers.variance_scaling(variance, "fan_in", "uniform")
            return nnx.Linear(inputs, outputs, kernel_init=init, dtype=dtype, rngs=rngs)

        width = shape.hidden[-1]
        self.walk_length = shape.walk_length
        self.first = linear(features, shape.hidden[0], variance=8.0)  # Most inputs are near 0.
        self.layers = nnx.List([linear(*sizes, variance=2.0) for sizes in pairwise(shape.hidden)])
        self.blocks = nnx.List(
            [
                nnx.List([linear(width, width), linear(width, width)])
                for _ in range(shape.residual_blocks)
            ]
        )
        self.head = linear(width, 1 + generators * shape.per_move, variance=0.01)
        self.dropout = nnx.Dropout(shape.dropout)

    def __call__(
        self, features: jax.Array, dropout_key: jax.Array | None = None
    ) -> tuple[jax.Array, jax.Array]:
        """(count, features) -> (count,) distances, and (count, moves or 0) log-probabilities."""
        rngs = None if dropout_key is None else nnx.Rngs(dropout=dropout_key)

        def activate(x: jax.Array) -> jax.Array:
            return self.dropout(nnx.relu(x), deterministic=rngs is None, rngs=rngs)

        x = self.first(features)
        for layer in self.layers:
            x = layer(activate(x))
        for inner, outer in self.blocks:
            x += outer(activate(inner(_normalise(x))))
        outputs = self.head(activate(_normalise(x))).astype(jnp.float32)
        # An output of 0 stands for the middle of a walk, so that training starts near its labels.
        distances = self.walk_length * (0.5 + 0.2 * outputs[:, 0])
        logits = outputs[:, 1:]
        return distances, nnx.log_softmax(logits) if logits.size else logits


def _normalise(x: jax.Array) -> jax.Array:
    """RMS normalisation. It needs no gain, since a linear layer follows."""
    mean_square = jnp.square(x.astype(jnp.float32)).mean(axis=-1, keepdims=True)
    return x * jax.lax.rsqrt(mean_square + 1e-6).astype(x.dtype)


def scores(distances: jax.Array, log_probabilities: jax.Array) -> jax.Array:
    """What beam search ranks by: the distance, or for each move the distance after it.

    A move that is sure to lead back takes one step off; an unlikely one adds its surprise.
    """
    return distances[:, None] - 1 - log_probabilities if log_probabilities.size else distances
