"""Estimated cycles of whole searches on a TPU v6e.

    python -m bench.estimate [--cases FILE [--chips N]] [--only NAME] [--json | --check | ...]

It needs neither a chip nor libtpu. Every figure is estimated, from the lowered kernels.

- *Low* is the time of the busiest unit, in each loop and branch.
- *High* adds up every operation's cost, with those of trips and of starting DMAs. Plain loads and
  stores add only what outlasts the vector work beside them.
- Trip counts of a sorted search are those of `bench.cycles`. A bitmap's come from the work lists of
  a real search, whose bits the CPU sweeps.
- DMA counts where a kernel waits for it, or where it outlasts the kernel. Copies in flight share
  its rate, and overlap their latency.
- It sees no schedule, so neither spills nor a read that starts late. Of XLA's work it counts only
  copies, reading the sizes of classes, and clearing the ball.

A sharded bitmap's work is overstated, as its bits are not swept: a bundle counts as live from the
layer that first meets it, and never as full. Its cycles come from the work lists of the busiest
chip in the last sweep, scaled by each sweep's live moves. The links are those of
`bench.scaling_model`, each round lasts as long as its busiest link needs, and nothing overlaps.
"""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bench.estimate.rows import ROWS, Row, bitmap_row, sharded_row
from bench.regression import regressions, save_baseline
from cayley_pallas import Graph

BASELINE = Path(__file__).with_name("baseline.json")


def figures(row: Row) -> dict[str, Any]:
    cycles, more = row.estimate()
    return {
        "graph": row.graph,
        "method": row.method,
        "cycles_low": cycles.low,
        "cycles_high": cycles.high,
        "parts_of_high": dict(cycles.parts.most_common()),
        **more,
    }


def describe(rows: list[dict[str, Any]]) -> str:
    width = max(len(row["graph"]) for row in rows)
    lines = [f"{'graph':{width}}  method   {'low':>8}  {'high':>8}  largest parts of high"]
    for row in rows:
        low, high = row["cycles_low"], row["cycles_high"]
        largest = list(row["parts_of_high"].items())[:3]
        parts = ", ".join(f"{part} {cycles / high:.0%}" for part, cycles in largest)
        lines.append(
            f"{row['graph']:{width}}  {row['method']:7}  {low:#8.3g}  {high:#8.3g}  {parts}"
        )
    lines += [
        f"{row['graph']}: {row['seconds_low']:.3g} to {row['seconds_high']:.3g} s at 1.75 GHz, "
        f"{row['chip_bytes'] / 1e9:.1f} GB of each chip, {row['crossing']:.1%} of moves crossing"
        for row in rows
        if "chips" in row
    ]
    return "\n".join(lines)


def _row_of(case: dict[str, Any], chips: int) -> Row:
    name, graph = case["name"], Graph(case["generators"], case.get("central_state"))
    if chips == 1:
        return bitmap_row(name, graph)
    return sharded_row(name, graph, chips, len(case["layer_sizes"]) - 1)


def _ceilings(rows: list[dict[str, Any]]) -> dict[str, float]:
    return {f"{row['graph']}, {row['method']}": float(f"{row['cycles_high']:.4g}") for row in rows}


def _baseline() -> dict[str, float]:
    return json.loads(BASELINE.read_text())["cycles_high"]


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m bench.estimate",
        description="Estimated cycles of whole searches on a TPU v6e.",
    )
    parser.add_argument("--only", metavar="NAME", help="take the rows of one graph or method")
    parser.add_argument(
        "--cases", type=Path, metavar="FILE", help="bitmaps of a JSON list of names and generators"
    )
    parser.add_argument(
        "--chips", type=int, default=1, metavar="N", help="shard the cases, which need layer_sizes"
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--json", action="store_true", help="print a list of objects")
    mode.add_argument("--check", action="store_true", help="fail if 5%% over the baseline")
    mode.add_argument("--save-baseline", action="store_true", help="make these the baseline")
    options = parser.parse_args(arguments)
    if options.chips < 1 or (options.chips > 1 and not options.cases):
        parser.error("--chips takes a positive number, and goes with --cases")
    known = ROWS
    if options.cases:
        try:
            known = [_row_of(x, options.chips) for x in json.loads(options.cases.read_bytes())]
        except (OSError, ValueError, TypeError, KeyError) as error:
            parser.error(f"cannot read a list of named cases from {options.cases}: {error!r}")
    chosen = [row for row in known if options.only in (None, row.graph, row.method)]
    if not chosen:
        names = dict.fromkeys([*(row.method for row in known), *(row.graph for row in known)])
        parser.error(f"no row is named {options.only!r}; choose from: {'; '.join(names)}")

    rows = [figures(row) for row in chosen]
    if options.check:
        worse = regressions(_baseline(), _ceilings(rows))
        print("\n".join(worse) or f"No search is 5% worse than its baseline: {_ceilings(rows)}")
        return 1 if worse else 0
    if options.save_baseline:
        others = _baseline() if options.only else {}
        save_baseline(BASELINE, cycles_high=others | _ceilings(rows))
    elif options.json:
        print(json.dumps(rows, indent=2))
    else:
        print("Estimated cycles for each candidate on v6e", describe(rows), sep="\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
