"""Modelled cycles of each function of `cayley_pallas.ops` on a TPU, beside its jnp equivalent.

    python -m bench.ops_cycles [--chip v6e] [NAME ...]

A kernel costs its schedule times its trips, and its exposed DMA, as in the model of the step.
The XLA operations around the kernels, and all of jnp, cost what the compiler estimates.
Every figure is modelled, and none is measured.
"""

import argparse
import math
import os
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple
from unittest import mock

import jax
import numpy as np

from bench import aot
from bench.model.chip import CompiledStep, Cost, chip_estimates
from bench.model.dumps import Dump, compile_and_dump, worker
from bench.model.schedule import Schedule, parse_schedule
from bench.model.trips import KernelRun, Trips, expand_run, merge_run
from bench.ops_cases import CASES
from bench.shapes import SCALAR
from cayley_pallas.graphs.actions import PermutationAction
from cayley_pallas.kernels import batches, fold
from cayley_pallas.kernels.config import Config
from cayley_pallas.kernels.launch import launch
from cayley_pallas.kernels.select import select_keys
from cayley_pallas.kernels.sort import sort_keys
from cayley_pallas.kernels.tiles import Tiled
from cayley_pallas.ops import backends

ITEMS = 2**16  # The compiler takes minutes to profile a larger sort.
# As for large arrays. XLA would keep these in VMEM, and the profiler aborts on a copy within it.
_ALL_IN_HBM = "--xla_msa_enable=false"
# jnp's own versions gather and scatter, which a TPU does slowly, and the profiler aborts on the
# scatter in `jnp.unique`. The fair rival is the reference, which is plain jnp that sorts instead.
_BY_THE_REFERENCE = ("unique", "isin", "unique_states", "count_collisions")
_STAND_IN = "stand_in"


class Call(NamedTuple):
    source: str  # "sort_keys", "select_keys", or the operation that has this kernel to itself
    words: int  # in a tile that it moves
    config: Config
    runs: tuple[KernelRun, ...]


def _streaming(kernel: str, tiles: int, *inner: Trips) -> KernelRun:
    trips = [Trips(kernel, 1, kernel), Trips("each_tile", tiles, kernel), *inner]
    return KernelRun(kernel, trips, 2 * tiles - 1, 2)


def _sort_call(keys: jax.Array, config: Config) -> Call:
    tiles = config.tiles(keys.shape)
    # The step's first kernel sorts its tiles by the same function.
    no_terms = PermutationAction(len(keys), np.zeros(2, np.int32), np.zeros((4, 0), np.uint32))
    trips = [t for t in expand_run(range(tiles), no_terms, config).trips if t.phase == "block sort"]
    runs = _streaming("sort_tiles", tiles, *trips), merge_run(tiles)
    return Call("sort_keys", len(keys), config, runs)


def _select_call(marked: jax.Array, config: Config) -> Call:
    run = _streaming("select", config.tiles(marked.shape), Trips("write_rest", 1, "select"))
    return Call("select_keys", len(marked), config, (run,))


def _copy_call(name: str, out_shape: Sequence[int], config: Config) -> Call:
    """Several copies are in flight, so they cost as one that reads and writes every plane."""
    kernel = "permute_states"
    trips = [Trips(kernel, 1, kernel), Trips("each_plane", out_shape[1], kernel)]
    words = 2 * math.prod(out_shape) // config.tile_keys
    return Call(name, words, config, (KernelRun(kernel, trips, 0, 1),))


def _fold_run(
    operands: Sequence[fold.Operand],
    name: str,
    outputs: int,
    terms: int,
    words: int,
    config: Config,
) -> KernelRun:
    """It counts tiles of one word. The compiler removes a loop of one trip."""
    results = outputs * operands[0].states.shape[1] // config.tile_keys
    trips = [Trips(name, 1, name)]
    trips += [Trips("each_result", results, name)] * (results > 1)
    trips += [Trips("each_term", results * terms, name)] * (terms > 1)
    read = sum(len(operand.states) for operand in operands)
    return KernelRun(name, trips, results * terms * read + (results - 1) * words, read + words)


def _dump(chip: str, name: str, function: Callable[..., Any] | None = None) -> Dump:
    """Of `function` on the arguments of this operation; by default, of our own."""
    function = function or partial(CASES[name].ours, engine="pallas")
    with jax.enable_x64(True):
        return compile_and_dump(chip, function, *CASES[name].arguments(ITEMS))


def _plain_cycles(chip: str, name: str) -> int:
    case = CASES[name]
    plain = partial(case.ours, engine="xla") if name in _BY_THE_REFERENCE else case.plain
    return sum(_dump(chip, name, plain).estimates.values())


def _around_the_kernels(chip: str, name: str) -> tuple[int, list[Call]]:
    """XLA's cycles, with an empty kernel standing in for each of ours; and the calls of those."""
    calls = []

    def stand_in(_: Any = None, **options: Any) -> Any:
        return launch(lambda *_: None, **{"scalars": (), **options, "name": _STAND_IN})

    def sort(unsorted: Tiled, config: Config) -> Tiled:
        calls.append(_sort_call(keys := unsorted.keys, config))
        return Tiled(stand_in(config=config, arrays=[keys], out_shape=keys.shape), unsorted.size)

    def select(marked: jax.Array, _: Any, config: Config) -> jax.Array:
        calls.append(_select_call(marked, config))
        return stand_in(config=config, arrays=[marked], out_shape=marked[1:].shape)

    def fold_planes(add: Any, operands: Any, table: Any, **options: Any) -> jax.Array:
        calls.append(Call(name, 1, options["config"], (_fold_run(operands, **options),)))
        return fold.fold_planes(add, operands, table, **options)

    def copy_planes(_: Any, **options: Any) -> jax.Array:
        calls.append(_copy_call(name, options["out_shape"], options["config"]))
        return stand_in(**options)

    jax.clear_caches()
    # A method that is not jitted records a second call with the same shapes too.
    methods = {m: getattr(backends.Kernels, m).__wrapped__ for m in ("sort", "select")}
    with (
        mock.patch.multiple(backends.Kernels, **methods),
        mock.patch.multiple(backends, sort_keys=sort, select_keys=select),
        mock.patch.multiple(batches, fold_planes=fold_planes, launch=copy_planes),
        mock.patch.object(fold, "launch", stand_in),
    ):
        estimates = _dump(chip, name).estimates
    return sum(cycles for op, cycles in estimates.items() if _STAND_IN not in op), calls


def _parsed(
    chip: str, source: str, words: int, config: Config, kernels: Any
) -> dict[str, Schedule]:
    keys: Any = jax.ShapeDtypeStruct(config.shape(words, 64), np.uint32)
    if source == "sort_keys":
        unsorted = Tiled(keys, jax.ShapeDtypeStruct((2,), np.int32))
        dump = compile_and_dump(chip, partial(sort_keys, config=config), unsorted)
    elif source == "select_keys":
        dump = compile_and_dump(chip, partial(select_keys, config=config), keys, SCALAR)
    else:
        dump = _dump(chip, source)
    return {
        kernel: parse_schedule(text, dump.slots[operation])
        for operation, text in dump.bundles.items()
        if (kernel := operation.split(".")[0]) in kernels
    }


@cache
def _schedules(*arguments: Any) -> dict[str, Schedule]:
    return worker("schedules").submit(_parsed, *arguments).result()


def _cycles(chip: str, call: Call) -> int:
    kernels = tuple(run.kernel for run in call.runs)
    schedules = _schedules(chip, call.source, call.words, call.config, kernels)
    compiled = CompiledStep(call.words, call.config, schedules, chip_estimates(chip)[0], 0)
    cost = Cost()
    for run in call.runs:
        compiled.add_kernel(run, cost)
    return cost.cycles.total()


def describe(chip: str, name: str) -> str:
    around, calls = worker("estimates").submit(_around_the_kernels, chip, name).result()
    kernels = sum(_cycles(chip, call) for call in calls)
    plain = worker("estimates").submit(_plain_cycles, chip, name).result()
    columns = "".join(f"{c / ITEMS:9.2f}" for c in (kernels + around, kernels, around, plain))
    return f"{name:19}{columns}{plain / (kernels + around):8.1f}x"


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
    print(
        f"Modelled cycles for each of {ITEMS:,} items on {options.chip}, {aot.compiler_version()}"
    )
    print(f"{'':19}{'ours':>9}{'kernels':>9}{'XLA':>9}{'jnp':>9}{'gain':>9}")
    for name in options.names or CASES:
        print(describe(options.chip, name), flush=True)


if __name__ == "__main__":
    main()
