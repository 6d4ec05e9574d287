"""Modelled scaling of whole searches on 1 to 256 v6e chips.

    python -m bench.scaling_model [--json]

It needs libtpu but no chip. Every figure is modelled, and none is measured.

Efficiency is the cycles on one chip, over those on all together. A search that does not fit one is
held against a smaller one's cycles for each candidate. The model follows the fullest chip, and
overlaps nothing. To price the links it assumes v5p's 1.75 GHz, 90 GB/s each way and 1 microsecond a
hop, in a grid that wraps around only along a side of 16.
"""

import argparse
import json
import sys
from dataclasses import replace
from typing import Any, NamedTuple

from bench import aot
from bench.model import report, searches
from bench.model.chip import CompiledStep, Cost, compiled_step
from bench.model.copies import resized_bytes
from bench.model.dumps import dump_of, worker
from bench.model.large_searches import LRX_15, PANCAKE_13, PANCAKE_14
from bench.model.schedule import Schedule, parse_schedule
from bench.model.searches import Search
from bench.model.sharded_build import build_sharded
from bench.model.sharded_calls import Piece, count_sharded_search
from bench.model.trips import dedup_run, expand_run, merge_run
from cayley_pallas.errors import OutOfMemoryError
from cayley_pallas.methods.sorted.pallas.ladder import Rung, slot_tiles
from cayley_pallas.runtime.links import POD_CHIPS, Slice, slice_of
from cayley_pallas.runtime.rates import TPU_CYCLES_PER_SECOND

CHIP, WORDS = "v6e", 2
SLICES = [slice_of(chips) for chips in (1, 4, 8, 16, 32, 64, 128, POD_CHIPS)]
# Each search, and the one that fits one chip and so gives its cycles for each candidate there.
SEARCHES = (
    (searches.PANCAKE_12, searches.PANCAKE_12),
    (searches.LRX_13, searches.LRX_13),
    (PANCAKE_13, searches.PANCAKE_12),
    (PANCAKE_14, searches.PANCAKE_12),
    (LRX_15, searches.LRX_13),
)
_KERNELS = ("expand", "merge_runs", "cut", "pack", "unpack", "merge_received", "dedup")
_SMALL_COLLECTIVES = 3  # the ranges, the longest of them, and the report


class ShardedStep(NamedTuple):
    step: CompiledStep  # with the schedules of the sharded build
    once: dict[str, int]  # by kernel, and "xla" for the rest: the cycles of one trip through all


def _sharded_schedules(rung: Rung) -> dict[str, Schedule]:
    dump = dump_of(lambda: build_sharded(f"{CHIP}:2x4", WORDS, rung).executable)
    return {name: parse_schedule(text, dump.slots[name]) for name, text in dump.bundles.items()}


def compiled_sharded_step(rung: Rung) -> ShardedStep:
    schedules, once = {}, dict.fromkeys([*_KERNELS, "xla"], 0)
    for operation, schedule in (
        worker("schedules").submit(_sharded_schedules, rung).result().items()
    ):
        name = operation.split(".")[0]
        schedules[name] = schedule
        once[name if name in _KERNELS else "xla"] += sum(r.cycles for r in schedule.regions)
    return ShardedStep(replace(compiled_step(CHIP, WORDS, rung), schedules=schedules), once)


def add_piece(piece: Piece, search: Search, chips: Slice, build: ShardedStep, cost: Cost) -> None:
    """Nothing overlaps: each phase waits for the one before it."""
    (step, once), config, peers = build, piece.rung.config, chips.chips
    tile_bytes = 4 * WORDS * config.tile_keys
    step.add_kernel(expand_run(piece.tiles, search.action, config), cost)
    step.add_kernel(merge_run(len(piece.tiles)), cost)
    probes = peers * ((len(piece.tiles) * config.tile_keys).bit_length() + 2)
    cost.cycles["routing"] += round(probes * (once["cut"] + step.dma.cycles(0)))
    cost.cycles["xla"] += once["xla"]
    cost.cycles["links"] += round(
        _SMALL_COLLECTIVES * chips.latency_seconds * TPU_CYCLES_PER_SECOND
    )
    received = 0 if piece.overflowed else peers * piece.run_tiles
    if received:
        # Every round carries whole slots, whatever they hold.
        slot = slot_tiles(piece.rung, peers)
        rounds = -(-piece.run_tiles // slot)
        links = chips.all_to_all_seconds(slot * tile_bytes) * TPU_CYCLES_PER_SECOND
        packing = peers * once["pack"] + step.dma.cycles(2 * peers * slot * tile_bytes)
        unpacking = once["unpack"] + step.dma.cycles(tile_bytes)
        cost.cycles["links"] += round(rounds * links)
        cost.cycles["routing"] += round(rounds * (packing + once["xla"]) + received * unpacking)
        step.add_kernel(merge_run(received, peers)._replace(kernel="merge_received"), cost)
    step.add_kernel(dedup_run(received, piece.visited_tiles), cost)


def sharded_cost(search: Search, chips: Slice, ladder: list[Rung], build: ShardedStep) -> Cost:
    """The cycles of the fullest chip, for which all the others wait."""
    counted, cost, step = count_sharded_search(search, ladder, chips.chips), Cost(), build.step
    for piece in counted.pieces:
        add_piece(piece, search, chips, build, cost)
    for _, (combining,) in counted.calls:
        step.add_kernel(combining, cost)
        cost.cycles["xla"] += step.glue_cycles
        cost.cycles["links"] += round(chips.latency_seconds * TPU_CYCLES_PER_SECOND)
    for moved in resized_bytes(counted, WORDS, ladder):
        cost.cycles["xla"] += round(step.dma.cycles(moved))
    return cost


def scaling_rows() -> list[dict[str, Any]]:
    """One row for each search on each slice that it fits."""
    ladder = report.ladder_of(CHIP, WORDS)
    build = compiled_sharded_step(ladder[-1])
    rows = []
    for search, yardstick in SEARCHES:
        alone = report.pallas_cycles_per_candidate(yardstick, CHIP) * search.candidates
        for chips in SLICES:
            try:
                if chips.chips == 1:
                    cost = report.search_cost(search, CHIP)
                else:
                    cost = sharded_cost(search, chips, ladder, build)
            except OutOfMemoryError:
                continue
            cycles = cost.cycles.total()
            rows.append(
                {
                    "graph": search.name,
                    "chips": chips.chips,
                    "cycles": cycles,
                    "seconds": cycles / TPU_CYCLES_PER_SECOND,
                    "efficiency": alone / (cycles * chips.chips),
                    "efficiency_against": yardstick.name,
                    "phases": {phase: part / cycles for phase, part in cost.cycles.items()},
                }
            )
    return rows


def main() -> int:
    parser = argparse.ArgumentParser(description="Modelled scaling on 1 to 256 v6e chips.")
    parser.add_argument("--json", action="store_true", help="print a list of objects")
    options = parser.parse_args()
    if not aot.LIBTPU_EXISTS:
        parser.error(aot.WHY_NO_LIBTPU)
    rows = scaling_rows()
    if options.json:
        print(json.dumps(rows, indent=2))
        return 0
    print(f"Modelled on {CHIP} at {TPU_CYCLES_PER_SECOND / 1e9} GHz, with {aot.compiler_version()}")
    print("A slice that is left out is too small for the search.")
    print(f"{'graph':<12} {'chips':>5} {'seconds':>9} {'efficiency':>10}  shares of the time")
    for row in rows:
        shares = ", ".join(f"{phase} {share:.0%}" for phase, share in row["phases"].items())
        print(
            f"{row['graph']:<12} {row['chips']:>5} {row['seconds']:>9.3f} "
            f"{row['efficiency']:>10.1%}  {shares}"
        )
    return 0


if __name__ == "__main__":
    sys.exit(main())
