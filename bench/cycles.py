"""Modelled cycles of whole searches on a TPU.

    python -m bench.cycles [--json] [--roofline FILE]
    python -m bench.cycles --check | --save-baseline

It needs libtpu but no chip. Every figure is modelled, and none is measured.

- Costs are the bundles of each loop and branch in the compiler's final schedule, one a cycle.
- Trip counts come from running the real engine on published layer sizes, with calls that only
  count. So they include padding and pieces. Partial results are taken to be as large as they can
  be.
- DMA moves 776 bytes a cycle, the compiler's estimate, and counts where a kernel waits for it.
- jnp is the two sorts of `reference/`, unpadded. The compiler cannot profile a real size, so a
  key's cost among 2^16 is scaled by the k(k+1)/2 stages of a bitonic sort of 2^k.
"""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from bench import aot
from bench.model import report, searches
from bench.model.roofline import draw_roofline
from bench.regression import regressions, save_baseline

BASELINE = Path(__file__).with_name("baseline.json")


def two_word_cycles() -> dict[str, float]:
    return {
        search.name: round(report.pallas_cycles_per_candidate(search, "v6e"), 4)
        for search in searches.REPORTED
        if search.action.words == 2
    }


def check() -> int:
    baseline = json.loads(BASELINE.read_text())
    if baseline["compiler"] != aot.compiler_version():
        print(f"Not compared: the baseline is from {baseline['compiler']}.")
        return 0
    now = two_word_cycles()
    worse = regressions(baseline["cycles_per_candidate"], now)
    print("\n".join(worse) or f"No search is 5% worse than its baseline: {now}")
    return 1 if worse else 0


def describe(row: dict[str, Any]) -> str:
    pallas, jnp = row["pallas_cycles_per_candidate"], row["jnp_cycles_per_candidate"]
    phases = ", ".join(f"{phase} {cycles:.3f}" for phase, cycles in row["phases"].items())
    slots = ", ".join(f"{slot} {share:.0%}" for slot, share in row["slot_use"].items())
    return f"""{row["graph"]}: {row["candidates"]:,} candidates of {row["words"]} words
  pallas   {pallas:.3f}  ({phases})
  jnp      {jnp:.2f}, {jnp / pallas:.1f}x  ({row["jnp_cycles_per_candidate_unscaled"]:.2f} unscaled)
  floors   vector slots {row["vector_floor"]:.3f}, HBM {row["hbm_floor"]:.3f}
  slots    {slots}; {row["spilled_share_of_stores"]:.0%} of stores are spills
  memory   VMEM {row["vmem_bytes"] / 2**20:.1f} MiB, \
HBM traffic {row["hbm_bytes_per_candidate"]:.0f} bytes for each candidate
  compile  {row["compile_seconds"]} s"""


def describe_memory(search: searches.Search, chip: str) -> str:
    cycles = report.pallas_cycles_per_candidate(search, chip)  # It raises if a layer does not fit.
    figures = report.build_figures(chip, search.action.words)
    return (
        f"{search.name} fits: at most {figures['hbm_peak_bytes'] / 1e9:.1f} GB of "
        f"{figures['hbm_limit_bytes'] / 1e9:.1f} GB, at {cycles:.3f} cycles for each candidate"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description="Modelled cycles of whole searches on a TPU.")
    parser.add_argument("--chip", choices=aot.TOPOLOGIES, default="v6e")
    parser.add_argument("--roofline", type=Path, metavar="FILE", help="also draw the roofline")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--json", action="store_true", help="print a list of objects")
    mode.add_argument("--check", action="store_true", help="fail if v6e is 5%% over the baseline")
    mode.add_argument(
        "--save-baseline", action="store_true", help="make v6e's figures the baseline"
    )
    options = parser.parse_args()
    if not aot.LIBTPU_EXISTS:
        parser.error(aot.WHY_NO_LIBTPU)
    if options.check:
        return check()
    if options.save_baseline:
        compiler = aot.compiler_version()
        save_baseline(BASELINE, compiler=compiler, cycles_per_candidate=two_word_cycles())
        return 0

    rows = [report.search_report(search, options.chip) for search in searches.REPORTED]
    if options.roofline:
        draw_roofline(rows, options.roofline)
    if options.json:
        print(json.dumps(rows, indent=2))
        return 0
    print(f"Modelled cycles for each candidate on {options.chip}, with {aot.compiler_version()}")
    print(*map(describe, rows), sep="\n")
    if options.chip != "v5e":  # It has half the memory.
        print(describe_memory(searches.LRX_13, options.chip))
    return 0


if __name__ == "__main__":
    sys.exit(main())
