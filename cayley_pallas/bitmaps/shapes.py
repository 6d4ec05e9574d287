"""Chooses the subgroups K <= V <= H of a layout: its words, its rows and its blocks.

H is a stabiliser from the chain, which keeps a block's states close together in the graph, times
a V from that stabiliser's normaliser. The rates were measured on two x86 cores, but only their
ratios matter here.
"""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from cayley_pallas.bitmaps.frame import Frame
from cayley_pallas.groups import numbered
from cayley_pallas.groups.chain import TooHard
from cayley_pallas.groups.colourings import Matcher
from cayley_pallas.groups.cosets import bytes_per_coset
from cayley_pallas.groups.generate import generate
from cayley_pallas.groups.numbered import Group, order
from cayley_pallas.groups.towers import find_tower

WORD_BITS, LANES = 32, 8
MOST_BLOCK_STATES = 1 << 22

_SWEEPS = 12  # that a block takes part in
_ROW_SECONDS, _BLOCK_SECONDS = 1.6e-9, 2e-8  # for each generator in a sweep
_BENES_FACTOR, _COMPOSING_FACTOR = 1.5, 1.3
_ELEMENT_SECONDS, _TRY_SECONDS = 2e-8, 1.5e-7
_CANDIDATES = 4


class Shape(NamedTuple):
    block: Group  # H
    cell: np.ndarray  # the ranks in H of V, as a `Tower` orders them
    bits: int  # the order of K

    @property
    def lanes(self) -> int:
        return len(self.cell) // self.bits

    @property
    def rows(self) -> int:
        return order(self.block) // len(self.cell)

    @property
    def stride(self) -> int:
        """The words of a block, with the zeros that round it up to whole vectors."""
        return -(-self.rows * self.lanes // LANES) * LANES


class Seconds(NamedTuple):
    tables: float
    sweep: float  # of every block

    @property
    def search(self) -> float:
        return self.tables + _SWEEPS * self.sweep


def bitmap_bytes(frame: Frame, shape: Shape) -> int:
    return 4 * shape.stride * (frame.states // order(shape.block))


def table_bytes(frame: Frame, shape: Shape) -> int:
    """Of all that grows with the group, but for the bitmap. Row tables have their own limit."""
    size, moves = order(shape.block), len(frame.moves.places)
    return frame.states // size * (bytes_per_coset(frame.width, moves) + 4 * moves + 24) + 16 * size


def seconds_of(frame: Frame, shape: Shape) -> Seconds:
    return _seconds(frame, order(shape.block), shape.bits, shape.lanes)


def ideal_seconds(frame: Frame) -> Seconds:
    """If the group has the best of subgroups."""
    size = min(_ideal_size(frame), order(frame.renamings))
    return _seconds(frame, size, min(size, WORD_BITS), min(-(-size // WORD_BITS), LANES))


def choose_shape(frame: Frame) -> Shape:
    group, ideal = frame.renamings, _ideal_size(frame)
    tails = [numbered.stabiliser(group, level) for level in range(len(group.base) + 1)]
    tails = [tail for tail in tails if order(tail) <= MOST_BLOCK_STATES]
    tails.sort(key=lambda tail: abs(math.log(2 * order(tail) / ideal)))
    least = ideal_seconds(frame).search
    tries = int(min(0.03 * least / _TRY_SECONDS, 1 << 21))
    best = Shape(numbered.stabiliser(group, len(group.base)), np.zeros(1, np.int64), 1)
    matcher = Matcher(group)
    # The last resort has no stabiliser, so its V may be anywhere in the group.
    for tail in [*tails[:_CANDIDATES], best.block]:
        with suppress(TooHard):
            shape = _shape_around(tail, matcher, tries)
            if order(shape.block) <= MOST_BLOCK_STATES:
                best = min(best, shape, key=lambda each: seconds_of(frame, each).search)
        if seconds_of(frame, best).search < 1.3 * least + 0.002:
            break
    return best


def _shape_around(tail: Group, matcher: Matcher, tries: int) -> Shape:
    fixed = (tail.generators == np.arange(tail.generators.shape[1])).all(axis=0)
    normaliser = matcher.group
    if len(tail.base):
        normaliser = generate(np.vstack([tail.generators, matcher.some_keeping(fixed, 6, 1 << 24)]))
    tower = find_tower(normaliser, WORD_BITS, LANES, _row_cost, tries)
    block = generate(np.vstack([tail.generators, numbered.images(normaliser, tower.steps)]))
    cell = numbered.ranks_of(block, numbered.images(normaliser, tower.elements, block.base))
    return Shape(block, cell, tower.bits)


def _seconds(frame: Frame, size: int, bits: int, lanes: int) -> Seconds:
    moves, blocks = len(frame.moves.places), frame.states / size
    tables = size * _ELEMENT_SECONDS + blocks * moves * (4e-8 + 5e-9 * frame.width)
    row = _row_cost(bits, lanes) * _ROW_SECONDS * (1 + size / MOST_BLOCK_STATES)
    return Seconds(tables, moves * (frame.states * row + blocks * _BLOCK_SECONDS))


def _ideal_size(frame: Frame) -> int:
    """Small blocks are skipped more often, and large ones need fewer entries in the tables."""
    return int(min(max(1 << 14, 2 * math.sqrt(frame.states * len(frame.moves.places))), 1 << 19))


def _row_cost(bits: int, lanes: int) -> float:
    """For each state. Unused bits cost memory as well as time."""
    network = _BENES_FACTOR if bits & bits - 1 else 1.0
    return network / (bits * lanes) * (WORD_BITS / bits) ** (1 if bits >= 26 else 2)
