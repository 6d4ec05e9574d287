"""One side of a DMA, in the terms in which the source and the compiled code are compared."""

from typing import NamedTuple

# A larger number of bytes does not survive as an int32.
LARGEST_SAFE_BYTES = 2**31 - 1


class Transfer(NamedTuple):
    """The part of an array in HBM that one DMA reads or writes. Distances are in bytes."""

    shape: tuple[int, ...]  # of the whole array
    writes: bool
    offset: int  # with every run-time index at 0
    size: int
    stride: int  # the longest; 0 if the part is contiguous


# For each transfer, the distances by which run-time indices move it.
Transfers = dict[Transfer, set[int]]
