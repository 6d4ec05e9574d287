"""Builds, stores and reads distances as a few bitmaps: *plane* k holds bit k of each distance.

Of a saved table, only checked copies of its pages are ever used.

Its file is a container with `graph`, `starts` (in the order of their keys) and `layer_sizes`, and
the arrays `generators`, those of its layout or ranks, and `checksums`, of shape (planes, pages).
The planes are its tail, in whole pages of 4,096 bytes.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from cayley_pallas.errors import InputError
from cayley_pallas.files.container import Tail
from cayley_pallas.graphs.space import SearchSpace
from cayley_pallas.methods.bitmap.distances import descent
from cayley_pallas.methods.bitmap.distances.descent import PAGE_WORDS, checksums_of
from cayley_pallas.methods.bitmap.frame import whole_frame
from cayley_pallas.methods.bitmap.layer import BitLayer
from cayley_pallas.methods.bitmap.layout import BitLayout
from cayley_pallas.methods.bitmap.plan import Plan
from cayley_pallas.methods.bitmap.ranked.choose import restored_ranks
from cayley_pallas.methods.bitmap.ranked.ranks import Ranks
from cayley_pallas.methods.bitmap.rows.tables import RowTables, tables_for
from cayley_pallas.methods.bitmap.saved import layout_arrays, restored_plan
from cayley_pallas.runtime.file_io import AnyPath, failure_to_read
from cayley_pallas.runtime.host_memory import free_host_bytes
from cayley_pallas.runtime.native.intrinsics import address_of
from cayley_pallas.runtime.threads import run_tasks, thread_count
from cayley_pallas.sets.bits.bitset import WORD_BITS

PAGE_BYTES = 4 * PAGE_WORDS
_PAGES_AT_ONCE = 1 << 12
_WORDS_AT_ONCE = 1 << 17
_MOVES_AT_ONCE, _RANKS_AT_ONCE = 1 << 15, 1 << 14


@dataclass(eq=False)
class Pages:
    """Where pages lie in memory. They stay there for as long as this object lives."""

    addresses: np.ndarray  # (pages, planes) int64, with 0 for a page that has not been read
    memory: list[np.ndarray] = field(default_factory=list)
    room: int = 0  # How many more bytes it may take.


class StoredPlanes:
    """Threads need no lock: two may read one page, and then either copy serves."""

    def __init__(self, path: AnyPath, tail: Tail, checksums: np.ndarray) -> None:
        self._path, self._tail, self.checksums = path, tail, checksums
        self.pages = self._no_pages()

    def with_pages(self, wanted: np.ndarray) -> Pages:
        """Reads these too. Once half of the free memory is taken, it forgets all others."""
        if (pages := self.pages).room < 0:
            pages = self.pages = self._no_pages()
        wanted = np.unique(wanted)
        for plane in range(len(self.checksums)):
            pages.memory.append(words := self._read(plane, wanted))
            pages.addresses[wanted, plane] = address_of(words) + PAGE_BYTES * np.arange(len(wanted))
            pages.room -= words.nbytes
        return pages

    def whole(self) -> list[np.ndarray]:
        planes, pages = self.checksums.shape
        parts = np.split(np.arange(pages), range(_PAGES_AT_ONCE, pages, _PAGES_AT_ONCE))
        return [np.concatenate([self._read(p, part) for part in parts]) for p in range(planes)]

    def _no_pages(self) -> Pages:
        return Pages(np.zeros(self.checksums.shape[::-1], np.int64), room=free_host_bytes() // 2)

    def _read(self, plane: int, wanted: np.ndarray) -> np.ndarray:
        offsets = (plane * self.checksums.shape[1] + wanted) * PAGE_BYTES
        with failure_to_read(self._path):
            data = b"".join([self._tail.read(offset, PAGE_BYTES) for offset in offsets.tolist()])
        words = np.frombuffer(data, "<u4", len(data) // 4)
        if not np.array_equal(checksums_of(words), self.checksums[plane, wanted]):
            raise InputError(
                f"{self._path} is damaged, or has changed since it was opened: "
                "some of its distances are not as written"
            )
        return words


class DistancePlanes:
    """`words` has one array for each plane, unless they are `stored` in a file."""

    def __init__(
        self, plan: Plan | Ranks, words: list[np.ndarray], stored: StoredPlanes | None = None
    ) -> None:
        self.plan, self.words, self._stored = plan, words, stored
        self.layout: BitLayout = plan if isinstance(plan, Ranks) else plan.layout
        self.is_exact = not isinstance(plan, Ranks) or plan.is_exact  # Each bit has a state.
        self.pages = -(-self.layout.bytes // PAGE_BYTES)
        self._start_indices: np.ndarray | None = None

    @property
    def bits(self) -> int:
        return len(self._stored.checksums if self._stored else self.words)

    def whole(self) -> list[np.ndarray]:
        return self._stored.whole() if self._stored else self.words

    def record(self) -> tuple[dict[str, np.ndarray], list[np.ndarray]]:
        """The arrays and the tail of a file."""
        words = self.whole()
        sums = [descent.checksums_of(plane) for plane in words]
        checksums = np.array(sums, np.int64).reshape(len(sums), self.pages)
        plan = self.plan
        arrays = plan.arrays if isinstance(plan, Ranks) else layout_arrays(plan.layout)
        return {**arrays, "checksums": checksums}, words

    def enter(self, layer: BitLayer, depth: int, steps_to_undo: int | None) -> None:
        """Takes the layers in turn. It has only as many planes as tell a parent."""
        if planes_for(depth, steps_to_undo) > len(self.words):
            self.words.append(np.zeros(self.pages * PAGE_WORDS, np.uint32))
        planes = [plane for bit, plane in enumerate(self.words) if depth >> bit & 1]
        cuts = [*layer.cuts(_WORDS_AT_ONCE)] if planes else []

        def enter_cut(task: int, worker: int) -> None:
            blocks, words = layer.stretch(cuts[task])
            for plane in planes:
                descent.or_blocks(plane, blocks, np.ascontiguousarray(words))

        run_tasks(enter_cut, len(cuts), thread_count())

    def walk_down(
        self, some: np.ndarray, starts: np.ndarray, diameter: int, with_paths: bool
    ) -> tuple[np.ndarray, list[list[int]], np.ndarray] | None:
        """The depth of each key, or -1; and if wanted, the paths and which start each is from.

        None means that the planes are wrong.
        """
        indices = self.layout.indices_of(some)
        depths, known = np.full(len(indices), -1), np.flatnonzero(indices >= 0)
        indices, found = indices[known], np.zeros(len(known), np.int64)
        moves = np.empty((len(known) * with_paths, diameter), np.int32)
        if self._start_indices is None:
            self._start_indices = self.layout.indices_of(starts)
        self._descend(diameter, indices, found, moves)
        if (found < 0).any():
            return None
        if not self.is_exact:
            # A rank that the search never met reads as 0, and has no parent.
            is_met = (found > 0) | np.isin(indices, self._start_indices)
            known, indices, found = known[is_met], indices[is_met], found[is_met]
            moves = moves[is_met] if with_paths else moves
        paths = [row[:depth][::-1].tolist() for row, depth in zip(moves, found, strict=False)]
        depths[known] = found
        if not with_paths:
            return depths, paths, known[:0]
        order = self._start_indices.argsort()
        origins = self._start_indices.searchsorted(indices, sorter=order)
        return depths, paths, order.take(origins, mode="clip")

    def _descend(self, diameter: int, *given: np.ndarray) -> None:
        """`given` are the indices, depths and moves of `descent.descend`."""
        plan, stored, size = self.plan, self._stored, _MOVES_AT_ONCE // (diameter + 1) + 1
        if isinstance(plan, Ranks):
            size = _RANKS_AT_ONCE
            walk = partial(descent.descend_by_ranks, plan.backward, self._residues, 1 << self.bits)
        else:
            bits = plan.layout.shape.lanes * WORD_BITS, plan.layout.stride * WORD_BITS
            tables = self.tables

            def in_blocks(diameter: int, *part: np.ndarray) -> None:
                walks = np.full((len(part[0]), 3), descent.UNREAD, np.int64)
                pages = stored.pages if stored else self._lent
                rest = *part, walks
                while descent.descend(tables, pages.addresses, *bits, diameter, *rest):
                    assert stored
                    wanted = walks[:, descent.WANTED]
                    pages = stored.with_pages(wanted[wanted >= 0])

            walk = partial(in_blocks)

        def run(task: int, worker: int) -> None:
            walk(diameter, *(array[task * size : (task + 1) * size] for array in given))

        run_tasks(run, -(-len(given[0]) // size), thread_count())

    def _residues(self, indices: np.ndarray) -> np.ndarray:
        pages, residues = self._stored.pages if self._stored else self._lent, np.empty_like(indices)
        descent.read_residues(pages.addresses, indices, residues)
        while self._stored and len(unread := np.flatnonzero(residues == descent.UNREAD)):
            pages = self._stored.with_pages(indices[unread] // (WORD_BITS * PAGE_WORDS))
            descent.read_residues(pages.addresses, indices[unread], more := np.empty_like(unread))
            residues[unread] = more
        return residues

    @cached_property
    def tables(self) -> RowTables:
        """Built on first use, when the search has let go of its own."""
        assert isinstance(self.plan, Plan)
        return tables_for(self.plan)

    @cached_property
    def _lent(self) -> Pages:
        firsts = np.array([address_of(plane) for plane in self.words], np.int64)
        return Pages(PAGE_BYTES * np.arange(self.pages)[:, None] + firsts, self.words)

    def __getstate__(self) -> dict[str, object]:
        state = {name: value for name, value in vars(self).items() if name != "_lent"}  # addresses
        return state | {"words": self.whole(), "_stored": None}


def planes_for(depth: int, steps_to_undo: int | None) -> int:
    """A state has edges from the layer before, its own, and `steps_to_undo` later ones."""
    return (depth if steps_to_undo is None else min(depth, steps_to_undo + 1)).bit_length()


def restored_planes(
    space: SearchSpace,
    starts: np.ndarray,
    arrays: Mapping[str, np.ndarray],
    path: AnyPath,
    tail: Tail,
) -> DistancePlanes:
    """Raises ValueError or LookupError if they are not what `record` gave."""
    plan: Plan | Ranks
    if "blocks" in arrays:
        plan = restored_plan(whole_frame(space, starts), starts, arrays)
    else:
        plan = restored_ranks(space, starts, arrays)
    checksums = arrays["checksums"]
    planes = DistancePlanes(plan, [], StoredPlanes(path, tail, checksums.astype(np.int64)))
    fits = checksums.shape[1:] == (planes.pages,) and checksums.size * PAGE_BYTES == tail.size
    if not fits or len(checksums) > 62:
        raise ValueError("the checksums do not fit the layout")
    # They prove that the layout's rows and words are subgroups, or that the ranks are the group's.
    _ = plan.backward if isinstance(plan, Ranks) else planes.tables
    return planes
