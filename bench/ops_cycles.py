"""Modelled cycles of each function of `cayley_pallas.ops` on a TPU, beside its jnp equivalent.

    python -m bench.ops_cycles [--chip v6e] [NAME ...]

Whatever has static trip counts takes the compiler's own estimate: all of jnp, the XLA
operations around our kernels, and the kernels that fold planes. The sort and select kernels
take their schedules times their trips, as the step does. Every figure is modelled.
"""

import argparse
import os
from functools import cache, partial
from typing import Any, NamedTuple
from unittest import mock

import jax
import numpy as np

from bench import aot
from bench.model.chip import CompiledStep, Cost, _chip_estimates
from bench.model.dumps import compile_and_dump, worker
from bench.model.schedule import Schedule, parse_schedule
from bench.model.trips import KernelRun, Trips, expand_run, merge_run
from bench.ops_cases import CASES
from bench.shapes import SCALAR
from cayley_pallas.graphs.actions import PermutationAction
from cayley_pallas.kernels.config import Config
from cayley_pallas.kernels.launch import launch
from cayley_pallas.kernels.select import select_keys
from cayley_pallas.kernels.sort import sort_keys
from cayley_pallas.kernels.tiles import Counted
from cayley_pallas.ops import backends

ITEMS = 2**16  # The compiler takes minutes to profile a larger sort.
# As for large arrays. XLA would keep these in VMEM, and the profiler aborts on a copy within it.
_ALL_IN_HBM = "--xla_msa_enable=false"
_STAND_IN = "stand_in"


class Call(NamedTuple):
    kernel: str  # "sort" or "select"
    words: int
    config: Config
    tiles: int


def _estimates(chip: str, function: Any, name: str) -> dict[str, int]:
    with jax.enable_x64(True):
        return compile_and_dump(chip, function, *CASES[name].arguments(ITEMS)).estimates


def _plain_cycles(chip: str, name: str) -> int:
    return sum(_estimates(chip, CASES[name].plain, name).values())


def _static_part(chip: str, name: str) -> tuple[dict[str, int], list[Call]]:
    """The estimates, with empty kernels standing in for sort and select; and the calls of those."""
    calls = []

    def stand_in(keys: jax.Array, words: int, config: Config) -> jax.Array:
        shape = (words, *keys.shape[1:])
        return launch(
            lambda *_: None,
            name=_STAND_IN,
            config=config,
            scalars=(),
            arrays=[keys],
            out_shape=shape,
        )

    def recorded(kernel: str, extra_words: int) -> Any:
        real = getattr(backends.Kernels, kernel)

        def method(backend: backends.Kernels, keys: jax.Array, *others: Any) -> jax.Array:
            words, count = len(keys) + extra_words, keys.shape[1]
            config = backend.config(words, count)
            calls.append(Call(kernel, words, config, count // config.tile_keys))
            return real(backend, keys, *others)

        return method

    with (
        mock.patch.multiple(
            backends.Kernels, sort=recorded("sort", 0), select=recorded("select", 1)
        ),
        mock.patch.multiple(
            backends,
            sort_keys=lambda x, config: Counted(stand_in(x.keys, len(x.keys), config), x.size),
            select_keys=lambda marked, _, config: stand_in(marked, len(marked) - 1, config),
        ),
    ):
        estimates = _estimates(chip, partial(CASES[name].ours, engine="pallas"), name)
    return {op: cycles for op, cycles in estimates.items() if _STAND_IN not in op}, calls


def _schedules(chip: str, call: Call) -> dict[str, Schedule]:
    keys: Any = jax.ShapeDtypeStruct(call.config.shape(call.words, 64), np.uint32)
    if call.kernel == "sort":
        unsorted = Counted(keys, jax.ShapeDtypeStruct((2,), np.int32))
        dump = compile_and_dump(chip, partial(sort_keys, config=call.config), unsorted)
    else:
        dump = compile_and_dump(chip, partial(select_keys, config=call.config), keys, SCALAR)
    wanted = {run.kernel for run in _runs(call)}
    return {
        kernel: parse_schedule(text, dump.slots[operation])
        for operation, text in dump.bundles.items()
        if (kernel := operation.split(".")[0]) in wanted
    }


def _runs(call: Call) -> list[KernelRun]:
    def streaming(kernel: str, *inner: Trips) -> KernelRun:
        trips = [Trips(kernel, 1, kernel), Trips("each_tile", call.tiles, kernel), *inner]
        return KernelRun(kernel, trips, 2 * call.tiles - 1, 2)

    if call.kernel == "select":
        return [streaming("select", Trips("write_rest", 1, "select"))]
    # The step's first kernel sorts its tiles by the same function.
    no_terms = PermutationAction(call.words, np.zeros(2, np.int32), np.zeros((4, 0), np.uint32))
    trips = expand_run(range(call.tiles), no_terms, call.config).trips
    block_sort = [trip for trip in trips if trip.phase == "block sort"]
    return [streaming("sort_tiles", *block_sort), merge_run(call.tiles)]


@cache
def call_cycles(chip: str, call: Call) -> int:
    schedules = worker("schedules").submit(_schedules, chip, call).result()
    compiled = CompiledStep(call.words, call.config, schedules, _chip_estimates(chip)[0], 0)
    cost = Cost()
    for run in _runs(call):
        compiled.add_kernel(run, cost)
    return cost.cycles.total()


def describe(chip: str, name: str) -> str:
    estimates, calls = worker("estimates").submit(_static_part, chip, name).result()
    folds = sum(cycles for op, cycles in estimates.items() if op.split(".")[0].endswith("_states"))
    kernels = (folds + sum(call_cycles(chip, call) for call in calls)) / ITEMS
    glue = (sum(estimates.values()) - folds) / ITEMS
    plain = worker("estimates").submit(_plain_cycles, chip, name).result() / ITEMS
    return (
        f"{name:19}{kernels + glue:9.2f}{kernels:9.2f}{glue:9.2f}"
        f"{plain:9.2f}{plain / (kernels + glue):8.1f}x"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Modelled cycles of cayley_pallas.ops on a TPU.")
    parser.add_argument("--chip", choices=aot.TOPOLOGIES, default="v6e")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"from {', '.join(CASES)}")
    options = parser.parse_args()
    if not aot.LIBTPU_EXISTS:
        parser.error(aot.WHY_NO_LIBTPU)
    if unknown := set(options.names) - CASES.keys():
        parser.error(f"unknown operation {min(unknown)!r}; choose from {', '.join(CASES)}")
    os.environ["LIBTPU_INIT_ARGS"] = f"{os.environ.get('LIBTPU_INIT_ARGS', '')} {_ALL_IN_HBM}"
    print(f"Modelled cycles for each of {ITEMS:,} items on {options.chip}, with {aot.compiler_version()}")
    print(f"{'':19}{'ours':>9}{'kernels':>9}{'XLA':>9}{'jnp':>9}{'gain':>9}")
    for name in options.names or CASES:
        print(describe(options.chip, name), flush=True)


if __name__ == "__main__":
    main()
