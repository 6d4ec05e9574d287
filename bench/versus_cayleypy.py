"""Times `engine="auto"` beside CayleyPy on this machine's CPU, and checks the targets.

    python bench/versus_cayleypy.py [--only PART ...] [--repeats N]

Each figure comes from a fresh process, so that it has its own peak memory. The process
first searches a small graph, which warms either library, and then times building the graph
and searching it. The exit status is 1 if a target is missed or two answers differ.
"""

import argparse
import json
import math
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np

import cayley_pallas as cp

GRAPHS: dict[str, tuple[Callable[[], cp.Graph], int | None]] = {
    "lrx(11)": (lambda: cp.families.lrx(11), None),
    "pancake(11)": (lambda: cp.families.pancake(11), None),
    "lx(10)": (lambda: cp.families.lx(10), None),
    "all_transpositions(10)": (lambda: cp.families.all_transpositions(10), None),
    "cube 2x2x2 fixed HTM": (lambda: cp.families.rubik_cube(2, "fixed_HTM"), None),
    "cube 3x3x3 QTM to depth 7": (lambda: cp.families.rubik_cube(3, "QTM"), 7),
}
OURS, PEER = "cayley_pallas", "cayleypy"
ENVIRONMENT = {"JAX_PLATFORMS": "cpu", **os.environ, "TPU_SKIP_MDS_QUERY": "1"}

Definition = tuple[list[list[int]], list[int]]  # generators, central state


class Measurement(NamedTuple):
    seconds: float
    peak_mb: float
    layer_sizes: list[list[int]]  # for each graph
    check_seconds: float  # of our self-checks


class Target(NamedTuple):
    name: str
    measured: str
    wanted: str
    met: bool


def peak_mb_here() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024e-6


def answer_of(arguments: list[str], job: Any) -> Any:
    """Gives a job to a fresh Python process, and reads its last line. Both are JSON."""
    command = [sys.executable, *arguments]
    output = subprocess.check_output(command, input=json.dumps(job), text=True, env=ENVIRONMENT)
    return json.loads(output.splitlines()[-1])


def _definition(graph: cp.Graph) -> Definition:
    return graph.generators.tolist(), graph.central_state.tolist()


def _measure_here(
    library: str, graphs: list[Definition], depth: int | None, warm: bool, method: str
) -> None:
    """The body of a measuring process."""
    checks = []
    if library == PEER:
        from cayleypy import CayleyGraph, CayleyGraphDef

        def search(graphs: list[Definition]) -> list[list[int]]:
            limit = {} if depth is None else {"max_diameter": depth}
            built = (CayleyGraphDef.create(moves, central_state=state) for moves, state in graphs)
            return [CayleyGraph(each, device="cpu").bfs(**limit).layer_sizes for each in built]
    else:

        def search(graphs: list[Definition]) -> list[list[int]]:
            built = [cp.Graph(*definition) for definition in graphs]
            if len(built) == 1:
                results = [cp.bfs(built[0], max_diameter=depth, method=method)]
            else:
                results = cp.bfs_many(built, max_diameter=depth, method=method)
            checks[:] = [result.metrics["checks"]["seconds"] for result in results]
            return [result.layer_sizes for result in results]

    if warm:
        if library != PEER:  # Left to itself, so small a search would load no code.
            cp.bfs(cp.families.lx(7), engine="cpu")
        search([_definition(cp.families.lx(7))] * min(len(graphs), 2))
    started = time.perf_counter()
    sizes = search(graphs)
    seconds = time.perf_counter() - started
    print(json.dumps([seconds, peak_mb_here(), sizes, sum(checks)]))


def measure(
    library: str,
    graphs: list[Definition],
    repeats: int,
    depth: int | None = None,
    warm: bool = True,
    method: str = "auto",
) -> Measurement:
    """The quickest of `repeats` processes."""
    job = [library, graphs, depth, warm, method]
    return min(Measurement(*answer_of([__file__, "--measure"], job)) for _ in range(repeats))


def fill_cache() -> None:
    """Compiles everything, in other processes: a child inherits its parent's peak memory."""
    for copies in (1, 2):
        measure(OURS, [_definition(cp.families.lx(10))] * copies, 1)
    measure(OURS, [_definition(cp.families.rubik_cube(2, "fixed_HTM"))], 1)  # colourings


def side_by_side(
    name: str, graphs: list[Definition], repeats: int, depth: int | None = None
) -> tuple[Measurement, Measurement]:
    ours, peer = (measure(library, graphs, repeats, depth) for library in (OURS, PEER))
    if ours.layer_sizes != peer.layer_sizes:
        sys.exit(f"{name}: the two libraries give different layer sizes")
    print(
        f"| {name} | {peer.seconds:.1f} | {ours.seconds:.2f} | {peer.seconds / ours.seconds:.0f}x "
        f"| {peer.peak_mb:,.0f} | {ours.peak_mb:,.0f} | {ours.check_seconds / ours.seconds:.1%} |",
        flush=True,
    )
    return ours, peer


def six_graphs(repeats: int) -> Iterator[Target]:
    pairs = [
        side_by_side(name, [_definition(build())], repeats, depth)
        for name, (build, depth) in GRAPHS.items()
    ]
    ratios = [peer.seconds / ours.seconds for ours, peer in pairs]
    mean, memory = geometric_mean(ratios), max(ours.peak_mb / peer.peak_mb for ours, peer in pairs)
    yield Target("Speed-up on the six, geometric mean", f"{mean:.1f}x", "10x", mean >= 10)
    yield Target("Smallest speed-up", f"{min(ratios):.1f}x", "5x", min(ratios) >= 5)
    yield Target("Largest share of CayleyPy's peak memory", f"{memory:.2f}", "1", memory <= 1)


def sweep(repeats: int) -> Iterator[Target]:
    rng = np.random.default_rng(0)
    graphs = [
        ([rng.permutation(7).tolist() for _ in range(2 + index % 2)], list(range(7)))
        for index in range(1000)
    ]
    ours, peer = side_by_side("1,000 sets of 2 or 3 random generators in S7", graphs, repeats)
    ratio = peer.seconds / ours.seconds
    yield Target("bfs_many against a CayleyPy loop", f"{ratio:.0f}x", "30x", ratio >= 30)


def self_checks(repeats: int) -> Iterator[Target]:
    for name, (build, depth) in GRAPHS.items():
        run = measure(OURS, [_definition(build())], repeats, depth, method="sorted")
        share = run.check_seconds / run.seconds
        yield Target(
            f"{name}, sorted, time in the self-checks", f"{share:.1%}", "3%", share <= 0.03
        )


def lrx_12(repeats: int) -> Iterator[Target]:
    runs = {
        n: measure(OURS, [_definition(cp.families.lrx(n))], repeats, method="sorted")
        for n in (11, 12)
    }
    if any(sum(run.layer_sizes[0]) != math.factorial(n) for n, run in runs.items()):
        sys.exit("lrx did not reach every permutation")
    seconds, peak, *_ = runs[12]
    ratio = seconds / 12 / runs[11].seconds
    yield Target("lrx(12), sorted, peak memory", f"{peak:,.0f} MB", "4,000 MB", peak < 4000)
    measured = f"{ratio:.2f} ({seconds:.1f} s in all)"
    yield Target("lrx(12), sorted, time a state over lrx(11)'s", measured, "1.5", ratio <= 1.5)


def long_cycle(repeats: int) -> Iterator[Target]:
    cycles = np.split(np.arange(37), np.cumsum([5, 7, 9]))  # of lengths 5, 7, 9 and 16
    generator = np.concatenate([np.roll(cycle, -1) for cycle in cycles]).tolist()
    seconds, _, sizes, _ = measure(OURS, [([generator], list(range(37)))], repeats, warm=False)
    if sizes != [[1] * 5040]:
        sys.exit("the cycle does not have 5,040 layers of one state")
    name = "A cycle of 5,040 layers, as a process's first search"
    yield Target(name, f"{seconds:.2f} s", "2 s", seconds < 2)


PARTS = {
    "six": six_graphs,
    "sweep": sweep,
    "checks": self_checks,
    "lrx12": lrx_12,
    "cycle": long_cycle,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--repeats", type=int, default=1, help="keep the quickest of this many")
    parser.add_argument("--measure", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.measure:
        _measure_here(*json.load(sys.stdin))
        return 0
    if args.repeats < 1:
        parser.error("--repeats must be at least 1")
    if {"six", "sweep"} & set(args.only):
        if find_spec(PEER) is None:
            parser.error("the parts six and sweep need CayleyPy: pip install cayleypy")
        print("| Graph | CayleyPy, s | Ours, s | Speed-up | CayleyPy, MB | Ours, MB | Checks |")
        print("|---|--:|--:|--:|--:|--:|--:|")
    fill_cache()
    targets = [target for part in args.only for target in PARTS[part](args.repeats)]
    print("\n| Target | Measured | Limit | Met |\n|---|---|---|---|")
    for name, measured, wanted, met in targets:
        print(f"| {name} | {measured} | {wanted} | {'yes' if met else 'NO'} |")
    return 0 if all(target.met for target in targets) else 1


if __name__ == "__main__":
    sys.exit(main())
