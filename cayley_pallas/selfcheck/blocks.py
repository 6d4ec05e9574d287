"""Moves a whole block of a bitmap by a generator, as `methods/bitmap/saved.py` defines it.

This is plain NumPy on the arrays of a stored layout. It uses no table or code of any engine, nor
the stabiliser chains that those are planned with. An element of H is given by its images of the
base.
"""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from cayley_pallas.errors import SelfCheckError
from cayley_pallas.groups.limits import Effort
from cayley_pallas.groups.oracle import Level, chain_order, sift

_ROUTES_KEPT = 32
_FACTOR = np.uint64(0x9E3779B97F4A7C15)


class BlockOracle:
    """`moves` permute the points, each taking a colouring x to x[p]. Raises SelfCheckError."""

    def __init__(self, arrays: Mapping[str, np.ndarray], moves: np.ndarray) -> None:
        self._blocks, self._rows, self._moves = arrays["blocks"], arrays["rows"], moves
        self._labels, cell = arrays["renamings"].shape[1], arrays["cell"]
        self._lanes, bits, levels = cell.shape
        self._chain = _chain_of(arrays["renamings"])
        cell = cell.reshape(self._lanes * bits, levels)
        self._codes = codes = _codes_of_products(self._chain, self._rows, cell).ravel()
        self._order = codes.argsort().astype(np.int32)
        codes.sort()
        _require(chain_order(self._chain) == len(codes) and (codes[1:] != codes[:-1]).all())
        # Whole words move if a cell is its lane's first times one of K, the cells of lane 0.
        firsts, word = cell[::bits], cell[:bits]
        by_lanes, moved, in_word = (
            self._index(_codes_of_products(self._chain, *factors))
            for factors in ((firsts, word), (cell, firsts), (word, word))
        )
        _require((by_lanes.ravel() == np.arange(len(cell))).all())
        _require(moved.max() < len(cell) and in_word.max() < bits)
        self._source_lane, self._turn = np.divmod(moved, bits)
        self._bytes = _byte_tables(in_word)
        self._route = lru_cache(_ROUTES_KEPT)(self._find_route)

    def moved(self, words: np.ndarray, source: int, move: int, target: int) -> np.ndarray:
        """What a move brings to a block. That it comes from `source` is verified, not trusted."""
        moved = self._along(words, *self._route(self.renaming(source, move, target).tobytes()))
        return np.pad(moved, (0, len(words) - len(moved)))

    def renamed_rows(self, words: np.ndarray, renaming: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The same for just these rows, by what `renaming` gave."""
        return self._along(words, *self._located(renaming[self._rows[rows]]))

    def _along(self, words: np.ndarray, rows: np.ndarray, cells: np.ndarray) -> np.ndarray:
        taken = words.take(rows[:, None] * self._lanes + self._source_lane.take(cells, axis=0))
        starts = 256 * self._turn.take(cells, axis=0).ravel()
        moved = np.zeros(taken.size, np.uint32)
        in_bytes = taken.astype("<u4").view(np.uint8).reshape(-1, 4).T
        for table, byte in zip(self._bytes, in_bytes, strict=True):
            moved |= table.take(starts + byte)
        return moved

    def renaming(self, source: int, move: int, target: int) -> np.ndarray:
        """The h in H for which the move takes `blocks[source][h]` to `blocks[target]`."""
        permutation, labels = self._moves[move], self._labels
        given, wanted = self._blocks[source], self._blocks[target]
        label_at = np.full(len(permutation), -1, np.int32)
        label_at[given[:labels]] = np.arange(labels)
        renaming, rest = label_at[permutation[wanted[:labels]]], given[labels:]
        is_coloured = len(rest) > 1  # Otherwise it is the number of an origin, which stays.
        _require(np.array_equal(rest[permutation] if is_coloured else rest, wanted[labels:]))
        _require(
            renaming.min() >= 0 and (sift(self._chain, renaming)[0] == np.arange(labels)).all()
        )
        return renaming

    def _find_route(self, renaming: bytes) -> tuple[np.ndarray, np.ndarray]:
        return self._located(np.frombuffer(renaming, np.int32)[self._rows])

    def _located(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each element, the row and the cell whose product it is."""
        codes = np.zeros(len(images), np.uint64)
        for level in images.T:
            codes = codes * _FACTOR + level.astype(np.uint64)
        return np.divmod(self._index(codes), len(self._turn))

    def _index(self, codes: np.ndarray) -> np.ndarray:
        """`row * cells + cell` for each element."""
        order, places = codes.argsort(axis=None), np.empty(codes.shape, np.intp)
        places.flat[order] = self._codes[:-1].searchsorted(
            codes.flat[order]
        )  # In order is quicker.
        _require((self._codes[places] == codes).all())
        return self._order[places]


def _chain_of(generators: np.ndarray) -> list[Level]:
    """On the layout's base. The generators are strong ones, as the order will confirm."""
    identity, chain = np.arange(generators.shape[1], dtype=np.int32), []
    while len(generators := generators[(generators != identity).any(axis=1)]):
        point = int((generators != identity).any(axis=0).argmax())
        chain.append(level := Level(point, {point: identity}))
        for generator in generators:
            level.add(generator, Effort())
        generators = generators[generators[:, point] == point]
    return chain


def _images(chain: list[Level], elements: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(elements, points): each is a product of one transversal element for each level."""
    factors, images = [], np.tile(points, (len(elements), 1))
    for level in chain:
        reached, choices = np.unique(elements[:, 0], return_inverse=True)
        _require(level.inverse_transversal.keys() >= set(reached.tolist()))
        back = np.array([level.inverse_transversal[point] for point in reached.tolist()])
        forth = np.empty_like(back)
        np.put_along_axis(forth, back, np.arange(back.shape[1], dtype=back.dtype), axis=1)
        factors.append((forth, choices[:, None]))
        elements = back[choices[:, None], elements[:, 1:]]
    for forth, choices in reversed(factors):
        images = forth[choices, images]
    return images


def _codes_of_products(chain: list[Level], left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(left, right) hashes of the elements `a[b]`. Those of H are checked to be distinct."""
    points = np.unique(right)
    images = _images(chain, left, points).astype(np.uint64)
    codes = np.zeros((len(left), len(right)), np.uint64)
    for level in points.searchsorted(right).T:
        codes *= _FACTOR
        codes += images.take(level, axis=1)
    return codes


def _byte_tables(sources: np.ndarray) -> np.ndarray:
    """(4, turns * 256): what each byte becomes, if bit b comes from `sources[turn, b]`."""
    bits, tables = (
        np.zeros((32, len(sources)), np.uint32),
        np.zeros((4, len(sources), 1), np.uint32),
    )
    bits[sources, np.arange(len(sources))[:, None]] = 1 << np.arange(sources.shape[1])
    for bit in range(8):
        tables = np.concatenate([tables, tables | bits[bit::8, :, None]], axis=2)
    return tables.reshape(4, -1)


def _require(condition: bool | np.bool_) -> None:
    if not condition:
        raise SelfCheckError("the self-check failed on a bitmap: its layout is not as defined")
