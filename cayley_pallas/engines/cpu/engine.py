"""The `cpu` engine: plans memory and tasks for the compiled phases."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from cayley_pallas.engines.cpu import dedup
from cayley_pallas.engines.cpu.merge import merge
from cayley_pallas.engines.cpu.moves import moves_of
from cayley_pallas.engines.cpu.pool import (
    ALL_HASHES,
    SCATTER_BLOCK,
    HashRange,
    Pool,
    add_keys,
    bytes_in_use,
    gather,
    most_pages,
    place_pool,
    plan_pool,
    slots_in_use,
)
from cayley_pallas.errors import OutOfMemoryError
from cayley_pallas.graphs.actions import Action
from cayley_pallas.keysets.keyset import KeySet, key_set
from cayley_pallas.runtime.pointers import Buffer, Run, address_of
from cayley_pallas.runtime.threads import run_tasks, thread_count

_WORDS_PER_LANE = 1 << 16  # Less work than this does not pay for waking a thread.
_WORDS_PER_TASK = 1 << 21  # Some milliseconds, so that Ctrl-C is seen at once.
_TASKS_PER_LANE = 4
_MIN_CANDIDATE_BYTES = 1 << 28  # for neighbours that are not yet deduplicated
_BYTES_PER_LANE = 1 << 23  # so that the threads' scratch is a small part of a memory limit
_NO_LIMIT = 1 << 62


@dataclass(frozen=True, slots=True)
class _HostKeys:
    """A Run, and the array that keeps its memory alive."""

    array: np.ndarray
    run: Run

    def part(self, start: int, size: int) -> "_HostKeys":
        address, stride, whole = self.run
        return _HostKeys(self.array, Run(address + 4 * start, stride, min(size, whole - start)))


class CpuEngine:
    """Runs one operation at a time: give each thread an engine of its own.

    Args:
        action: The generators.
        memory_bytes: An operation that could need more raises OutOfMemoryError before it begins.
    """

    def __init__(self, action: Action, memory_bytes: int | None = None) -> None:
        self._words = action.words
        self._generators = action.generators
        self._moves = moves_of(action)
        memory_bytes = memory_bytes or _NO_LIMIT
        self._threads = min(thread_count(), max(1, memory_bytes // _BYTES_PER_LANE))
        self.room = memory_bytes  # for an operation, with its result
        # In the pool, whose pages are not all full, and in the result.
        self.bytes_per_key = 11 * ((action.words + 1) // 2) + 4 * action.words
        self._pool_memory = Buffer()
        self._pool_bytes = self._scratch_bytes = 0  # The system supplies only what is touched.
        self._scratch = Buffer()

    @property
    def working_bytes(self) -> int:
        """The memory that the engine holds, apart from the key sets."""
        return self._pool_bytes + self._scratch_bytes

    def most_states(self) -> int:
        """The size of a frontier that surely fits, with a second that is being read."""
        return max(1, self.room // (self.bytes_per_key * self._generators + 8 * self._words))

    def step(self, frontier: KeySet, seen: Sequence[KeySet]) -> KeySet:
        self._check_room(frontier.count * self._generators)
        states = self._on_host(frontier)
        visited = [states if keys is frontier else self._on_host(keys) for keys in seen]
        piece = self._piece_size(frontier.count, sum(keys.count for keys in seen))
        new = self._distinct(states.part(0, piece), [], visited)
        for start in range(piece, frontier.count, piece):
            # The list is the only holder of the keys so far, so they are freed once pooled.
            found = [self._on_host(new)]
            del new
            new = self._distinct(states.part(start, piece), found, visited)
        return new

    def join(self, runs: Sequence[KeySet], seen: Sequence[KeySet], span: HashRange) -> KeySet:
        """The keys that are in some run and in none of `seen`. All must lie in `span`.

        With nothing seen, and all hashes as the span, the runs need not be sorted.
        """
        given, visited = (
            [self._on_host(keys) for keys in sets if keys.count] for sets in (runs, seen)
        )
        return self._distinct(None, given, visited, span)

    def _check_room(self, keys: int) -> None:
        if (needed := keys * self.bytes_per_key) > self.room:
            raise OutOfMemoryError(
                f"the cpu engine may need {needed:,} bytes for {keys:,} states, "
                f"and has {self.room:,}"
            )

    def union(self, first: KeySet, second: KeySet) -> KeySet:
        self._check_room(most := first.count + second.count)
        given = [self._on_host(first), self._on_host(second)]
        if most * self._words > _WORDS_PER_LANE:
            return self._distinct(None, given, [])
        planes = np.empty((self._words, most), np.uint32)
        out = Run(address_of(planes), most, most)
        return key_set(planes[:, : merge(given[0].run, given[1].run, out, self._words)])

    def _on_host(self, keys: KeySet) -> _HostKeys:
        array = keys.to_numpy()
        if array.dtype != np.uint32 or array.shape != (self._words, keys.count):
            raise TypeError(f"expected {self._words} planes of {keys.count} uint32 words")
        if array.strides[1] != 4:
            array = np.ascontiguousarray(array)
        return _HostKeys(array, Run(address_of(array), array.strides[0] // 4, int(keys.count)))

    def _piece_size(self, frontier: int, seen: int) -> int:
        """How many states to expand at once."""
        record = 8 * ((self._words + 1) // 2)
        # Each piece reads the visited keys again. In proportion to them, that stays linear.
        budget = max(_MIN_CANDIDATE_BYTES, 3 * record * seen)
        pieces = -(-frontier * self._generators * record // budget)
        return max(1, -(-frontier // max(1, pieces)))

    def _distinct(
        self,
        frontier: _HostKeys | None,
        given: list[_HostKeys],
        visited: list[_HostKeys],
        span: HashRange = ALL_HASHES,
    ) -> KeySet:
        """The frontier's neighbours and the given keys, less the visited. Empties `given`."""
        keys = sum(each.run.size for each in given)
        if frontier is not None:
            keys += frontier.run.size * self._generators
        pool = self._new_pool(keys, self._lanes(keys), span=span)
        if frontier is not None:
            self._expand(pool, frontier)
        if given:
            self._add(pool, given, keys)
            given.clear()
        return self._collect(pool, visited)

    def _lanes(self, keys: int) -> int:
        return max(1, min(self._threads, keys * self._words // _WORDS_PER_LANE))

    def _tasks(self, keys: int, lanes: int) -> int:
        least = 1 if lanes == 1 else lanes * _TASKS_PER_LANE
        return max(least, keys * self._words // _WORDS_PER_TASK)

    def _new_pool(self, keys: int, lanes: int, span: HashRange = ALL_HASHES) -> Pool:
        pool, size = plan_pool(keys, self._words, lanes, span)
        address = self._pool_memory.reserve(size)
        self._pool_memory.zero(pool.links)
        return place_pool(pool, address)

    def _lane_scratch(self, lanes: int, size: int) -> range:
        """The address of `size` bytes for each lane, on cache lines of their own."""
        size = (size + 127) & -64
        address = self._scratch.reserve(size * lanes)
        self._scratch_bytes = max(self._scratch_bytes, size * lanes)
        return range(address, address + size * lanes, size)

    def _expand(self, pool: Pool, frontier: _HostKeys) -> None:
        scratch = self._lane_scratch(pool.lanes, self._moves.scratch_bytes)
        count = frontier.run.size
        size = max(1, -(-count // self._tasks(count * self._generators, pool.lanes)))

        def work(task: int, lane: int) -> None:
            self._moves.expand(pool, lane, frontier.part(task * size, size).run, scratch[lane])

        run_tasks(work, -(-count // size), pool.lanes)

    def _add(self, pool: Pool, given: list[_HostKeys], total: int) -> None:
        scratch = self._lane_scratch(pool.lanes, 8 * SCATTER_BLOCK)
        size = max(1, -(-total // self._tasks(total, pool.lanes)))
        parts = [
            keys.part(start, size) for keys in given for start in range(0, keys.run.size, size)
        ]

        def work(task: int, lane: int) -> None:
            add_keys(pool, lane, parts[task].run, scratch[lane])

        run_tasks(work, len(parts), pool.lanes)

    def _collect(self, pool: Pool, visited: list[_HostKeys]) -> KeySet:
        """Sorts every bucket, then joins them. A task is a range of buckets."""
        buckets, pages = 1 << pool.bucket_bits, most_pages(pool)
        self._pool_bytes = max(self._pool_bytes, bytes_in_use(pool))
        tasks = min(buckets, self._tasks(slots_in_use(pool), pool.lanes))
        scratch = self._lane_scratch(pool.lanes, dedup.scratch_bytes(pool, pages))
        bounds = [task * buckets // tasks for task in range(tasks + 1)]
        # The visited runs, then the number of keys that each bucket keeps.
        table = np.empty(3 * len(visited) + buckets, np.int64)
        table[:-buckets] = [field for keys in visited for field in keys.run]
        seen = address_of(table)
        kept = seen + 24 * len(visited)
        sizes = [0] * tasks

        def sort(task: int, lane: int) -> None:
            first, last = bounds[task : task + 2]
            sizes[task] = dedup.deduplicate(
                pool, first, last, seen, len(visited), kept, pages, scratch[lane]
            )

        run_tasks(sort, tasks, pool.lanes)
        starts = [0, *accumulate(sizes)]
        count = starts[-1]
        planes = np.empty((self._words, count), np.uint32)
        address = address_of(planes)

        def join(task: int, lane: int) -> None:
            out = Run(address + 4 * starts[task], count, sizes[task])
            gather(pool, bounds[task], bounds[task + 1], kept, out, scratch[lane])

        run_tasks(join, tasks, pool.lanes)
        return key_set(planes)
