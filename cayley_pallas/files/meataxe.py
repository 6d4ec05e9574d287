"""Reads MeatAxe text, in which the ATLAS of Group Representations gives its generators.

Each block has a header, such as `12 1 DEGREE COUNT` or `MODE FIELD ROWS COLUMNS`, and then its
entries. The number of an element of GF(p^e) has its coefficients as digits in base p.
"""

import re
from collections.abc import Iterator, Sequence
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np

from cayley_pallas.errors import InputError
from cayley_pallas.files.problem import Problem, choose_puzzle
from cayley_pallas.files.text import line_at, line_error
from cayley_pallas.graphs.checks import check_size
from cayley_pallas.graphs.fields.finite_fields import as_blocks, field_of_order
from cayley_pallas.graphs.graph import Graph, with_notation
from cayley_pallas.runtime.file_io import AnyPath, as_path

_N = r"([0-9]{1,10})"
_HEADER = re.compile(
    rf"{_N} {_N} {_N} {_N}|12 1{_N} {_N}|permutation degree={_N}"
    rf"|(?:matrix field={_N}|integer matrix) rows={_N} cols={_N}".replace(" ", r"[ \t]+"),
    re.IGNORECASE,
)
SIGN = re.compile(rf"\A(?:\s*+#.*)*+\s*+(?:{_HEADER.pattern})[ \t]*+(?:#.*)?\n", re.IGNORECASE)
_LINE = re.compile(r"^[ \t]*+([^#\s][^#\n]*)", re.MULTILINE)
_ENTRY = re.compile(r"-?[0-9]{1,18}")
_DIGITS, _IMAGES, _RESIDUES, _INTEGERS, _PERMUTATIONS = 1, 2, 5, 8, 12  # modes
_NUMBERED = 3, 4, 6


class _Header(NamedTuple):
    mode: int
    field: int
    rows: int  # or the degree
    columns: int  # or how many permutations there are


def parse_meataxe(text: str, path: AnyPath, puzzle: str | None) -> Problem:
    choose_puzzle([as_path(path).stem], puzzle, path)
    return from_meataxe([(text, path)])


def from_meataxe(files: Sequence[tuple[str, AnyPath]]) -> Problem:
    """The generators of all these texts, in their order."""
    moves, kind = list[np.ndarray](), None
    for text, path in files:
        lines = _LINE.finditer(text)
        for line in lines:
            try:
                header = _header(line[1].strip())
                field = None if header.mode == _PERMUTATIONS else header.field
                if (kind := kind or (field, header.rows)) != (field, header.rows):
                    raise InputError("all generators must be of one kind, size and field")
                moves += _generators(header, lines, len(moves))
            except InputError as error:
                raise line_error(path, line_at(text, line.start()), str(error)) from None
    assert kind
    names, order = list(ascii_lowercase[: len(moves)]) if len(moves) <= 26 else None, kind[0]
    if order is None:
        return Problem(with_notation(Graph(moves, names=names), first=1), wants_inverses=True)
    graph = Graph.from_matrices(moves, field_of_order(order).prime if order else 0, names=names)
    return Problem(with_notation(graph, field=order or None, rows=True), wants_inverses=True)


def _header(line: str) -> _Header:
    if not (match := _HEADER.fullmatch(line)):
        raise InputError(f"expected a MeatAxe header such as 12 1 6 2; got {line!r:.40}")
    numbers = [int(number) for number in match.groups() if number]
    if match[5] or match[7]:  # A degree of six digits leaves no space before it.
        header = _Header(_PERMUTATIONS, 1, numbers[0], numbers[1] if match[5] else 1)
    elif match[8]:
        header = _Header(_DIGITS if numbers[0] < 10 else _NUMBERED[-1], *numbers)
    else:
        header = _Header(*numbers) if match[1] else _Header(_INTEGERS, 0, *numbers)
    if header.mode not in (_DIGITS, _IMAGES, _RESIDUES, _INTEGERS, _PERMUTATIONS, *_NUMBERED):
        raise InputError(f"there is no MeatAxe mode {header.mode}")
    if not (header.rows and header.columns):
        raise InputError("the block is empty")
    if header.mode != _PERMUTATIONS and header.rows != header.columns:
        raise InputError(f"a generator must be square, and not {header.rows} by {header.columns}")
    return header._replace(field=0) if header.mode == _INTEGERS else header


def _generators(header: _Header, lines: Iterator[re.Match[str]], before: int) -> list[np.ndarray]:
    mode, order, size, count = header
    if mode == _PERMUTATIONS:
        check_size(before + count, size)
        images = _entries(lines, size * count, mode).reshape(count, size) - 1
        if (np.sort(images) != np.arange(size)).any():
            raise InputError(f"a permutation must list each of 1 to {size:,} once")
        return list(images)
    field = None if mode == _INTEGERS else field_of_order(order)
    check_size(before + 1, (size * (field.degree if field else 1)) ** 2)
    if mode == _IMAGES:
        columns = _entries(lines, size, mode)
        if columns.min() < 1 or columns.max() > size:
            raise InputError(f"each row must name a column from 1 to {size:,}")
        entries = np.eye(size, dtype=np.int64)[columns - 1]
    else:
        entries = _entries(lines, size * size, mode).reshape(size, size)
    if field is None:
        return [entries]
    if mode == _RESIDUES:
        entries %= field.prime
    if entries.min() < 0 or entries.max() >= order:
        raise InputError(f"an entry of {field} must be from 0 to {order - 1}")
    digits = entries[..., None] // field.prime ** np.arange(field.degree) % field.prime
    return [as_blocks(digits, field)]


def _entries(lines: Iterator[re.Match[str]], count: int, mode: int) -> np.ndarray:
    words: list[str] = []
    while len(words) < count:
        if (line := next(lines, None)) is None:
            raise InputError(f"the block has {len(words):,} of {count:,} entries; is it cut short?")
        words += "".join(line[1].split()) if mode == _DIGITS else line[1].split()
    if wrong := next((word for word in words if not _ENTRY.fullmatch(word)), None):
        raise InputError(f"expected {count:,} whole numbers in this block; got {wrong!r:.40}")
    if len(words) > count:
        raise InputError(f"the block's {count:,} entries do not end with a line")
    return np.array(words, np.int64)
