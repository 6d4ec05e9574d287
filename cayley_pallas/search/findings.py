"""What a search has found: one `Layer`, or all its `Findings`. States stay packed until read.

`BfsResult` adds the ways to save, show and explore them.
"""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from itertools import chain
from typing import Any, Literal, TypeVar

import numpy as np

from cayley_pallas.errors import CayleyPallasError
from cayley_pallas.graphs import checks
from cayley_pallas.graphs.counting import is_cayley_graph
from cayley_pallas.graphs.graph import Graph, describe
from cayley_pallas.graphs.notation.labels import check_zero_based
from cayley_pallas.graphs.notation.reading import checked_state
from cayley_pallas.graphs.space import MOST_LISTED_STATES, LayerKeys, SearchSpace, too_many_to_list
from cayley_pallas.sets.keys.keyset import key_set
from cayley_pallas.sets.spill_files import Extent
from cayley_pallas.terminal import printable

StopReason = Literal[
    "completed",
    "max_diameter",
    "max_layer_size_to_explore",
    "stop_condition",
    "overflow",
    "interrupted",
    "failed",
]
_Copy = np.ndarray | Extent
Kept = _Copy | Callable[[], _Copy]  # a layer's (words, count) keys, or a way to get them
_CHUNK_SIZE = 1 << 16


class LayerNotStoredError(CayleyPallasError, KeyError):
    """The result does not hold the layer that was asked for."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would put the message in quotes.


class KeysByDepth(dict[int, Any]):
    """The (words, count) keys of some layers. Each is `Kept`, and becomes an array when indexed."""

    def __getitem__(self, depth: int) -> np.ndarray:
        if callable(keys := super().__getitem__(depth)):
            keys = self[depth] = keys()
        return np.asarray(keys)  # Those on disk are mapped only now.

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, ({depth: self[depth] for depth in self},)


class StoredLayers(Mapping[int, np.ndarray]):
    """Maps the depth of each stored layer to its states, which are decoded on each access."""

    def __init__(
        self, keys_by_depth: Mapping[int, np.ndarray], space: SearchSpace, sizes: Sequence[int]
    ) -> None:
        self.keys_by_depth, self.space, self._sizes = keys_by_depth, space, sizes

    def all_keys(self) -> np.ndarray:
        """Those of one layer after another."""
        return np.hstack([self.keys_by_depth[depth] for depth in self])

    def __getitem__(self, depth: int) -> np.ndarray:
        if depth not in self:
            if depth in range(len(self._sizes)) and self._sizes[int(depth)] > MOST_LISTED_STATES:
                raise LayerNotStoredError(
                    too_many_to_list(f"layer {depth}", self._sizes[int(depth)])
                )
            raise LayerNotStoredError(
                f"layer {depth!r} is not stored; "
                "search with max_layer_size_to_store=None to keep every layer that is reached"
            )
        return self.space.states_of(self.keys_by_depth[depth])

    def __contains__(self, depth: object) -> bool:
        return depth in self.keys_by_depth

    def __iter__(self) -> Iterator[int]:
        return iter(sorted(self.keys_by_depth))

    def __len__(self) -> int:
        return len(self.keys_by_depth)

    def __repr__(self) -> str:
        return f"<stored layers at depths {list(self)}>"


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    graph: Graph
    layer_sizes: list[int]
    layers: StoredLayers
    stop_reason: StopReason
    metrics: dict[str, Any] = field(default_factory=dict)
    layer_classes: list[int] | None = None

    @property
    def completed(self) -> bool:
        """Whether the search proved that it had found every state."""
        return self.stop_reason == "completed"

    @property
    def depth(self) -> int:
        """The greatest distance from the start that was reached."""
        return len(self.layer_sizes) - 1

    @property
    def eccentricity(self) -> int | None:
        """The greatest distance from the start that there is. None unless `completed`."""
        return self.depth if self.completed else None

    @cached_property
    def diameter(self) -> int | None:
        """The greatest distance between any two states, or None if this search does not show it.

        A completed search from one state of a Cayley graph does. `cp.diameter` takes any graph.
        """
        if not self.completed or self.layer_sizes[0] != 1 or 0 not in self.layers:
            return None
        is_cayley = is_cayley_graph(self.graph, self.layers[0][0], self.num_states)
        return self.depth if is_cayley else None

    @property
    def last_layer(self) -> np.ndarray:
        """The states at distance `depth`."""
        return self.layers[self.depth]

    @property
    def num_states(self) -> int:
        """The number of states that were found; all that there are only if `completed`."""
        return sum(self.layer_sizes)

    @property
    def mean(self) -> float | None:
        """The mean distance of a state from the start. None unless `completed`."""
        return float(self._moment(1)) if self.completed else None

    @property
    def variance(self) -> float | None:
        """The variance of that distance over all states. None unless `completed`."""
        return float(self._moment(2) - self._moment(1) ** 2) if self.completed else None

    def _moment(self, power: int) -> Fraction:
        total = sum(size * depth**power for depth, size in enumerate(self.layer_sizes))
        return Fraction(total, self.num_states)


Result = TypeVar("Result", bound=Findings)


def label(result: Findings) -> str:
    return printable(result.graph.title or describe(result.graph))


class Layer:
    """The states at one distance from the start, in the order of their hashes.

    `len(layer)` is free, and `state in layer` decodes nothing.

    Attributes:
        size: The number of its states, which unlike `len` may pass 2^63.
        classes: The number of their classes, if the search was asked for a symmetry by name.
    """

    def __init__(
        self, depth: int, size: int, keys: LayerKeys, space: SearchSpace, classes: int | None = None
    ) -> None:
        self.depth, self.size, self.classes = depth, size, classes
        self._keys = keys
        self._space = space
        self._was_read = False

    @property
    def states(self) -> np.ndarray:
        """The states, one for each row, with the user's labels."""
        return self._space.states_of(undecoded(self)[0])

    def chunks(self, size: int = _CHUNK_SIZE) -> Iterator[np.ndarray]:
        """The same rows in arrays of at most `size`, so that only one is in memory at a time."""
        most = checks.count_or_none(size, "size", least=1) or _CHUNK_SIZE
        self._was_read = True
        return map(self._space.states_of, self._keys.chunks(most))

    def __len__(self) -> int:
        if self.size > sys.maxsize:
            raise OverflowError(f"len() cannot give {self.size:,} states; use layer.size")
        return self.size

    def __bool__(self) -> bool:
        return True

    def __contains__(self, state: Any) -> bool:
        graph = self._space.graph
        batch = checked_state(graph, state, "the state")[None]
        if not self._space.has_keys_for(batch)[0]:
            check_zero_based(batch[0], graph.central_state, "the state")
            return False
        return bool(self._keys.contains(self._space.keys_of(batch))[0])

    def __iter__(self) -> Iterator[np.ndarray]:
        return chain.from_iterable(self.chunks())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.states, dtype)

    def __copy__(self) -> "Layer":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds all of its keys, as a file or a device cannot go with it."""
        if self._keys.spans_hosts:
            raise TypeError(
                "a layer that is sharded across hosts cannot be pickled by one of them; "
                "read its states on all hosts together, and pickle those"
            )
        keys, space = undecoded(self)
        return Layer, (self.depth, self.size, key_set(keys), space.without_tables(), self.classes)

    def __repr__(self) -> str:
        return f"Layer(depth={self.depth}, size={self.size})"


def undecoded(layer: Layer) -> tuple[np.ndarray, SearchSpace]:
    """A layer's keys and their space. It is no method, because keys are not public."""
    layer._was_read = True
    return layer._keys.to_numpy(), layer._space


def was_read(layer: Layer) -> bool:
    """Whether anyone has asked for all of its states."""
    return layer._was_read
