"""Times the drop-in beside `cayley_pallas.bfs()` and beside CayleyPy, on this machine.

    python -m bench.drop_in

The exit status is 1 if the drop-in keeps less than 80% of the speed, or if two answers differ.
"""

import os
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

os.environ.setdefault("TPU_SKIP_MDS_QUERY", "1")

from cayleypy import CayleyGraph, PermutationGroups

import cayley_pallas as cp
from cayley_pallas.interop import AcceleratedCayleyGraph

LEAST_SHARE = 0.8


def race(
    first: Callable[[], Any], second: Callable[[], Any], rounds: int
) -> list[tuple[float, Any]]:
    """The best time and the result of each. They take turns, so that noise is shared."""
    best: list[tuple[float, Any]] = [(float("inf"), None)] * 2
    for _ in range(rounds):
        for side, search in enumerate((first, second)):
            started = time.perf_counter()
            result = search()
            best[side] = min(best[side][0], time.perf_counter() - started), result
    return best


def main() -> int:
    lrx = PermutationGroups.lrx
    (core, expected), (drop_in, result) = race(
        lambda: cp.bfs(cp.families.lrx(11), progress=False),
        lambda: AcceleratedCayleyGraph(lrx(11)).bfs(),
        rounds=5,
    )
    right = result.layer_sizes == expected.layer_sizes
    print(f"lrx(11): bfs() {core:.2f} s, the drop-in {drop_in:.2f} s: {core / drop_in:.0%} as fast")

    beam = {
        "start_state": [*range(1, 20, 2), *range(0, 20, 2)],
        "beam_width": 10**5,
        "max_steps": 30,
    }
    for title, definition, method, options in [
        ("lrx(10)", lrx(10), "bfs", {}),
        ("lrx(10) with all hashes", lrx(10), "bfs", {"return_all_hashes": True}),
        ("a beam of 100,000 on lrx(20), 30 steps", lrx(20), "beam_search", beam),
    ]:
        searches = [
            partial(getattr(kind(definition, random_seed=1), method), **options)
            for kind in (AcceleratedCayleyGraph, CayleyGraph)
        ]
        (ours, result), (theirs, expected) = race(*searches, rounds=2)
        right &= result == expected
        print(f"{title}: CayleyPy {theirs:.2f} s, the drop-in {ours:.2f} s: {theirs / ours:.1f}x")
    if not right:
        print("Two answers differ.")
    return int(not right or core < LEAST_SHARE * drop_in)


if __name__ == "__main__":
    sys.exit(main())
