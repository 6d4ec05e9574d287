"""The `cpu` engine: plans memory and tasks for the compiled phases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

import numpy as np

from cayley_pallas.engines.cpu import dedup
from cayley_pallas.engines.cpu.memory import Buffer, Run, address_of
from cayley_pallas.engines.cpu.merge import merge
from cayley_pallas.engines.cpu.moves import Moves, moves_of
from cayley_pallas.engines.cpu.pool import (
    SCATTER_BLOCK,
    Pool,
    add_keys,
    bytes_in_use,
    gather,
    most_pages,
    place_pool,
    plan_pool,
    slots_in_use,
)
from cayley_pallas.engines.cpu.sieve import Sieve, sieve_for
from cayley_pallas.engines.cpu.threads import run_tasks, thread_count
from cayley_pallas.engines.interface import KeySet
from cayley_pallas.graphs.actions import Action

_WORDS_PER_LANE = 1 << 16  # Less work than this does not pay for waking a thread.
_WORDS_PER_TASK = 1 << 21  # Some milliseconds, so that Ctrl-C is seen at once.
_TASKS_PER_LANE = 4
_MIN_CANDIDATE_BYTES = 1 << 28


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
        threads: The most threads to use. The default is one for each core.
        candidate_bytes: The most memory for neighbours that are not yet deduplicated; a
            frontier with more is taken in pieces. The default grows with the layers.
        search_from: See `registry.create_engine`. It allows a `Sieve`.
    """

    def __init__(
        self,
        action: Action,
        *,
        threads: int | None = None,
        candidate_bytes: int | None = None,
        search_from: KeySet | None = None,
    ) -> None:
        self._words = action.words
        self._generators = action.generators
        self._moves = moves_of(action)
        self._threads = threads or thread_count()
        self._candidate_bytes = candidate_bytes
        self._sieve = None if search_from is None else sieve_for(action, search_from)
        self._growth = 1.0  # of the last layer
        self._pool_memory = Buffer()
        self._pool_bytes = self._scratch_bytes = 0  # The system supplies only what is touched.
        self._scratch = Buffer()

    @property
    def working_bytes(self) -> int:
        """The memory that the engine holds, apart from the key sets."""
        bitmap = self._sieve.bytes_held if self._sieve else 0
        return self._pool_bytes + self._scratch_bytes + bitmap

    def step(self, frontier: KeySet, seen: Sequence[KeySet]) -> KeySet:
        if self._sieve and self._sieve.pays_for(frontier.count, sum(keys.count for keys in seen)):
            new = self._sifting_step(self._sieve, frontier, seen)
        else:
            new = self._sorting_step(frontier, seen)
        self._growth = new.count / max(1, frontier.count)
        return new

    def _sifting_step(self, sieve: Sieve, frontier: KeySet, seen: Sequence[KeySet]) -> KeySet:
        if not sieve.continues_from(frontier):
            for keys in seen:
                lanes = self._lanes(keys.count)
                self._in_parts(self._on_host(keys), sieve.mark, lanes, sieve.scratch_bytes)
        candidates = frontier.count * self._generators
        most = min(candidates, sieve.unmarked)
        expected = min(most, int(frontier.count * self._growth))
        pool = self._new_pool(expected, self._lanes(candidates), most)
        self._expand(pool, self._on_host(frontier), sieve)
        new = self._collect(pool, [])
        sieve.finish(new)
        return new

    def _sorting_step(self, frontier: KeySet, seen: Sequence[KeySet]) -> KeySet:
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

    def union(self, first: KeySet, second: KeySet) -> KeySet:
        given, most = [self._on_host(first), self._on_host(second)], first.count + second.count
        if most * self._words > _WORDS_PER_LANE:
            return self._distinct(None, given, [])
        planes = np.empty((self._words, most), np.uint32)
        out = Run(address_of(planes), most, most)
        return KeySet(planes, merge(given[0].run, given[1].run, out, self._words))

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
        budget = self._candidate_bytes or max(_MIN_CANDIDATE_BYTES, 3 * record * seen)
        pieces = -(-frontier * self._generators * record // budget)
        return max(1, -(-frontier // max(1, pieces)))

    def _distinct(
        self, frontier: _HostKeys | None, given: list[_HostKeys], visited: list[_HostKeys]
    ) -> KeySet:
        """The frontier's neighbours and the given keys, less the visited. Empties `given`."""
        keys = sum(each.run.size for each in given)
        if frontier is not None:
            keys += frontier.run.size * self._generators
        pool = self._new_pool(keys, self._lanes(keys))
        if frontier is not None:
            self._expand(pool, frontier, self._moves)
        while given:
            self._in_parts(given.pop(), partial(add_keys, pool), pool.lanes, 8 * SCATTER_BLOCK)
        return self._collect(pool, visited)

    def _lanes(self, keys: int) -> int:
        return max(1, min(self._threads, keys * self._words // _WORDS_PER_LANE))

    def _tasks(self, keys: int, lanes: int) -> int:
        least = 1 if lanes == 1 else lanes * _TASKS_PER_LANE
        return max(least, keys * self._words // _WORDS_PER_TASK)

    def _new_pool(self, keys: int, lanes: int, most: int = 0) -> Pool:
        pool, size = plan_pool(keys, self._words, lanes, most)
        address = self._pool_memory.reserve(size)
        self._pool_memory.zero(pool.links)
        return place_pool(pool, address)

    def _lane_scratch(self, lanes: int, size: int) -> range:
        """The address of `size` bytes for each lane, on cache lines of their own."""
        size = (size + 127) & -64
        address = self._scratch.reserve(size * lanes)
        self._scratch_bytes = max(self._scratch_bytes, size * lanes)
        return range(address, address + size * lanes, size)

    def _in_parts(
        self,
        keys: _HostKeys,
        work: Callable[[int, Run, int], object],
        lanes: int,
        scratch_bytes: int,
        cost_per_key: int = 1,
    ) -> None:
        """Calls `work(lane, part, scratch)` for parts of the keys."""
        scratch, count = self._lane_scratch(lanes, scratch_bytes), keys.run.size
        size = max(1, -(-count // self._tasks(count * cost_per_key, lanes)))

        def run(task: int, lane: int) -> None:
            work(lane, keys.part(task * size, size).run, scratch[lane])

        run_tasks(run, -(-count // size), lanes)

    def _expand(self, pool: Pool, frontier: _HostKeys, moves: Moves | Sieve) -> None:
        work = partial(moves.expand, pool)
        self._in_parts(frontier, work, pool.lanes, moves.scratch_bytes, self._generators)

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
        return KeySet(planes, count)
