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
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    output.check_outputs(options, options.file)
    result = load_result(options.file)
    output.print_result(result, options, sweep=False)
    output.finish_output([result], options, sweep=False)
