"""The sizes at which the Pallas engine runs. The cycle model plans with these same functions.

The kernels touch only the keys that are there, so spare capacity costs them no time.
The ladder of capacities, each of which is one compilation, can therefore be very short.
"""

from dataclasses import dataclass

from cayley_pallas.errors import OutOfMemoryError
from cayley_pallas.kernels.blocks import tuned_config
from cayley_pallas.kernels.config import Config

# The frontier, the layer before, the new layer so far, a piece's result, and the two halves
# of the workspace.
ARRAYS_AT_PEAK = 6
MOST_SEEN = 2
# A quarter of the size leaves room for 20 visited sets; a history never has that many.
_CROWDED_SHRINK = 4
_USABLE_SHARE = 0.85
_RUNG_RATIO = 32
# A few pieces cost less than compiling for the next rung.
_PIECES_BEFORE_CLIMBING = 4
# A probe costs about as much as subtracting one tile.
_TILES_PER_PROBE = 2


@dataclass(frozen=True)
class Rung:
    """The shape of every array of a step."""

    config: Config
    tiles: int

    @property
    def piece_tiles(self) -> int:
        """One tile short, so that the result of a piece always fits."""
        return self.tiles - 1

    @property
    def capacity(self) -> int:
        return self.tiles * self.config.tile_keys

    def holds(self, count: int) -> bool:
        return count < self.capacity

    def tiles_of(self, count: int) -> int:
        return -(-count // self.config.tile_keys)

    def pieces(self, frontier: int, generators: int) -> list[range]:
        """The candidate tiles of each piece."""
        total = self.tiles_of(frontier) * generators
        # A power of two wastes no part of the last merge pass.
        size = total if total <= self.piece_tiles else 1 << (self.piece_tiles.bit_length() - 1)
        return [range(start, min(start + size, total)) for start in range(0, total, size)]

    def should_probe(self, few: int, run: int) -> bool:
        return few * _TILES_PER_PROBE < self.tiles_of(run)


def _most_tiles(config: Config, words: int, memory_bytes: int) -> int:
    return int(memory_bytes * _USABLE_SHARE) // (ARRAYS_AT_PEAK * 4 * words * config.tile_keys)


def chip_ladder(
    chip: str, words: int, memory_bytes: int, config: Config | None = None
) -> list[Rung]:
    config = config or tuned_config(chip, words)
    most = _most_tiles(config, words, memory_bytes)
    return [Rung(config, max(2, tiles)) for tiles in (most // _RUNG_RATIO, most)]


def interpreted_ladder(words: int, memory_bytes: int) -> list[Rung]:
    """The interpreter fills every array that it allocates, so it needs more rungs."""
    small, large = (Config(1, lanes, "interpreted", compare_all_words=False) for lanes in (32, 128))
    sizes = (2**power + 1 for power in range(7, 20, 2))
    most = _most_tiles(large, words, memory_bytes)
    return [Rung(small, 65), *(Rung(large, tiles) for tiles in sizes if tiles <= most)]


def crowded(ladder: list[Rung]) -> list[Rung]:
    """The ladder for a search that holds over `MOST_SEEN` visited sets, each in a whole array."""
    top = Rung(ladder[-1].config, max(2, ladder[-1].tiles // _CROWDED_SHRINK))
    return [*(rung for rung in ladder if rung.capacity < top.capacity), top]


def choose_rung(ladder: list[Rung], largest: int, frontier: int = 0, generators: int = 1) -> Rung:
    """The lowest rung that holds a set of `largest` keys and takes a step in a few pieces."""
    fitting = [rung for rung in ladder if rung.holds(largest)]
    if not fitting:
        raise OutOfMemoryError(f"a set of {largest:,} states does not fit the device's memory")
    for rung in fitting:
        if rung.tiles_of(frontier) * generators <= _PIECES_BEFORE_CLIMBING * rung.piece_tiles:
            return rung
    return fitting[-1]
