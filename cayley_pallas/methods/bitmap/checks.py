"""Checks a sweep: the host recomputes a few of its blocks, and compares them with the engine's.

A bitmap ends full even if a layer was wrong, so comparing the total with the group's says little.

It checks every sweep on a device; on the CPU once early, when no wrong bit can hide, and then at
intervals. It takes the target at the highest address, and seeded random ones, at times among those
that the sweep skips. On several devices, at least one has a source on another, which is read where
it is held. Those blocks might miss a rare route, so the Pallas kernel first sweeps random bits
along every route.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from cayley_pallas.errors import SelfCheckError
from cayley_pallas.methods.bitmap.engine import Sweeper, SweepTask
from cayley_pallas.methods.bitmap.plan import Plan
from cayley_pallas.methods.bitmap.saved import layout_arrays
from cayley_pallas.selfcheck.audit import Audit
from cayley_pallas.selfcheck.blocks import BlockOracle
from cayley_pallas.selfcheck.steps import ON_CPU
from cayley_pallas.sets.bits.bitset import BitSet, counted

PASSED = ["valid", "unvisited", "complete", "reached", "counted"]
_EARLY_STEP = 1 << 10  # The CPU is checked once while the ball is sparse, and no bit can hide.
_MOVES_BETWEEN_CHECKS = 1 << 29  # of a word, on the CPU: 0.2 s, where a check takes 2 to 5 ms
_MOVES_OF_A_CHECK, _MOST_BLOCKS = 1 << 16, 4
_TURNS = 4  # One check in this many may take blocks that the sweep has left out.
_TRIAL_MOVES = 1 << 24  # of a word: about a second. Past that, only some rows of each block count.
_LEAST_SHARE = 1 / 16  # of the rows, which still meets each register
_WORDS_AT_ONCE, _WORDS_AMONG_HOSTS = 1 << 20, 1 << 23


class Recomputed(NamedTuple):
    what: str
    blocks: np.ndarray
    before: np.ndarray  # their words
    expected: np.ndarray  # and after the sweep


class SweepChecker:
    """A device is checked in every sweep, and the CPU at intervals."""

    def __init__(self, plan: Plan, audit: Audit) -> None:
        self._plan, self._audit, self._random = plan, audit, np.random.default_rng(0)
        self._least_candidates, self._moves_owed, self._turn = _EARLY_STEP, 0, 0
        self._blocks = min(max(2, _MOVES_OF_A_CHECK // self._moves_of_a_block), _MOST_BLOCKS)

    @property
    def _moves_of_a_block(self) -> int:
        return self._plan.layout.stride * self._plan.sources.shape[1]

    @cached_property
    def _oracle(self) -> BlockOracle:
        layout = self._plan.layout
        return BlockOracle(layout_arrays(layout), layout.frame.points.generators)

    def try_out(self, sweeper: Sweeper) -> None:
        with self._audit.timed():
            _try_routes(sweeper, self._plan, self._oracle)

    def before(
        self, sweeper: Sweeper, task: SweepTask, engine: str, frontier: int, depth: int
    ) -> Recomputed | None:
        """`frontier` is 0 for a layer that is found again, as its size is the better check."""
        if engine == "cpu" and not (len(task.targets) and self._is_due(task, frontier)):
            return None
        with self._audit.timed():
            self._turn += 1
            blocks = self._chosen(sweeper, task) if len(task.targets) else task.targets
            before = sweeper.read(blocks)
            expected = before | self._reached(sweeper, task, blocks)
        return Recomputed(
            f"layer {depth}, from the {engine} engine's bitmap", blocks, before, expected
        )

    def after(self, sweeper: Sweeper, layer: BitSet, recomputed: Recomputed) -> list[str]:
        """For a layer that has been merged. Returns the names of the checks that it has passed."""
        with self._audit.timed():
            what, blocks, before, expected = recomputed
            new, found = expected ^ before, sweeper.read(blocks)
            findings = {
                "it has bits that stand for no state": found & ~self._plan.layout.full_block,
                "some earlier states are lost": before & ~found,
                "it lacks some neighbours of the ball": expected & ~found,
                "some states have no neighbour in the ball": found & ~expected,
                "its bits do not match their count": counted(new) != layer.counts_of(blocks),
            }
            if layer.is_kept and not any(map(np.any, findings.values())):
                findings["it is not what the ball gained"] = layer.words_of(blocks) != new
        for finding, wrong in findings.items():
            if np.any(wrong):
                raise SelfCheckError(f"the self-check failed on {what}: {finding}")
        self._audit.steps += 1
        self._audit.samples += len(blocks) * self._plan.layout.block_states
        return list(PASSED)

    def _is_due(self, task: SweepTask, frontier: int) -> bool:
        candidates = frontier * self._plan.sources.shape[1]
        self._moves_owed -= len(task.targets) * self._moves_of_a_block
        if not frontier:
            self._least_candidates = ON_CPU.large_step
        if candidates < self._least_candidates or self._moves_owed > 0:
            return False
        if candidates >= ON_CPU.large_step:
            self._moves_owed = _MOVES_BETWEEN_CHECKS
        self._least_candidates = ON_CPU.large_step
        return True

    def _chosen(self, sweeper: Sweeper, task: SweepTask) -> np.ndarray:
        layout, targets, choice = self._plan.layout, task.targets, self._random.choice
        open_blocks = np.flatnonzero(task.filled[: layout.held] < layout.block_states)
        blocks = [targets[sweeper.addresses(targets).argmax()]]
        blocks += [*choice(targets if self._turn % _TURNS else open_blocks, self._blocks - 1)]
        if len(crossing := sweeper.crossing(task)) and not np.isin(blocks, crossing).any():
            blocks.append(choice(crossing))
        return np.unique(blocks)

    def _reached(self, sweeper: Sweeper, task: SweepTask, blocks: np.ndarray) -> np.ndarray:
        """By every generator, so that a source which was wrongly skipped counts too.

        A source is read where it is held, so nothing that the exchange has carried is trusted.
        """
        plan, stride = self._plan, self._plan.layout.stride
        at_once = _WORDS_AMONG_HOSTS if plan.share else _WORDS_AT_ONCE
        reached, size = (
            np.zeros((len(blocks), stride), np.uint32),
            at_once // (stride * self._blocks) + 1,
        )
        for first in range(0, plan.sources.shape[1], size):
            sources = plan.sources[blocks, first : first + size]
            rows, moves = np.nonzero(task.filled[sources])
            read = plan.ask(sources[rows, moves], sweeper.read)
            for row, move, words in zip(rows.tolist(), moves.tolist(), read, strict=True):
                given = int(sources[row, move]), first + move, int(blocks[row])
                reached[row] |= self._oracle.moved(words, *given)
        return reached


def _try_routes(sweeper: Sweeper, plan: Plan, oracle: BlockOracle) -> None:
    """Before a search, sweeps random bits along every route of a kernel, and recomputes them.

    The few blocks that are checked in a real sweep may never take a rare route while its source
    is sparse enough for a fault to show. It takes an empty ball, and leaves it spoilt.
    """
    layout, targets, random = plan.layout, sweeper.trial_blocks, np.random.default_rng(0)
    moves, size = plan.sources.shape[1], _WORDS_AT_ONCE // layout.stride + 1
    words = layout.full_block.copy()  # of every source: so thin that the union has gaps
    for _ in range(moves.bit_length()):
        words &= random.integers(1 << 32, size=len(words), dtype=np.uint32)
    words[0] |= 1  # A live block has a bit.
    filled = np.zeros(layout.known, np.int32)

    def fill(sources: np.ndarray) -> np.ndarray:
        filled[sources] = counted(words[None])
        for some in np.split(sources, range(size, len(sources), size)):
            sweeper.add(some, np.tile(words, (len(some), 1)))
        return sources

    plan.ask(np.unique(plan.sources[targets]), fill)
    plan.fill_halo(filled)
    sweeper.sweep(SweepTask(targets, filled, filled))
    sweeper.merge()

    kinds = max(1, len(np.unique(plan.renamings[targets])))
    share = max(_LEAST_SHARE, _TRIAL_MOVES / (kinds * layout.stride))
    rows = np.flatnonzero(random.random(len(layout.rows)) < share)
    places = (rows[:, None] * layout.shape.lanes + np.arange(layout.shape.lanes)).ravel()
    brought: dict[bytes, np.ndarray] = {}  # by each renaming, as all sources are alike
    for some in np.split(targets, range(size, len(targets), size)):
        for target, found in zip(some.tolist(), sweeper.read(some), strict=True):
            expected = words[places] * (filled[target] > 0)
            for move, source in enumerate(plan.sources[target].tolist()):
                renaming = oracle.renaming(source, move, target)
                if (key := renaming.tobytes()) not in brought:
                    brought[key] = oracle.renamed_rows(words, renaming, rows)
                expected |= brought[key]
            if (found[places] != expected).any():
                raise SelfCheckError(
                    "the self-check failed on a trial of the bitmap's kernel: it takes some "
                    "states to others than their neighbours"
                )
