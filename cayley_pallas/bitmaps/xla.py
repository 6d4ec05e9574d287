"""The sweep on the `xla` engine: the reference, on one device, in batches of one shape."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from cayley_pallas.bitmaps.parts import Part, Shelf
from cayley_pallas.bitmaps.shapes import WORD_BITS
from cayley_pallas.bitmaps.tables import Plan
from cayley_pallas.errors import OutOfMemoryError
from cayley_pallas.reference import sweep as reference
from cayley_pallas.runtime.jax_devices import default_device, memory_bytes
from cayley_pallas.runtime.jax_runtime import prepare_jax

_BATCH_BYTES = {"cpu": 1 << 19}  # There it should stay in the cache.
_DEVICE_BATCH_BYTES = 1 << 27
_COPIES_OF_A_BATCH = 16  # that a sweep may need at once


def device_tables(plan: Plan) -> reference.SweepTables:
    """`Tables` as the reference takes them, still on the host."""
    tables, product = plan.tables, plan.tables.product.astype(np.int32)
    words = product[:, : plan.layout.shape.lanes * WORD_BITS : WORD_BITS]
    inner = tables.inner if tables.inner.any() else None
    arrays: Any = tables.sources, tables.outer, inner, tables.routes, product, words, tables.masks.T
    return reference.SweepTables(*arrays)


class XlaSweeper:
    """A `Sweeper`. A layer stays on the device if there is room, until the next sweep."""

    name = "xla"

    def __init__(self, plan: Plan, shelf: Shelf, device: Any, most_bytes: int) -> None:
        prepare_jax()
        self._device, self._shelf, layout = device or default_device(), shelf, plan.layout
        self._stride, blocks, tables = layout.stride, len(layout.blocks.least), device_tables(plan)
        needed = layout.bytes + sum(table.nbytes for table in jax.tree.leaves(tables))
        room = min(most_bytes, memory_bytes(self._device)) - needed
        batch = _BATCH_BYTES.get(self._device.platform, _DEVICE_BATCH_BYTES)
        batch = min(batch, room // _COPIES_OF_A_BATCH, layout.bytes)
        if room < 4 * layout.stride:
            raise OutOfMemoryError(
                f"the bitmap needs {needed:,} bytes of the device, which has {room + needed:,}"
            )
        self._batch = max(1, batch // (4 * layout.stride))
        has_room = layout.bytes + _COPIES_OF_A_BATCH * batch <= room
        self._keeps_layers = has_room and self._device.platform != "cpu"
        self._tables = jax.device_put(tables, self._device)
        self._ball = jnp.zeros((blocks, layout.stride), jnp.uint32, device=self._device)
        self._on_device: weakref.WeakKeyDictionary[Part, bool] = weakref.WeakKeyDictionary()

    def sweep(
        self, targets: np.ndarray, live: np.ndarray, keep: Callable[[int], bool] | None
    ) -> list[Part]:
        self.close()
        parts, found, waiting = [], 0, []
        for at in range(0, len(targets), self._batch):
            blocks = targets[at : at + self._batch]
            new, counts = reference.sweep(self._ball, self._padded(blocks), self._tables)
            if keep is not None:
                self._ball = reference.add(self._ball, self._padded(blocks), new)
            if self._keeps_layers:  # Nothing waits for the device until all batches are under way.
                waiting.append((blocks, counts, new))
            elif keep is None or keep(found):
                parts += self._shelf.copied(blocks, np.asarray(new)[: len(blocks)])
            else:
                parts.append(Part(blocks, np.asarray(counts)[: len(blocks)]))
            found += 0 if self._keeps_layers else int(np.asarray(counts)[: len(blocks)].sum())
        for blocks, counts, new in waiting:
            parts.append(Part(blocks, np.asarray(counts)[: len(blocks)], _OnDevice(new)))
            self._on_device[parts[-1]] = True
        return parts

    def add(self, parts: Sequence[Part]) -> None:
        for part in parts:
            if isinstance(part.held, _OnDevice):
                self._ball = reference.add(self._ball, self._padded(part.blocks), part.held.words)
                continue
            for at in range(0, len(part.blocks), self._batch):
                blocks = part.blocks[at : at + self._batch]
                words = self._padded(part.words(self._stride, at, at + len(blocks)))
                self._ball = reference.add(self._ball, self._padded(blocks), words)

    def read(self, blocks: np.ndarray) -> np.ndarray:
        return _taken(self._ball, blocks)

    def read_words(self, blocks: np.ndarray, words: np.ndarray) -> np.ndarray:
        return _taken(self._ball, blocks, words)

    def close(self) -> None:
        for part in list(self._on_device):
            words = part.words(self._stride)
            part.held = self._shelf.held(part, words)
        self._on_device.clear()

    def _padded(self, rows: np.ndarray) -> np.ndarray:
        return rows.take(np.arange(self._batch), axis=0, mode="clip")


class _OnDevice:
    """Slices of a batch, without a compilation for each."""

    def __init__(self, words: jax.Array) -> None:
        self.words = words

    def __getitem__(self, blocks: slice) -> np.ndarray:
        return _taken(self.words, np.arange(blocks.start, blocks.stop))


@jax.jit
def _take(array: jax.Array, *places: jax.Array) -> jax.Array:
    return array[places]


def _taken(array: jax.Array, *places: np.ndarray) -> np.ndarray:
    count = len(places[0])
    size = 16 ** -(-max(1, count - 1).bit_length() // 4)  # few shapes, so few compilations
    size = min(size, max(count, len(array))) if len(places) == 1 else size
    padded = [np.pad(each, (0, size - count)).astype(np.int32) for each in places]
    return np.asarray(_take(array, *padded))[:count]
