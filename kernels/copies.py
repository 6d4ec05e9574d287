"""Copies to and from HBM, one DMA for each plane.

A single DMA could take every plane of a tile, with the distance between planes as its stride.
But libtpu 0.0.42 emits that stride modulo 2^32 bytes, and a chip's planes lie further apart.
So no DMA here has a stride in HBM. Addresses are safe: the compiler counts them in units of
32 bytes. `bench/strides.py` holds the compiled code to this.
"""

from typing import Any, NamedTuple

from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

from cayley_pallas.kernels.launch import Ref


class Stretch(NamedTuple):
    """`keys.at[:, squares]`. To write to a view of a view, the interpreter copies all of `keys`."""

    keys: Ref
    squares: Any


def _whole(view: Ref | Stretch) -> Ref:
    return view.keys.at[:, view.squares] if isinstance(view, Stretch) else view


def _plane(view: Ref | Stretch, plane: int) -> Ref:
    return view.keys.at[plane, view.squares] if isinstance(view, Stretch) else view.at[plane]


class Copy(NamedTuple):
    """Between two views whose first axis is the plane, and whose planes are contiguous."""

    source: Ref | Stretch
    target: Ref | Stretch
    semaphore: Ref

    def start(self) -> None:
        for plane in range(_whole(self.source).shape[0]):
            source, target = _plane(self.source, plane), _plane(self.target, plane)
            pltpu.make_async_copy(source, target, self.semaphore).start()

    def wait(self) -> None:
        # A semaphore counts what has arrived, so one wait for the whole serves all planes.
        pltpu.make_async_copy(_whole(self.source), _whole(self.target), self.semaphore).wait()


def copy_now(source: Ref | Stretch, target: Ref | Stretch) -> None:
    def start_and_wait(semaphore: Ref) -> None:
        copy = Copy(source, target, semaphore)
        copy.start()
        copy.wait()

    pl.run_scoped(start_and_wait, pltpu.SemaphoreType.DMA)
