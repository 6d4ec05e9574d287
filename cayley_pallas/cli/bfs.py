"""`cayley-pallas bfs`, which counts the states of a graph by distance, and `show`."""

import argparse
from pathlib import Path

from cayley_pallas.cli import output
from cayley_pallas.cli.flags import STANDARD_OUTPUT, add_name_to_write, add_symmetry_argument
from cayley_pallas.cli.graph_arguments import (
    add_graph_arguments,
    is_sweep,
    read_problems,
)
from cayley_pallas.errors import InputError
from cayley_pallas.files.problem import Problem
from cayley_pallas.methods.table import method_names
from cayley_pallas.results.bfs import bfs
from cayley_pallas.results.diameter import diameter_from, size_guard, too_large
from cayley_pallas.results.result import BfsResult, load_result
from cayley_pallas.results.sweep import title_words
from cayley_pallas.runtime.resources import ENGINE_NAMES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_graph_arguments(parser)
    search = parser.add_argument_group("the search")
    search.add_argument("--max-diameter", type=int, metavar="N", help="take at most N steps")
    search.add_argument(
        "--max-layer-size-to-explore",
        type=int,
        metavar="N",
        help="stop after the first layer of at least N states",
    )
    search.add_argument(
        "--all-starts",
        action="store_true",
        help="also find the true diameter, which in a coset graph may exceed the eccentricity",
    )
    search.add_argument(
        "--method",
        choices=method_names(),
        default="auto",
        help="sorted takes any graph; bitmap is far faster on a whole group (default: auto)",
    )
    search.add_argument("--engine", choices=ENGINE_NAMES, default="auto", help="default: auto")
    add_symmetry_argument(search)
    search.add_argument(
        "--memory-limit",
        metavar="SIZE",
        help="such as 2GB; the rest goes to temporary files (default: 80%% of what is free)",
    )
    add_name_to_write(
        search,
        "--checkpoint",
        metavar="FOLDER",
        help="keep finished layers there, and resume from them",
    )
    search.add_argument(
        "--devices", choices=("all", "tpu", "gpu", "cpu"), help="shard layers over these devices"
    )
    group = output.add_output_arguments(parser)
    add_name_to_write(group, "--save", help="save the result, for show and load_result")
    group.add_argument(
        "--max-layer-size-to-store",
        type=size_or_all,
        default=1000,
        metavar="N",
        help="save the states of the layers of at most this size, or 'all' (default: 1000)",
    )


def size_or_all(word: str) -> int | None:
    return None if word.lower() == "all" else int(word)


def run(options: argparse.Namespace) -> None:
    """Count the states of a graph by their distance from the central state.

    Examples:
      cayley-pallas bfs pancake 9
      cayley-pallas bfs lrx 9 --antipodes
      cayley-pallas bfs lrx 5..10 --plot lrx.png
      cayley-pallas bfs lrx 4..14..2 --central-state balanced --all-starts --summary
      cayley-pallas bfs rubik_cube 3 QTM --max-diameter 5
      cayley-pallas bfs rubik_cube 3 HTM --max-diameter 7 --symmetry inversion
      cayley-pallas bfs '(1,2,3,4,5)' '(1,2)' --inverses --central-state 00011
      cayley-pallas bfs puzzle.gap --json
    """
    problems, sweep = read_problems(options), is_sweep(options)
    if sweep and options.bfile == STANDARD_OUTPUT:
        raise InputError("a b-file holds one graph, so in a sweep --bfile needs a file")
    if options.all_starts:
        _check_all_starts(problems[0], options)
    saves, bfiles = (
        [_path_for(p, path) if sweep and path is not None else path for p in problems]
        for path in (options.save, options.bfile)
    )
    output.check_outputs(options, options.graph[0], [*saves, *bfiles])
    outcomes: list[output.AnnotatedResult] = []

    def keep(result: BfsResult, *, cut_short: bool = False) -> None:
        index = len(outcomes)
        outcome = output.AnnotatedResult(result, problems[index].arguments, bfiles[index])
        outcomes.append(outcome)
        try:
            if (path := saves[index]) is not None:
                result.save(output.path_for_partial(path) if cut_short else path)
            if options.all_starts and not cut_short:
                how = {n: getattr(options, n) for n in ("method", "engine", "memory_limit")}
                outcome.diameter = diameter_from(result, **how)
        finally:  # A full disk, or Ctrl-C among the other starts, must not cost the counts as well.
            output.print_result(outcome, options, sweep)
        if options.antipodes and not cut_short:
            output.add_antipodes(outcome, options)

    searched = 0
    try:
        for problem in problems:
            try:
                result = _search(problem, options, sweep)
            except BaseException as error:
                if isinstance(partial := getattr(error, "result", None), BfsResult):
                    keep(partial, cut_short=True)
                raise
            searched += 1
            keep(result)
    finally:
        if outcomes:
            lacks_diameter = options.all_starts and outcomes[-1].diameter is None
            cut_short = searched < len(problems) or lacks_diameter
            output.finish_output(outcomes, options, sweep, cut_short=cut_short)


def _check_all_starts(problem: Problem, options: argparse.Namespace) -> None:
    if options.max_diameter is not None or options.max_layer_size_to_explore is not None:
        raise InputError(
            "--all-starts needs the whole graph, so it cannot take --max-diameter "
            "or --max-layer-size-to-explore"
        )
    if problem.start_states is not None:
        raise InputError(
            "--all-starts cannot take the file's start_states; choose one with --central-state"
        )


def _search(problem: Problem, options: argparse.Namespace, sweep: bool) -> BfsResult:
    checkpoint = options.checkpoint
    if checkpoint and sweep:
        checkpoint = Path(checkpoint) / "-".join(title_words(problem.graph))
    depth = None if options.all_starts else problem.max_diameter
    result = bfs(
        problem.graph,
        start_states=problem.start_states,
        max_diameter=depth if options.max_diameter is None else options.max_diameter,
        max_layer_size_to_store=options.max_layer_size_to_store,
        max_layer_size_to_explore=options.max_layer_size_to_explore,
        stop_condition=size_guard(problem.graph) if options.all_starts else None,
        method=options.method,
        engine=options.engine,
        symmetry=options.symmetry,
        memory_limit=options.memory_limit,
        checkpoint=checkpoint,
        devices=options.devices,
    )
    if result.stop_reason == "stop_condition":
        raise too_large(problem.graph)
    return result


def _path_for(problem: Problem, path: str) -> str:
    """In a parameter sweep, `growth.cpr` becomes `growth-lrx-5.cpr`, `growth-lrx-6.cpr`, ..."""
    file = Path(path)
    return str(file.parent / ("-".join([file.stem, *title_words(problem.graph)]) + file.suffix))


def add_show_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a file that bfs --save wrote")
    output.add_output_arguments(parser)
    parser.set_defaults(all_starts=False, memory_limit=None)


def show(options: argparse.Namespace) -> None:
    """Print, export or plot a saved result."""
    output.check_outputs(options, options.file, [options.bfile])
    outcome = output.AnnotatedResult(load_result(options.file), bfile=options.bfile)
    try:
        output.print_result(outcome, options, sweep=False)
        if options.antipodes:
            output.add_antipodes(outcome, options)
    finally:
        output.finish_output([outcome], options, sweep=False)
