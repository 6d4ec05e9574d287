"""All that the driver, checkpoints, metrics and results know of a method of search."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from cayley_pallas.keysets.keyset import KeySet
from cayley_pallas.keysets.layer_keys import LayerKeys

_Keys = TypeVar("_Keys", bound=LayerKeys, covariant=True)


@dataclass(frozen=True)
class Span(Generic[_Keys]):
    """Successive layers as one set."""

    keys: _Keys
    first_depth: int
    last_depth: int


class StepReport(NamedTuple):
    """What only the method knows of a step. docs/engines.md says what each field means."""

    engine: str
    reason: str
    candidates: int
    visited: int
    peak_memory_bytes: int
    pieces: int
    checks: list[str]


class Method(Protocol):
    """One search, which begins at layer 0."""

    fallbacks: list[dict[str, str]]

    @property
    def position(self) -> Sequence[Span[LayerKeys]]:
        """What a checkpoint must keep, oldest first. The last span is the newest layer.

        It changes in one assignment, so it is whole wherever an interrupt falls.
        """
        ...

    def resume(self, position: Sequence[Span[KeySet]]) -> None:
        """Goes on from a position that a checkpoint has read back."""
        ...

    def next_layer(self) -> tuple[LayerKeys, StepReport]:
        """It is empty once the search is complete. The newest layer stays what it was."""
        ...

    def move_on(self, layer: Any, /) -> None:
        """Takes what `next_layer` gave, which is not empty and has passed the driver's check."""
        ...

    def close(self) -> None:
        """Frees the devices of the layers that users still hold. The search cannot go on."""
        ...
