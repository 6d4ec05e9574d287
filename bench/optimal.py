"""Measures `shortest_path` against its targets. The exit status is 1 on a miss.

    python -m bench.optimal [--only PART ...] [--scrambles FILE] [--twsearch BINARY CUBE.tws]

FILE has a scramble of the 3x3x3 cube on each line, as long as its shortest solution. Each figure
comes from a fresh process with no stored tables, so building them counts. Compiling does not.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

import cayley_pallas as cp
from bench import twsearch
from bench.versus_cayleypy import answer_of, peak_mb_here
from cayley_pallas.runtime.timing import Stopwatch
from cayley_pallas.solving import exact
from cayley_pallas.solving.ida import cache
from cayley_pallas.solving.ida.patterns import PatternDatabases

MEGABYTES = 4000
Verdict = tuple[bool | None, str]  # Whether the target is met, or None if skipped; the figures.
_MEASURER = """
import json, sys
root, *job = json.load(sys.stdin)
sys.path.insert(0, root)
from bench.optimal import measure_here
print(json.dumps(measure_here(*job)))
"""


def measure_here(
    family: list[Any],
    states: list[Any],
    function: str,
    options: dict[str, Any],
    patterns: bool | None,
) -> tuple[list[int], float, float]:
    """The body of a measuring process: the lengths, the seconds, and the peak MB."""
    graph = getattr(cp.families, family[0])(*family[1:])
    if patterns is not None:  # A distance table would hide the difference.
        exact.account_for = lambda *_: None
    if patterns is False:
        PatternDatabases.gain = 1
    with tempfile.TemporaryDirectory() as folder:
        cache.tables_folder = lambda: Path(folder)
        stopwatch, lengths = Stopwatch(), []
        for state in states:
            start = graph.apply_path(graph.central_state, state) if type(state) is str else state
            found = getattr(cp, function)(graph, start, progress=False, **options)
            path = getattr(found, "path", found)
            assert np.array_equal(graph.apply_path(start, path), graph.central_state)
            lengths.append(len(path))
        return lengths, stopwatch.read()[1], peak_mb_here()


def measure(
    family: list[Any],
    states: list[Any],
    function: str,
    patterns: bool | None = None,
    **options: Any,
) -> tuple[list[int], float, float]:
    root = str(Path(__file__).resolve().parents[1])
    return answer_of(["-c", _MEASURER], [root, family, states, function, options, patterns])


def random_states(
    family: list[Any], count: int, moves: int = 10_000, seed: int = 0
) -> list[list[int]]:
    graph, random = getattr(cp.families, family[0])(*family[1:]), np.random.default_rng(seed)
    walks = (random.integers(len(graph.names), size=moves + each) for each in range(count))
    return [graph.apply_path(graph.central_state, walk).tolist() for walk in walks]


def scrambles(options: argparse.Namespace) -> Verdict:
    """All proved optimal in 4 GB, in at most twice the time of twsearch."""
    if options.scrambles is None:
        return None, "give --scrambles"
    lines = [line for line in options.scrambles.read_text().splitlines() if line.strip()]
    cube, expected = ["rubik_cube", 3, "HTM"], [len(line.split()) for line in lines]
    lengths, seconds, peak = measure(
        cube, lines, "shortest_path", time_limit=None, memory_limit=f"{MEGABYTES}MB"
    )
    figures = f"{lengths} in {seconds:.1f} s and {peak:,.0f} MB"
    if options.twsearch is None:
        return lengths == expected and None, figures + "; give --twsearch"
    started = time.perf_counter()
    theirs = twsearch.solve_scrambles(*options.twsearch, options.scrambles, MEGABYTES)
    peer = time.perf_counter() - started
    met = lengths == theirs == expected and seconds <= 2 * peer and peak <= MEGABYTES
    return met, f"{figures}; twsearch {theirs} in {peer:.1f} s, {peer / seconds:.1f} times as long"


def _stacks(size: int) -> Callable[[argparse.Namespace], Verdict]:
    def part(_: argparse.Namespace) -> Verdict:
        """20 random stacks are proved optimal in 60 s together."""
        family = ["pancake", size]
        lengths, seconds, peak = measure(family, random_states(family, 20), "shortest_path")
        return seconds <= 60, f"mean {fmean(lengths):.2f} flips, {seconds:.1f} s, {peak:,.0f} MB"

    return part


def patterns(_: argparse.Namespace) -> Verdict:
    """Pattern databases pay where moves swap neighbours."""
    family = ["coxeter", 12]
    states = random_states(family, 10, moves=200)
    (ours, with_them, _), (same, without, _) = (
        measure(family, states, "shortest_path", used, time_limit=None) for used in (True, False)
    )
    figures = f"coxeter(12), mean {fmean(ours):.1f}: {with_them:.1f} s, and {without:.1f} s without"
    return ours == same and with_them < without, figures


PARTS = {
    "scrambles": scrambles,
    "pancake40": _stacks(40),
    "pancake60": _stacks(60),
    "patterns": patterns,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--scrambles", type=Path, metavar="FILE")
    parser.add_argument("--twsearch", type=Path, nargs=2, metavar=("BINARY", "CUBE.tws"))
    options = parser.parse_args()
    missed = False
    for name in options.only:
        met, figures = PARTS[name](options)
        verdict = "skipped" if met is None else "met" if met else "MISSED"
        print(f"{name}: {verdict}: {figures}", flush=True)
        missed |= met is False
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
