"""Depth-first search over the canonical sequences of one length, in batches, on all cores.

The canonical word of an element is its shortest, and of those the first in the order of the moves
(shortlex). Every subword of it is canonical too, so an automaton rejects a word as soon as its last
few moves are not. That prunes moves that cancel or merge, and all but one order of commuting ones.

An *edge* is a state of a batch and a move, as `state << 32 | move`. Edges are pruned before any
is followed, so most states are never written out. Memory is a batch for each level and core.
"""

import heapq
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import NamedTuple, Protocol

import numpy as np

from cayley_pallas.runtime.allowance import afford, how_many
from cayley_pallas.runtime.native.compiling import entry_point
from cayley_pallas.runtime.threads import run_tasks, thread_count
from cayley_pallas.runtime.timing import Deadline

# Entries of the products that one length may take. Pairs of moves are worth the most.
_ENTRIES_FOR_PAIRS, _ENTRIES = 1 << 24, 1 << 22
_LONGEST_SUFFIX = 24
MOVE_MASK = (1 << 32) - 1
_EDGES_AT_ONCE, _ENTRIES_AT_ONCE = 1 << 16, 1 << 18


@dataclass(frozen=True, eq=False)
class Automaton:
    """A *node* of it stands for the last few moves, and node 0 for the empty word."""

    transitions: np.ndarray  # (nodes, moves) the next node, or -1 if the move is rejected
    _words: dict[int, float] = field(default_factory=dict, init=False)  # by length

    def accepted(self, nodes: np.ndarray, first: int, last: int) -> np.ndarray:
        """The edges that it accepts from a range of states, each of which is at a node."""
        edges = np.empty((last - first) * self.transitions.shape[1] + 1, np.int64)
        return edges[: _list_accepted(self.transitions, nodes, first, last, edges)]

    def after(self, nodes: np.ndarray, edges: np.ndarray) -> np.ndarray:
        """The nodes that some accepted edges lead to. Staying put leads to node 0."""
        reached = np.empty(len(edges), np.int32)
        _advance(self.transitions, nodes, edges, reached)
        return reached

    def words(self, length: int) -> float:
        """How many words of this length it accepts."""
        if length not in self._words:
            nodes, moves = np.nonzero(self.transitions >= 0)
            targets = self.transitions[nodes, moves]
            ends: np.ndarray = np.zeros(len(self.transitions))
            ends[0] = 1
            for _ in range(length):
                ends = np.bincount(targets, ends[nodes], len(ends))
            self._words[length] = float(ends.sum())
        return self._words[length]

    @cached_property
    def branching(self) -> float:
        """The branching factor: how many moves it accepts after a long word."""
        return max(1.0, (self.words(16) / max(1.0, self.words(12))) ** 0.25)


def _canonical_sequences(moves: np.ndarray, keeps_ties: bool) -> Automaton:
    """From a breadth-first search of the group, as deep as is cheap."""
    generators, degree = moves.shape
    afford(generators * (6 * degree + 250))
    elements = np.arange(degree, dtype=moves.dtype)[None]
    seen = {elements.tobytes(): (0, 0)}
    rows: list[np.ndarray] = []
    # For each word of the newest length, the row of that word without its first move.
    inherited = np.zeros((1, generators), np.int32)
    for length in count(1):
        afford()
        words, tried = np.nonzero(inherited >= 0)
        products = elements[words[:, None], moves[tried]]
        numbered = enumerate(products.view(f"V{products[0].nbytes}").ravel().tolist())
        own = ((key, (length, 0 if keeps_ties else at)) for at, key in numbered)
        is_new = [seen.setdefault(key, place) == place for key, place in own]
        row = np.full_like(inherited, -1)
        words, tried, elements = words[is_new], tried[is_new], products[is_new]
        row[words, tried] = suffixes = inherited[words, tried]
        rows.append(row)
        table = np.concatenate(rows)
        candidates = int((table >= 0).sum(axis=1)[suffixes].sum())
        budget = (_ENTRIES_FOR_PAIRS if length == 1 else _ENTRIES) >> 5 * keeps_ties
        # A product is held twice, and has an entry in `seen`.
        most = how_many(6 * degree + 250, budget // max(degree, 32))
        if not candidates or candidates > most or length == _LONGEST_SUFFIX:
            break
        row[words, tried] = len(table) + np.arange(len(words))
        inherited = np.concatenate(rows)[suffixes]
    return Automaton(table)


class MoveTable(NamedTuple):
    images: np.ndarray  # (moves + 1, n) uint16. The last row is the identity, and leads to a root.
    automaton: Automaton

    @property
    def nbytes(self) -> int:
        return self.images.nbytes + self.automaton.transitions.nbytes

    def staying(self, count: int) -> np.ndarray:
        """The edges that lead from each of this many states to itself."""
        return np.arange(count, dtype=np.int64) << 32 | len(self.images) - 1

    def follow(self, states: np.ndarray, edges: np.ndarray) -> np.ndarray:
        reached = np.empty((len(edges), states.shape[1]), np.uint16)
        _follow(self.images, states, edges, reached)
        return reached


def move_table(generators: np.ndarray, keeps_ties: bool = False) -> MoveTable:
    """With `keeps_ties`, a small automaton that rejects only words which are not shortest.

    That is for a beam, which holds one word for a state, and maybe not the canonical one.
    """
    images = np.empty((len(generators) + 1, generators.shape[1]), np.uint16)
    images[:-1], images[-1] = generators, np.arange(generators.shape[1])
    return MoveTable(images, _canonical_sequences(images[:-1], keeps_ties))


class Heuristic(Protocol):
    """An admissible lower bound, in the form of a test that prunes."""

    def keep(self, states: np.ndarray, edges: np.ndarray, moves_left: int) -> np.ndarray:
        """Those of the edges, in their order, from whose ends a target may be this many moves off.

        No shorter path exists, so an edge whose end is nearer may be dropped too. Several threads
        call this at once. It may write over `edges`.
        """
        ...


class Found(NamedTuple):
    root: np.ndarray
    path: list[int]
    end: np.ndarray


@dataclass(frozen=True, eq=False)
class _Level:
    states: np.ndarray
    nodes: np.ndarray  # of the automaton
    parents: "_Level | None"
    edges: np.ndarray  # from the parents


@dataclass(frozen=True, order=True)
class _Work:
    """Edges that are still to be followed, or without a batch, the roots from `place[0]` on."""

    place: tuple[int, ...]  # in the order of a search on one core
    batch: _Level | None = field(default=None, compare=False)
    edges: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64), compare=False)


# Takes states, their edges, and the moves that are left after those. Returns the edges to keep,
# in their order, and may write over the array.
Prune = Callable[[np.ndarray, np.ndarray, int], np.ndarray]


class DepthFirstSearch:
    """Finds the first word that `prune` keeps to its end. The number of cores plays no part.

    Args:
        roots: Each gives a batch of states to begin at.
        most_edges: For one call of `prune`, if that is slow.
    """

    def __init__(
        self,
        moves: MoveTable,
        roots: Sequence[Callable[[], np.ndarray]],
        length: int,
        prune: Prune,
        most_edges: int | None = None,
    ) -> None:
        self._moves, self._roots, self._length, self._prune = moves, roots, length, prune
        self._waiting, self._busy, self._stopped = [_Work((0,))], 0, False
        self._changed = threading.Condition()
        self._best: tuple[int, ...] = (len(roots),)
        self.found: Found | None = None
        count, degree = moves.images.shape
        # A core holds a batch at each level, with its edges, and prunes those of one.
        afford(each := (length + 1) * (2 * degree + 8 * count + 16) + 24 * count)
        self._threads = how_many(each, thread_count())
        most = min(
            min(most_edges or _EDGES_AT_ONCE, _EDGES_AT_ONCE) // count, _ENTRIES_AT_ONCE // degree
        )
        self._batch = how_many(each * self._threads, most)

    def run(self, deadline: Deadline, report: Callable[[], None]) -> bool:
        """Whether it has ended. If not, another call goes on; but not after an exception."""

        def work(_: int, thread: int) -> None:
            try:
                while item := self._take(deadline):
                    self._put(item, *self._visit(item))
                    if not thread:
                        report()
            finally:
                with self._changed:
                    self._stopped = True
                    self._changed.notify_all()

        self._stopped = False
        run_tasks(work, self._threads, self._threads)
        return not self._has_work()

    def _has_work(self) -> bool:
        return bool(self._waiting) and self._waiting[0].place < self._best

    def _take(self, deadline: Deadline) -> _Work | None:
        with self._changed:
            while not self._stopped and self._busy and not self._has_work():
                self._changed.wait(0.1)  # Without a timeout, Windows would hide Ctrl-C.
            if self._stopped or not self._has_work() or deadline.has_passed:
                return None
            item, size = heapq.heappop(self._waiting), self._batch
            if item.batch is None or len(item.edges) > size:
                after = (*item.place[:-1], item.place[-1] + 1)
                heapq.heappush(self._waiting, _Work(after, item.batch, item.edges[size:]))
                self._changed.notify()
            self._busy += 1
            return _Work(item.place, item.batch, item.edges[:size])

    def _visit(self, item: _Work) -> tuple[_Level, np.ndarray]:
        """The states that some edges lead to, and those of their own edges that are kept."""
        moves, parents = self._moves, item.batch
        if parents is None:
            states = self._roots[item.place[0]]()
            nodes, edges = np.zeros(len(states), np.int32), moves.staying(len(states))
        else:
            states = moves.follow(parents.states, item.edges)
            nodes = moves.automaton.after(parents.nodes, item.edges)
            edges = moves.automaton.accepted(nodes, 0, len(nodes))
        batch = _Level(states, nodes, parents, item.edges)
        return batch, self._prune(states, edges, self._length + 1 - len(item.place)).copy()

    def _put(self, item: _Work, batch: _Level, edges: np.ndarray) -> None:
        with self._changed:
            self._busy -= 1
            if edges.size and len(item.place) <= self._length:
                heapq.heappush(self._waiting, _Work((*item.place, 0), batch, edges))
            elif edges.size and item.place < self._best:
                self._best, self.found = item.place, self._traced(batch, edges[:1])
            self._changed.notify_all()

    def _traced(self, batch: _Level, edges: np.ndarray) -> Found:
        end, edge, path = self._moves.follow(batch.states, edges)[0], int(edges[0]), []
        while batch.parents is not None:
            path.append(edge & MOVE_MASK)
            edge, batch = int(batch.edges[edge >> 32]), batch.parents
        return Found(batch.states[edge >> 32], path[::-1], end)


@entry_point
def _follow(images: np.ndarray, states: np.ndarray, edges: np.ndarray, reached: np.ndarray) -> None:
    for at in range(len(edges)):
        state, move = np.uint64(edges[at] >> 32), np.uint64(edges[at] & MOVE_MASK)
        for point in range(states.shape[1]):
            reached[at, point] = states[state, images[move, point]]


@entry_point
def _advance(
    transitions: np.ndarray, nodes: np.ndarray, edges: np.ndarray, reached: np.ndarray
) -> None:
    for at in range(len(edges)):
        move = edges[at] & MOVE_MASK
        reached[at] = (
            transitions[nodes[edges[at] >> 32], move] if move < transitions.shape[1] else 0
        )


@entry_point
def _list_accepted(
    transitions: np.ndarray, nodes: np.ndarray, first: int, last: int, edges: np.ndarray
) -> int:
    count = np.uint64(0)
    for state in range(first, last):
        node = np.uint64(nodes[state])
        for move in range(transitions.shape[1]):
            edges[count] = state << 32 | move
            count += np.uint64(transitions[node, move] >= 0)
    return int(count)
