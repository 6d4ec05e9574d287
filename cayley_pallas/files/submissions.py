"""Reads and writes submissions: one path for each puzzle, as move names joined by dots."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cayley_pallas.errors import InputError
from cayley_pallas.files.paths import AnyPath
from cayley_pallas.files.puzzles import rows_by_id
from cayley_pallas.files.tables import Row, read_table

KAGGLE_COLUMNS = ("initial_state_id", "path")
SANTA_COLUMNS = ("id", "moves")

_PLAIN_NAME = re.compile(r"-?[\w']+")


@dataclass(frozen=True)
class Entry:
    row: Row
    moves: list[str]


def read_submission(path: AnyPath) -> dict[str, Entry]:
    """The rows of either competition's submission, by id."""
    table = read_table(path, KAGGLE_COLUMNS, SANTA_COLUMNS)
    id_column, moves_column = table.layout
    return {
        key: Entry(row, [move.strip() for move in text.split(".")] if text else [])
        for key, row in rows_by_id(table.rows, id_column).items()
        for text in [row[moves_column]]
    }


def submission_bytes(columns: Sequence[str], moves_by_id: Mapping[str, Sequence[str]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows((key, ".".join(moves)) for key, moves in moves_by_id.items())
    return text.getvalue().encode(errors="replace")


def check_move_names(names: Sequence[str]) -> None:
    """Refuses names that a submission could not give back, or that could make a formula.

    The format leaves no way to escape a cell, and its inverses start with a minus sign. So
    where a cell can start as a formula does, no name may hold more than a word.
    """
    signed = any(name[0] in "=+-@" for name in names)
    for name in names:
        if "." in name or name != name.strip() or not name.isprintable():
            reason = "it has a dot, a control character or a space at one end"
        elif signed and not _PLAIN_NAME.fullmatch(name):
            reason = "a spreadsheet could take its path for a formula"
        else:
            continue
        raise InputError(f"rename the move {name!r:.40} to use it in a submission: {reason}")
