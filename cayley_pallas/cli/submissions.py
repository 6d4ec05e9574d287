"""`solve --puzzles` and `verify`: the commands that take a file of puzzles and a submission."""

import argparse
import json
import os
import re
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import cache
from itertools import compress

from cayley_pallas.cli.graph_arguments import (
    add_graph_arguments,
    family_of,
    only_graph,
    restricted,
)
from cayley_pallas.cli.solver_arguments import solver_from_arguments
from cayley_pallas.errors import InputError
from cayley_pallas.files.json_graph import graphs_by_size
from cayley_pallas.files.puzzles.kaggle import Puzzle, canonical_id, read_puzzles
from cayley_pallas.runtime.file_io import real_path
from cayley_pallas.submissions.improve import read_offers, search_paths, shorten_paths
from cayley_pallas.submissions.puzzle_file import (
    COMPETITIONS,
    PuzzleFile,
    in_competition,
    on_graphs,
)
from cayley_pallas.submissions.store import SubmissionStore
from cayley_pallas.submissions.verify import verify_submission
from cayley_pallas.terminal import counted, printable

_RANGE = re.compile(r"([0-9]{1,18})\s*(?:\.\.|-)\s*([0-9]{1,18})")
_SHOWN_PROBLEMS = 20


def add_puzzle_arguments(group: argparse._ArgumentGroup, required: bool) -> None:
    group.add_argument(
        "--puzzles",
        metavar="FILE",
        required=required,
        help="Kaggle's test.csv, or Santa's puzzles.csv (--puzzle takes one size or type of them)",
    )
    group.add_argument("--ids", metavar="IDS", help="only these puzzles, such as 1..9,12")


def solve_file(options: argparse.Namespace) -> int:
    if options.output is None:
        raise InputError("--puzzles needs --output, the submission to write")
    inputs = [options.graph[0], options.puzzles, *(options.model or ())]
    output = real_path(options.output)
    if output in map(real_path, inputs):
        raise InputError(f"{options.output} is already this command's input")
    puzzles = _puzzle_file(options)
    solver = solver_from_arguments(options, puzzles.chosen.values())
    if options.method == "shorten" and not options.merge and not os.path.exists(output):
        raise InputError(f"there is no {options.output} to shorten; name the paths with --merge")
    offers = read_offers(options.merge or (), puzzles)

    def report(key: str, news: str) -> None:
        print(printable(f"puzzle {key}: {news}"), flush=True)

    with SubmissionStore(options.output, puzzles) as store:
        shorten_paths(store, solver, offers, report)
        skipped = 0 if options.method == "shorten" else search_paths(store, solver, report)
    if skipped:
        print(f"{skipped} skipped, having been tried with these settings before")
    solved = f"{len(store.paths)} of {len(puzzles.chosen)} puzzles solved"
    moves = counted(sum(map(len, store.paths.values())), "move")
    print(printable(f"{options.output}: {solved}, in {moves}"))
    return int(len(store.paths) < len(puzzles.chosen))


def add_verify_arguments(parser: argparse.ArgumentParser) -> None:
    add_graph_arguments(parser)
    group = parser.add_argument_group("the submission")
    add_puzzle_arguments(group, required=True)
    group.add_argument("--submission", metavar="FILE", required=True, help="the paths to check")
    group.add_argument("--json", action="store_true", help="print JSON")


def verify(options: argparse.Namespace) -> int:
    """Replay a submission, and score it by the number of its moves.

    The exit status is 0 only if each puzzle has a path that solves it.

    Examples:
      cayley-pallas verify puzzle_info.json --puzzles test.csv --submission submission.csv
      cayley-pallas verify pancake --puzzles test.csv --submission submission.csv
      cayley-pallas verify puzzle_info.csv --puzzles puzzles.csv --submission mine.csv --ids 0..29
    """
    puzzles = _puzzle_file(options)
    has_size = len(options.graph) > 1  # Only then has a release written our names.
    lengths, problems = verify_submission(options.submission, puzzles, takes_our_names=has_size)
    total, solved, moves = len(puzzles.chosen), len(lengths), sum(lengths.values())
    if options.json:
        verdict = {"valid": not problems, "score": None if problems else moves}
        print(json.dumps(verdict | {"puzzles": total, "solved": solved, "problems": problems}))
    elif problems:
        for key, problem in list(problems.items())[:_SHOWN_PROBLEMS]:
            print(printable(f"puzzle {key}: {problem}"))
        if len(problems) > _SHOWN_PROBLEMS:
            print(f"and {len(problems) - _SHOWN_PROBLEMS} more; --json lists them all")
        print(f"not valid: {solved} of {total} puzzles solved, in {moves} moves")
    else:
        print(f"valid: {solved} of {total} puzzles solved, score {moves}")
    return int(bool(problems))


def _puzzle_file(options: argparse.Namespace) -> PuzzleFile:
    """Santa's rows name their graphs. Others share one, or take that of their size."""
    path, (first, *rest), family = options.puzzles, options.graph, family_of(options)
    everything = {puzzle.id: puzzle for puzzle in read_puzzles(path)}
    puzzles = list(everything.values())
    puzzles = puzzles if options.ids is None else _with_ids(puzzles, options.ids, path)
    is_file = not family and os.path.isfile(first)
    if puzzles[0].kind is not None:
        puzzles = _picked(puzzles, options, "type", lambda puzzle: puzzle.kind)
        of_type = cache(lambda kind: only_graph(_with_puzzle(options, kind if is_file else None)))
        return on_graphs(everything, puzzles, lambda puzzle: of_type(puzzle.kind))
    if family in COMPETITIONS and not rest:
        if options.inverses is not None or options.moves is not None or options.quarter_turns:
            raise InputError(f"{family} without a size has only the moves of its competition")
        puzzles = _picked(puzzles, options, "size", Puzzle.size)
        return in_competition(everything, puzzles, family, None)
    if family in COMPETITIONS:
        if len({len(puzzle.start) for puzzle in puzzles}) > 1:
            raise InputError(f"{path} mixes sizes, so write {family} without a size")
        return in_competition(everything, puzzles, family, only_graph(options))
    if is_file and not rest and (sizes := graphs_by_size(first)):
        puzzles = _picked(puzzles, options, "size", Puzzle.size)
        if odd := next((puzzle for puzzle in puzzles if len(puzzle.start) not in sizes), None):
            raise odd.row.error(f"{first} has no graph of size {len(odd.start)}")
        of_size = cache(
            lambda size: restricted(sizes[size]().graph_with(options.inverses), options)
        )
        found = on_graphs(everything, puzzles, lambda puzzle: of_size(len(puzzle.start)))
        return replace(found, has_sizes=True)
    graph = only_graph(options)
    return on_graphs(everything, puzzles, lambda _: graph)


def _with_puzzle(options: argparse.Namespace, puzzle: str | None) -> argparse.Namespace:
    (changed := copy(options)).puzzle = puzzle
    return changed


def _picked(
    puzzles: list[Puzzle],
    options: argparse.Namespace,
    what: str,
    kind_of: Callable[[Puzzle], object],
) -> list[Puzzle]:
    """Those of the kind that `--puzzle` names, in a file whose rows decide their own graphs."""
    if options.central_state is not None:
        raise InputError("--central-state means nothing here: the puzzles have their own targets")
    kinds = [str(kind_of(puzzle)) for puzzle in puzzles]
    if (wanted := options.puzzle) is None:
        return puzzles
    if picked := list(compress(puzzles, (kind.casefold() == wanted.casefold() for kind in kinds))):
        return picked
    listed = ", ".join(dict.fromkeys(kinds))
    raise InputError(f"no puzzle is of the {what} {wanted!r}; there are {listed}")


def _with_ids(puzzles: list[Puzzle], ids: str, path: str) -> list[Puzzle]:
    present = {puzzle.id for puzzle in puzzles}
    wanted: set[str] = set()
    for word in map(str.strip, ids.split(",")):
        found = {str(canonical_id(word))} & present
        if not found and (match := _RANGE.fullmatch(word)):
            low, high = int(match[1]), int(match[2])
            found = {key for key in present if key.isdecimal() and low <= int(key) <= high}
        if not found:
            raise InputError(f"--ids asks for {word!r}, but {path} has no such puzzle")
        wanted |= found
    return [puzzle for puzzle in puzzles if puzzle.id in wanted]
