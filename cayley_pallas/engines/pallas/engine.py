"""The `pallas` engine: the fused kernels, compiled on a TPU and interpreted anywhere else."""

from collections.abc import Sequence
from typing import Any

from cayley_pallas.engines.interface import KeySet
from cayley_pallas.engines.pallas.ladder import (
    MOST_SEEN,
    Rung,
    chip_ladder,
    choose_rung,
    crowded,
    interpreted_ladder,
)
from cayley_pallas.engines.pallas.one_chip import KernelCalls
from cayley_pallas.errors import InputError
from cayley_pallas.graphs.actions import Action
from cayley_pallas.kernels.block_table import BLOCKS
from cayley_pallas.kernels.blocks import chip_name
from cayley_pallas.keysets.on_device import default_device, memory_bytes


def device_ladder(words: int, most_bytes: int | None = None) -> list[Rung]:
    """The capacities for what is free on JAX's default device, or for `most_bytes` of that."""
    device = default_device()
    free = memory_bytes(device)
    return ladder_within(min(free, most_bytes or free), words, device)


def ladder_within(memory: int, words: int, device: Any) -> list[Rung]:
    if device.platform != "tpu":
        return interpreted_ladder(words, memory)
    if (chip := chip_name(device.device_kind)) is None:
        raise InputError(
            f"the pallas engine runs on TPU {', '.join(BLOCKS)}, but this is a "
            f'{device.device_kind}; use engine="xla"'
        )
    return chip_ladder(chip, words, memory)


class PallasEngine:
    """Splits a step into calls that fit. The cycle model passes `calls` that only count."""

    def __init__(
        self, action: Action, ladder: list[Rung] | None = None, calls: KernelCalls | None = None
    ) -> None:
        self._calls = calls or KernelCalls(action)
        self._ladder = ladder or device_ladder(action.words)
        self._crowded_ladder = crowded(self._ladder)
        self._generators = action.generators

    def step(self, frontier: KeySet, seen: Sequence[KeySet]) -> KeySet:
        if len(seen) > MOST_SEEN:
            self._ladder = self._crowded_ladder  # For good: the sets will outlive this step.
        largest = max(keys.count for keys in (frontier, *seen))
        rung = choose_rung(self._ladder, largest, frontier.count, self._generators)
        # The fused step subtracts one set: the largest that is worth reading whole.
        candidates = frontier.count * self._generators
        whole = [keys for keys in seen if not rung.should_probe(candidates, keys.count)]
        fused = max(whole, key=lambda keys: keys.count, default=KeySet(frontier.planes, 0))
        found: KeySet | None = None
        for piece in rung.pieces(frontier.count, self._generators):
            new = self._calls.piece(frontier, fused, piece, rung)
            for keys in seen:
                if keys is not fused and new.count:
                    new = self._calls.subtract(new, keys, rung)
            found = new if found is None else self._union(found, new, rung)
            del new  # The next piece needs its memory.
        assert found is not None
        return found

    def union(self, first: KeySet, second: KeySet) -> KeySet:
        return self._union(first, second, choose_rung(self._ladder, max(first.count, second.count)))

    def _union(self, first: KeySet, second: KeySet, rung: Rung) -> KeySet:
        needed = max(first.count, second.count)
        while True:
            if not rung.holds(needed):
                rung = choose_rung(self._ladder, needed)
            result = self._calls.union(first, second, rung)
            if rung.holds(needed := result.count):
                return result
            del result  # The larger rung needs its memory.
