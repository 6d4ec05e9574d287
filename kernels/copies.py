"""Copies to and from HBM, one DMA for each plane.

A single DMA could take every plane of a tile, with the distance between planes as its stride.
But libtpu 0.0.42 emits that stride modulo 2^32 bytes, and a chip's planes lie further apart.
So no DMA here has a stride in HBM. Addresses are safe: the compiler counts them in units of
32 bytes. `bench/strides.py` holds the compiled code to this.
"""

from typing import NamedTuple

from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

from cayley_pallas.kernels.launch import Ref


class Copy(NamedTuple):
    """Between two views whose first axis is the plane, and whose planes are contiguous."""

    source: Ref
    target: Ref
    semaphore: Ref

    def start(self) -> None:
        for plane in range(self.source.shape[0]):
            source, target = self.source.at[plane], self.target.at[plane]
            pltpu.make_async_copy(source, target, self.semaphore).start()

    def wait(self) -> None:
        # A semaphore counts what has arrived, so one wait for the whole serves all planes.
        pltpu.make_async_copy(*self).wait()


def copy_now(source: Ref, target: Ref) -> None:
    def start_and_wait(semaphore: Ref) -> None:
        copy = Copy(source, target, semaphore)
        copy.start()
        copy.wait()

    pl.run_scoped(start_and_wait, pltpu.SemaphoreType.DMA)
