"""Checks the model against the compiler's own estimate, which needs static trip counts.

The same kernel bodies are built with Python integers in place of their counts in SMEM.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from bench.model import trips
from bench.model.chip import CompiledStep, Cost
from bench.model.dumps import compile_and_dump
from cayley_pallas.graphs.actions import PermutationAction
from cayley_pallas.graphs.keys import MIX
from cayley_pallas.kernels import dedup, expand, sort
from cayley_pallas.kernels.config import Config
from cayley_pallas.kernels.launch import Ref, launch
from cayley_pallas.kernels.permute import TERM_FIELDS, Permutations

WORDS, TERMS = 2, 8
TILES = 8  # With 64, the compiler's estimator overflows its stack.


class _OneGenerator(NamedTuple):
    terms: Ref

    def apply(self, _: jax.Array, states: Ref, out: Ref) -> None:
        first: Any = 0
        Permutations((0, TERMS), self.terms).apply(first, states, out)


def static_estimates(chip: str, config: Config) -> dict[str, int]:
    """The compiler's cycles for each kernel on `TILES` tiles. It needs the "estimates" dump."""
    shape = config.shape(WORDS, 4096)  # So large that XLA cannot keep it in VMEM.
    run = partial(launch, config=config, out_shape=shape)

    def expand_body(terms: Ref, *refs: Ref) -> None:
        smem = ((1, 0, TILES, 0), (TILES, 0), _OneGenerator(terms))
        expand.expand_kernel(smem, *refs, mix=MIX, config=config)

    def merge_body(_: Any, *refs: Ref) -> None:
        sort.merge_kernel((TILES, (TILES - 1).bit_length()), *refs, config=config)

    def dedup_body(_: Any, *refs: Ref) -> None:
        dedup.dedup_kernel(((TILES, 0), (TILES, 0), (0,)), *refs, config=config)

    def all_three(keys: jax.Array, terms: jax.Array) -> Any:
        runs = run(expand_body, name="expand", scalars=terms, arrays=[keys])
        merged = run(merge_body, name="merge_runs", scalars=(), arrays=[runs], in_place=True)
        return run(dedup_body, name="dedup", scalars=(), arrays=[merged, keys], report_size=3)

    arguments = (jax.ShapeDtypeStruct(shape, np.uint32), np.zeros(TERM_FIELDS * TERMS, np.int32))
    estimates = compile_and_dump(chip, all_three, *arguments).estimates
    return {kernel: estimates[f"{kernel}.1"] for kernel in ("expand", "merge_runs", "dedup")}


def modelled(step: CompiledStep) -> dict[str, int]:
    """The model's cycles for the same work, from the schedule of the real, run-time build."""
    action = PermutationAction(WORDS, np.array([0, TERMS]), np.zeros((TERM_FIELDS, TERMS)))
    cycles = {}
    for run in (
        trips.expand_run(range(TILES), action, step.config),
        trips.merge_run(TILES),
        trips.dedup_run(TILES, TILES),
    ):
        step.add_kernel(run, cost := Cost())
        cycles[run.kernel] = cost.cycles.total()
    return cycles
