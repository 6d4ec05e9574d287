"""The sizes at which the Pallas engine runs on many chips. The scaling model uses them too."""

from collections.abc import Sequence

from cayley_pallas.engines.pallas.ladder import Rung
from cayley_pallas.engines.pieces import StepPlan
from cayley_pallas.errors import OutOfMemoryError
from cayley_pallas.kernels.exchange import MOST_KEYS
from cayley_pallas.keysets.shards import Shards

# A round of the exchange carries this many tiles: enough to hide the links' latency.
_ROUND_TILES = 16
# A range is padded to whole tiles at both ends, and may hold the frontier's padding.
_SLACK_TILES = 4
# With fewer tiles for each peer, a chip would receive mostly that slack.
_AMPLE_TILES_PER_PEER = 12
_LEAST_TILES_PER_PEER = 4
_PIECES_BEFORE_CLIMBING = 8


def sharded_ladder(ladder: list[Rung], devices: int) -> list[Rung]:
    """The rungs of one chip, raised where they lack room to hear from every peer."""
    least = min(_AMPLE_TILES_PER_PEER * devices, ladder[-1].tiles)
    if least < _LEAST_TILES_PER_PEER * devices:
        raise OutOfMemoryError(
            f"each device has too little memory to exchange keys with {devices - 1} others"
        )
    if ladder[-1].config.mode == "compiled":
        # Spare capacity costs a chip no time, and a low rung would send mostly padding.
        return ladder[-1:]
    return list(dict.fromkeys(Rung(rung.config, max(rung.tiles, least)) for rung in ladder))


def workspace_tiles(rung: Rung) -> int:
    """Half a rung, since the sender's and the receiver's workspace exist at the same time."""
    return min(rung.tiles // 2, MOST_KEYS // rung.config.tile_keys)


def slot_tiles(rung: Rung, devices: int) -> int:
    return max(1, min(_ROUND_TILES, workspace_tiles(rung) // 2) // devices)


def fitting_rungs(ladder: list[Rung], *sets: Shards) -> list[Rung]:
    fullest = max(shards.fullest for shards in sets)
    if not (fitting := [rung for rung in ladder if rung.holds(fullest)]):
        raise OutOfMemoryError(
            f"a shard of {fullest:,} states does not fit its device's memory; use more devices"
        )
    return fitting


def plan_step(
    ladder: list[Rung], generators: int, frontier: Shards, seen: Sequence[Shards]
) -> StepPlan:
    """The unit of work is a candidate tile."""
    for rung in fitting_rungs(ladder, frontier, *seen):
        work = rung.tiles_of(frontier.fullest) * generators
        room = workspace_tiles(rung)
        most = max(room // 4, room - _SLACK_TILES * len(frontier.counts))
        pieces = -(-work // most)
        if pieces <= _PIECES_BEFORE_CLIMBING:
            break
    candidates = frontier.fullest * generators
    whole = [shards for shards in seen if not rung.should_probe(candidates, shards.fullest)]
    fused = max(whole, key=lambda shards: shards.fullest, default=None)
    return StepPlan(rung, fused, work, -(-work // pieces))
