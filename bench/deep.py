"""Measures the paths that `solve` finds in deep puzzles, with default options.

    python -m bench.deep [--baseline CHECKOUT] [--kaggle FOLDER] [--model FILE] [--only ROW ...]

FOLDER has a folder with a test.csv for each competition. Each row runs in a fresh process with no
stored tables, after one that compiles. The exit status is 1 if a row misses its target.
"""

import argparse
import contextlib
import io
import sys
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

import cayley_pallas as cp
from bench.optimal import random_states
from bench.whole_groups import ROOT, in_checkout


class Row(NamedTuple):
    family: list[Any]
    seconds: float = 10  # for each random state. With 0 it is a competition's file.
    most: float | None = None  # moves, in the mean or in all of a file
    share: float = 1  # of the baseline's, at most


ROWS = {
    "glushkov": Row(["lx"], 0, 3830),
    "lrx": Row(["lrx"], 0, 1500),
    "pancake": Row(["pancake"], 0),
    "reversals": Row(["full_reversals"], 0),
    "transposons": Row(["transposons"], 0),
    "megaminx": Row(["megaminx"], share=0.85),
    "4x4x4": Row(["rubik_cube", 4, "QSTM"], share=0.85),
    "3x3x3": Row(["rubik_cube", 3, "HTM"], share=0.9),
    "rings": Row(["hungarian_rings", 12, 3, 12, 4], 3),
    "globe": Row(["globe_puzzle", 3, 4], 3),
    "top_spin": Row(["top_spin", 20], 3),
    "model": Row(["rubik_cube", 3, "QTM"], 60, 23.5),
}


def _without_stored_tables(folder: str) -> None:
    from cayley_pallas.runtime import cache

    cache.tables_folder = lambda: Path(folder)  # For modules that are still to be imported.
    for name, module in list(sys.modules.items()):
        if name.startswith("cayley_pallas") and hasattr(module, "tables_folder"):
            module.tables_folder = lambda: Path(folder)


def file_here(family: str, puzzles: str) -> int:
    """The moves in all rows."""
    from cayley_pallas.cli.main import main

    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()) as out:
        _without_stored_tables(folder)
        if main(["solve", family, "--puzzles", puzzles, "-o", f"{folder}/submission.csv"]):
            raise RuntimeError(f"a row has no path: {out.getvalue()}")
    return int(out.getvalue().split()[-2].replace(",", ""))


def states_here(family: list[Any], count: int, seconds: float, model: str | None) -> list[int]:
    graph, options = getattr(cp.families, family[0])(*family[1:]), {}
    if model:
        from cayley_pallas.learn import load_model

        options = {"predictor": load_model(model, graph)}
    lengths = []
    with tempfile.TemporaryDirectory() as folder:
        _without_stored_tables(folder)
        for start in random_states(family, count, seed=2026):
            path = cp.solve(graph, start, time_limit=seconds, progress=False, **options).path
            if not np.array_equal(graph.apply_path(start, path), graph.central_state):
                raise RuntimeError("a path does not solve its state")
            lengths.append(len(path))
    return lengths


def measure(checkout: Path, name: str, options: argparse.Namespace) -> list[int]:
    row = ROWS[name]
    if not row.seconds:
        puzzles = str((options.kaggle / name / "test.csv").resolve())
        return [in_checkout(checkout, "bench.deep", "file_here", row.family[0], puzzles)]
    model = options.model if name == "model" else None
    job = row.family, options.states, row.seconds, model
    return in_checkout(checkout, "bench.deep", "states_here", *job)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", type=Path, metavar="CHECKOUT", help="also measure this")
    parser.add_argument("--kaggle", type=Path, metavar="FOLDER")
    parser.add_argument("--model", metavar="FILE", help="from bench/solving_recipe.py")
    parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--states", type=int, default=8, help="random ones, for a row")
    options, missed = parser.parse_args(), False
    for checkout in {ROOT, options.baseline or ROOT}:
        in_checkout(checkout, "bench.deep", "states_here", ROWS["3x3x3"].family, 1, 2, None)
    for name in options.only:
        row = ROWS[name]
        if not (options.model if name == "model" else row.seconds or options.kaggle):
            print(f"{name}: skipped; give {'--model' if row.seconds else '--kaggle'}")
            continue
        ours, most = measure(ROOT, name, options), row.most
        figures = f"{fmean(ours):,.1f} {ours}"
        if options.baseline and name != "model":  # An earlier release may not read the model.
            before = measure(options.baseline, name, options)
            most = most or row.share * fmean(before)
            figures += f", baseline {fmean(before):,.1f} {before}"
        missed |= (is_missed := most is not None and fmean(ours) > most)
        print(f"{name}: {'MISSED: ' * is_missed}{figures}", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
