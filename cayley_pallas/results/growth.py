"""The growth of searches as CSV, JSON, and tables for people to read."""

import csv
import html
import io
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

from cayley_pallas.graphs.graph import describe
from cayley_pallas.results.findings import Findings
from cayley_pallas.terminal import printable

GROWTH_FORMAT = 1
COLUMNS = ("distance", "states", "total")
_ROWS_SHOWN = 200

_ENDINGS = {
    "max_diameter": "stopped by max_diameter",
    "max_layer_size_to_explore": "stopped by max_layer_size_to_explore",
    "stop_condition": "stopped by stop_condition",
    "overflow": "stopped because the next layer has a matrix entry beyond 64 bits",
    "failed": "stopped by an error",
}


def label(result: Findings) -> str:
    return printable(result.graph.title or describe(result.graph))


def summary(result: Findings) -> str:
    """What the search found, in words that do not pass a partial count off as final."""
    states = f"{result.num_states:,} state{'s' * (result.num_states != 1)}"
    if result.completed:
        return f"{states}, diameter {result.diameter}"
    ending = _ENDINGS.get(result.stop_reason, result.stop_reason.replace("_", " "))
    return f"{states} up to distance {result.diameter}; {ending}"


def rows(result: Findings) -> list[tuple[int, int, int]]:
    """The values of COLUMNS for each layer."""
    totals = accumulate(result.layer_sizes)
    return [(d, *pair) for d, pair in enumerate(zip(result.layer_sizes, totals, strict=True))]


def shown_rows(result: Findings) -> Iterator[tuple[list[str], float]]:
    """The cells of a table for people, and each layer's share of the largest layer.

    The middle of a very deep search is left out.
    """
    largest, half = max(result.layer_sizes), _ROWS_SHOWN // 2
    for row in rows(result):
        if row[0] < half or row[0] > result.diameter - half:
            yield [f"{value:,}" for value in row], row[1] / largest
        elif row[0] == half:
            yield ["..."] * len(COLUMNS), 0.0


def growth_data(result: Findings) -> dict[str, Any]:
    return {
        "format": GROWTH_FORMAT,
        "graph": label(result),
        "layer_sizes": result.layer_sizes,
        "num_states": result.num_states,
        "diameter": result.diameter,
        "completed": result.completed,
        "stop_reason": result.stop_reason,
        "metrics": result.metrics,
    }


def growth_csv(results: Sequence[Findings]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["graph", *COLUMNS, "stop_reason"])
    for result in results:
        name = label(result).strip()
        if name.startswith(("=", "+", "-", "@")):
            name = f"'{name}"  # A spreadsheet would run it as a formula.
        writer.writerows([name, *row, result.stop_reason] for row in rows(result))
    return text.getvalue()


def growth_html(result: Findings) -> str:
    header = "".join(f"<th>{column}</th>" for column in (*COLUMNS, ""))
    body = "".join(
        "<tr>"
        + "".join(f'<td style="text-align:right">{cell}</td>' for cell in cells)
        + '<td style="width:12em"><div style="height:0.8em;background:#4c8fc4;'
        + f'width:{share:.1%}"></div></td></tr>'
        for cells, share in shown_rows(result)
    )
    # Notebooks typeset text between dollar signs unless they are in a code element.
    title = f"<code>{html.escape(printable(describe(result.graph)))}</code>"
    return f"<p>{title}<br>{summary(result)}</p><table><tr>{header}</tr>{body}</table>"
