"""Prints results and writes their files, for the commands that have results."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack

from cayley_pallas.errors import InputError
from cayley_pallas.files.paths import as_path, check_writable, write_text
from cayley_pallas.graphs.graph import describe
from cayley_pallas.results import growth
from cayley_pallas.results.plot import picture_format, plot_growth
from cayley_pallas.results.result import BfsResult
from cayley_pallas.terminal import is_terminal, printable

_STANDARD_OUTPUT = "-"
_BAR_WIDTH = 30
_EIGHTHS = "▏▎▍▌▋▊▉█"


def add_output_arguments(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("output")
    group.add_argument("--json", action="store_true", help="print JSON instead of the table")
    group.add_argument(
        "--csv",
        nargs="?",
        const=_STANDARD_OUTPUT,
        metavar="FILE",
        help="write the growth as CSV; with no FILE, print it instead of the table",
    )
    group.add_argument("--plot", metavar="FILE", help="draw the growth into a .png, .svg or .pdf")
    return group


def check_outputs(options: argparse.Namespace, source: str, saves: Sequence[str] = ()) -> None:
    """Refuses, before any work, outputs that cannot be written or that would lose a file."""
    if options.json and options.csv == _STANDARD_OUTPUT:
        raise InputError("--json and --csv cannot both be printed; give --csv a file")
    if options.plot is not None:
        picture_format(options.plot)
    taken = {os.path.realpath(source)} if os.path.isfile(source) else set()
    for path in (options.csv, options.plot, *saves):
        if path not in (None, _STANDARD_OUTPUT):
            check_writable(path)
            if os.path.realpath(path) in taken:
                raise InputError(f"{path} is already this command's input or another output")
            taken.add(os.path.realpath(path))


def print_result(result: BfsResult, options: argparse.Namespace, sweep: bool) -> None:
    """Prints a result for people as soon as it is there, unless JSON or CSV takes its place."""
    if options.json or options.csv == _STANDARD_OUTPUT:
        if result.stop_reason == "overflow":
            print(f"{growth.label(result)}: {growth.summary(result)}", file=sys.stderr)
    elif sweep:
        sizes = " ".join(map(str, result.layer_sizes))
        print(f"{growth.label(result)}: {growth.summary(result)}\n  {sizes}", flush=True)
    elif is_terminal(sys.stdout):
        _print_with_bars(result)
    else:
        lines = _aligned([list(map(str, row)) for row in growth.rows(result)])
        print(printable(describe(result.graph)), *lines, growth.summary(result), sep="\n")


def path_for_partial(path: str) -> str:
    """Where an unfinished output goes: never over a file, which may hold a finished one."""
    file = as_path(path)
    if not file.is_file() or path in ("/dev/stdout", "/dev/stderr"):
        return path
    other = str(file.with_name(f"{file.stem}.partial{file.suffix}"))
    print(printable(f"{path} is kept; the unfinished result goes to {other}"), file=sys.stderr)
    return other


def finish_output(
    results: Sequence[BfsResult],
    options: argparse.Namespace,
    sweep: bool,
    *,
    cut_short: bool = False,
) -> None:
    """Writes the outputs that hold all results together. One that fails costs no other."""
    target = path_for_partial if cut_short else str
    with ExitStack() as each:  # The files come first, as printing may wait for its reader.
        if options.json:
            data = [growth.growth_data(result) for result in results]
            each.callback(print, json.dumps(data if sweep else data[0]))
        if options.plot is not None:
            each.callback(plot_growth, results, target(options.plot), None, log=True)
        if options.csv == _STANDARD_OUTPUT:
            each.callback(print, growth.growth_csv(results), end="")
        elif options.csv is not None:
            each.callback(write_text, target(options.csv), growth.growth_csv(results))


def _aligned(rows: list[list[str]]) -> list[str]:
    """The header and the rows of a table, as lines."""
    table = [list(growth.COLUMNS), *rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.rjust, row, widths)) for row in table]


def _print_with_bars(result: BfsResult) -> None:
    from rich.console import Console
    from rich.text import Text

    console = Console()
    rows = list(growth.shown_rows(result))
    header, *lines = _aligned([cells for cells, _ in rows])
    width = max(1, min(_BAR_WIDTH, console.width - len(header) - 3))
    text = Text.assemble((printable(describe(result.graph)), "bold"), "\n", (header, "dim"), "\n")
    for line, (_, share) in zip(lines, rows, strict=True):
        bar = _bar(share * width, console.options.ascii_only) if share else ""
        text.append(f"{line}  ").append(bar, "cyan").append("\n")
    text.append(growth.summary(result), "bold green" if result.completed else "bold yellow")
    console.print(text, soft_wrap=True)


def _bar(length: float, ascii_only: bool) -> str:
    if ascii_only:
        return "#" * max(1, round(length))
    whole, eighths = divmod(max(1, round(8 * length)) - 1, 8)
    return _EIGHTHS[-1] * whole + _EIGHTHS[eighths]
