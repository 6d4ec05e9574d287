"""`cayley-pallas show`: prints, exports or plots a saved result."""

import argparse
from typing import Any

from cayley_pallas.cli import output
from cayley_pallas.results.result import load_result


def register(subparsers: Any) -> None:
    summary = "print, export or plot a saved result"
    parser = subparsers.add_parser("show", help=summary, description=f"{summary.capitalize()}.")
    parser.add_argument("file", metavar="FILE", help="a file that bfs --save wrote")
    output.add_output_arguments(parser)
    parser.set_defaults(run=run, all_starts=False, memory_limit=None)


def run(options: argparse.Namespace) -> None:
    output.check_outputs(options, options.file, [options.bfile])
    outcome = output.Outcome(load_result(options.file), bfile=options.bfile)
    try:
        output.print_result(outcome, options, sweep=False)
        outcome = output.with_antipodes(outcome, options)
    finally:
        output.finish_output([outcome], options, sweep=False)
