"""One row for each search, as dicts for pandas and as CSV."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cayley_pallas.results.findings import Findings, StopReason, shows_diameter
from cayley_pallas.results.growth import label, spreadsheet_text

Row = dict[str, Any]
_COUNTS = ("states", "eccentricity", "diameter", "antipodes", "mean", "variance")
COLUMNS = (*_COUNTS, "stop_reason")


@dataclass(frozen=True)
class Summary:
    """What a row needs of a result. Only a completed search has counts."""

    arguments: Mapping[str, Any]
    counts: Mapping[str, int | float | None]
    stop_reason: StopReason


def summary_of(result: Findings, arguments: Mapping[str, Any], diameter: int | None) -> Summary:
    """`diameter` is the true one, if it was sought. A graph without arguments goes by its name."""
    if shows_diameter(result):
        diameter = result.diameter
    last = result.layer_sizes[-1]
    values = result.num_states, result.diameter, diameter, last, result.mean, result.variance
    counts = dict(zip(_COUNTS, values, strict=True)) if result.completed else {}
    return Summary(arguments or {"graph": label(result)}, counts, result.stop_reason)


def rows_of(summaries: Sequence[Summary], all_starts: bool) -> list[Row]:
    """All have the same keys, so the column is `diameter` only if that is true of every row."""
    columns = list(_COUNTS)
    if not all_starts:
        known = all(each.counts["diameter"] is not None for each in summaries if each.counts)
        columns.remove("eccentricity" if known else "diameter")
    unfinished = not all(each.counts for each in summaries)
    return [
        {**each.arguments}
        | {column: each.counts.get(column) for column in columns}
        | ({"stop_reason": each.stop_reason} if unfinished else {})
        for each in summaries
    ]


def plain(value: Any) -> int | float | str | None:
    """A cell that JSON and CSV can hold. An argument may be a dict with tuples for keys."""
    return value if value is None or isinstance(value, int | float) else str(value)


def rows_csv(rows: Sequence[Row]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for line in [rows[0], *(map(plain, row.values()) for row in rows)]:
        writer.writerow(spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in line)
    return text.getvalue()
