"""A layout as checkpoints and distance tables store it.

A layout names every choice that planning made, so a later release may plan otherwise. The tables
are built again from it, which also proves that it is a layout of this graph.

A state is a colouring of points. For permutations these are its positions, coloured by the fields
of its packing. For matrices they are the vectors that the starts' columns can become, ordered by
their entries as unsigned 64-bit numbers, and a colour has bit j for column j. An *origin* is the
start with the least key in its orbit; origins are numbered in that order.

If only the identity keeps an origin, every point is a *label*, and a state's *placement* is the
element w with `state[w] == origin`, then the origin's number. In a coset graph, the labels are the
colours that occur once in an orbit of several points, in their order in the origin. A placement is
then where each label is, followed by each point's colour, or -1 at a label. A *renaming* h takes w
to `w[h]`, and leaves what follows. The arrays are:

- `renamings`: generators of the group H. Its *base* is, in turn, the least label moved by the
  subgroup that fixes the earlier ones.
- `blocks`: for each block, or each of a shard, its lexicographically least placement.
- `rows`: an element of H for each row, as its images of the base.
- `cell`: the same for each lane and bit of a row.

Bit b of word `r * lanes + l` of block t stands for `blocks[t][rows[r][cell[l, b]]]`. Words have 32
bits, and a block is padded with zeros to a multiple of 8 words.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from cayley_pallas.errors import FileError, InputError, damaged_checkpoint
from cayley_pallas.files.container import checksum_of, read_container, write_container
from cayley_pallas.groups import ranking
from cayley_pallas.groups.limits import TooHard, TooLarge
from cayley_pallas.groups.schreier_sims import schreier_sims
from cayley_pallas.methods.bitmap.frame import Frame
from cayley_pallas.methods.bitmap.layout import LANES, MOST_BLOCK_STATES, Layout, Shape
from cayley_pallas.methods.bitmap.plan import Plan, plan_for
from cayley_pallas.methods.protocol import SavedFile
from cayley_pallas.sets.bits.bitset import WORD_BITS

LAYOUT, RANKS, LAYOUT_FORMAT = "layout", "ranks", 1


def layout_arrays(layout: Layout) -> dict[str, np.ndarray]:
    group, shape = layout.shape.block, layout.shape
    cell = ranking.images(group, shape.cell, group.base)
    return {
        "renamings": group.strong_generators,
        "cell": cell.reshape(shape.lanes, shape.bits, len(group.base)),
        "rows": ranking.images(group, layout.rows, group.base),
        "blocks": layout.blocks.least,
    }


def restored_plan(frame: Frame, starts: np.ndarray, arrays: Mapping[str, np.ndarray]) -> Plan:
    """`starts` are keys. Raises ValueError or LookupError if the arrays are no layout of theirs."""
    return plan_with(frame, starts, *restored_shape(frame, arrays), arrays["blocks"])


def plan_with(
    frame: Frame, starts: np.ndarray, shape: Shape, rows: np.ndarray, blocks: np.ndarray
) -> Plan:
    _require(len(blocks) > 0)
    plan = plan_for(frame, shape, starts, blocks=checked_blocks(frame, blocks), rows=rows)
    _require(np.array_equal(plan.layout.blocks.least, blocks))
    return plan


def checked_blocks(frame: Frame, blocks: np.ndarray) -> np.ndarray:
    places = blocks[:, : len(frame.labels)]
    _require(blocks.shape[1:] == (frame.width,))
    _require(((places >= 0) & (places < frame.moves.places.shape[1])).all())
    return blocks


def restored_shape(frame: Frame, arrays: Mapping[str, np.ndarray]) -> tuple[Shape, np.ndarray]:
    """And the rank of each row's first element."""
    renamings, cell, rows, labels = (
        arrays["renamings"],
        arrays["cell"],
        arrays["rows"],
        len(frame.labels),
    )
    _require(renamings.ndim == 2 and (np.sort(renamings) == np.arange(labels)).all())
    try:
        group = schreier_sims(renamings, MOST_BLOCK_STATES)
    except (TooHard, TooLarge):
        raise ValueError("its blocks are too large") from None
    lanes, bits, levels = cell.shape
    _require(lanes <= LANES and bits <= WORD_BITS and rows.shape[1:] == (levels,))
    _require(levels == len(group.base))
    _require(all(((points >= 0) & (points < labels)).all() for points in (cell, rows)))
    cell_ranks, row_ranks = ranking.ranks_of(group, cell).ravel(), ranking.ranks_of(group, rows)
    _require(cell_ranks[0] == row_ranks[0] == 0 and min(cell_ranks.min(), row_ranks.min()) >= 0)
    return Shape(group, cell_ranks, bits), row_ranks


def write_layout(layout: Layout, path: Path) -> int:
    blocks = layout.blocks.least[: layout.held]
    return write_arrays(LAYOUT, layout_arrays(layout) | {"blocks": blocks}, path)


def write_arrays(kind: str, arrays: Mapping[str, np.ndarray], path: Path) -> int:
    """Returns their checksum."""
    write_container(path, f"bitmap {kind}", LAYOUT_FORMAT, {}, arrays)
    return checksum_of(arrays)


def read_layout(file: SavedFile, kind: str = LAYOUT) -> dict[str, np.ndarray]:
    folder, name = file.path.parent, file.path.name
    try:
        arrays = read_container(file.path, f"bitmap {kind}", LAYOUT_FORMAT).arrays
    except InputError as error:
        is_missing = isinstance(error, FileError) and not file.path.exists()
        raise damaged_checkpoint(
            folder, f"{name} is missing" if is_missing else str(error)
        ) from error
    if checksum_of(arrays) != file.checksum:
        raise damaged_checkpoint(folder, f"{name} is not the one that was committed")
    return arrays


def _require(condition: bool | np.bool_) -> None:
    if not condition:
        raise ValueError("it is no layout of this graph")
