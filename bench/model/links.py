"""The links between the chips of a v6e slice. These figures are assumed, not compiled."""

from typing import NamedTuple

CLOCK_HZ = 1.75e9  # None is published for v6e, so this is v5p's.
LINK_BYTES_PER_SECOND = 90e9  # in each direction
HOP_SECONDS = 1e-6
_RING = 16  # Only a side of a whole pod wraps around.


class Slice(NamedTuple):
    rows: int
    columns: int

    @property
    def chips(self) -> int:
        return self.rows * self.columns

    @property
    def latency_seconds(self) -> float:
        """To the furthest chip."""
        return HOP_SECONDS * sum(side // 2 if side == _RING else side - 1 for side in self)

    @property
    def slots_on_busiest_link(self) -> float:
        """In an all-to-all, each chip of one half sends a slot to each chip of the other."""
        links_across = [
            self.chips // side * (2 if side == _RING else 1) for side in self if side > 1
        ]
        return (self.chips / 2) ** 2 / min(links_across, default=float("inf"))

    def all_to_all_seconds(self, slot_bytes: int) -> float:
        carrying = self.slots_on_busiest_link * slot_bytes / LINK_BYTES_PER_SECOND
        return self.latency_seconds + carrying


SLICES = tuple(
    Slice(*sides) for sides in ((1, 1), (2, 2), (2, 4), (4, 4), (4, 8), (8, 8), (8, 16), (16, 16))
)
