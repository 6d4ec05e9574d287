"""A graph as frozen data: its fields, how it was written down, and copies with some changed.

`Graph` adds the constructors and methods that users call. The modules that those are built from
take a `Definition`, and so need not import it.
"""

import dataclasses
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Protocol, TypeVar

import numpy as np

AnyGraph = TypeVar("AnyGraph", bound="Definition")


class PositionReader(Protocol):
    """The states of a puzzle's file, as its own programs write them."""

    def read(self, graph: "Definition", value: Any) -> np.ndarray | None:
        """One state or a batch. None if the value is in another form."""
        ...


@dataclass(frozen=True)
class Notation:
    """How a graph was written down. Its input and output follow that; no search depends on it."""

    first: int | None = None  # The first point of the generators' cycles, if they came as cycles.
    letters: tuple[str, ...] = ()  # Label i is written letters[i].
    inverses_added: bool = False
    field: int | None = None  # Its order, if the generators came as matrices over a finite field.
    facelets: bool = False  # Whether the letters came as a cube's, which list its faces as URFDLB.
    rows: bool = False  # Whether a vector is a row, as in GAP. See `row_vectors`.
    rotations: tuple[str, ...] = ()  # The moves of its file that were left out as rotations.
    # These only serve to read what users type, and are not stored. They are its file's rotations
    # and aliases, its file's pieces, and the graph that it was restricted from.
    others: dict[str, np.ndarray] = dataclasses.field(default_factory=dict, compare=False)
    positions: PositionReader | None = dataclasses.field(default=None, compare=False)
    whole: "Definition | None" = dataclasses.field(default=None, compare=False)


@dataclass(frozen=True, eq=False, repr=False)
class Definition:
    generators: np.ndarray
    central_state: np.ndarray
    names: tuple[str, ...]
    modulo: int | None
    title: str
    notation: Notation

    def __post_init__(self) -> None:
        self.generators.flags.writeable = self.central_state.flags.writeable = False

    @cached_property
    def index_of(self) -> dict[str, int]:
        """Each generator's index, by its name."""
        return {name: index for index, name in enumerate(self.names)}


def derived(graph: AnyGraph, **changes: Any) -> AnyGraph:
    """`dataclasses.replace`, past the constructor that reads users' input. Nothing is checked."""
    values = {field.name: getattr(graph, field.name) for field in fields(graph)} | changes
    Definition.__init__(twin := object.__new__(type(graph)), **values)
    return twin
