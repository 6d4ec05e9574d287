"""The transfers in one operation's `final_bundles` dump, by following the scalar registers."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from bench.dma.transfer import LARGEST_SAFE_BYTES, Transfer, Transfers

_GRANULE = 32  # bytes: the unit of addresses, sizes and strides on all four chips
_STEP = 512  # bytes: the unit of `steps_per_stride`
_BEFORE = 1 << 26  # granules: an offset this near 2^32 is a negative one
_BOUNDS_CHECK = re.compile(r"/\* BoundsCheck .*?\nhlo: ", re.DOTALL)  # It quotes its DMA.
_DEFINITION = re.compile(r"(%s\d+)\w* = ([\w.]+) (\(!?%p[^)]*\))?([^;}/]*)")
_STORE = re.compile(r"= sst \[smem:\[(#\w+)[^\]]*\]\] (%s\d+)")
_DMA = re.compile(r"= dma\.(\w+_to_\w+|general) ([^;}]*)")
_ARGUMENT = re.compile(r"/\*(\w+)=\*/\[?(%s\d+|#\w+|\d+)")
_OPERAND = re.compile(r"%s\d+|#\w+|(?<![\w$#])\d+")


class _Value(NamedTuple):
    """The start of an array if it has a shape, plus a constant, plus multiples of unknowns."""

    shape: tuple[int, ...] | None = None
    constant: int = 0
    factors: frozenset[int] = frozenset()


_UNKNOWN = _Value(factors=frozenset([1]))


class _Code:
    def __init__(self, text: str) -> None:
        self.text = _BOUNDS_CHECK.sub("", text)
        self._definitions = defaultdict(list)
        for register, *definition in _DEFINITION.findall(self.text):
            self._definitions[register].append(definition)
        self.stored = defaultdict(list)
        for slot, register in _STORE.findall(self.text):
            self.stored[slot].append(register)
        self._values: dict[str, _Value] = {}

    def value(self, operand: str) -> _Value:
        if operand.isdigit():
            return _Value(constant=int(operand))
        if operand not in self._values:
            self._values[operand] = _UNKNOWN  # What depends on itself is a loop's variable.
            self._values[operand] = _agreed(
                [self._result(*definition) for definition in self._definitions[operand]]
            )
        return self._values[operand]

    def _result(self, operation: str, predicate: str, rest: str) -> _Value:
        if operation == "inlined_call_operand.hbm":
            shape = re.search(r"shape: \w+\[([\d,]*)\]", rest)
            return _Value(_numbers(shape[1])) if shape else _UNKNOWN
        kind, operands = operation.partition(".")[0], _OPERAND.findall(rest)
        if kind == "sld" and "_spill" in rest:
            return _agreed([*map(self.value, self.stored[operands[0]])])
        if kind not in ("smov", "int_to_ptr", "scalar_lea", "sadd", "sshll", "smul"):
            return _UNKNOWN
        values = [*map(self.value, operands)]
        if kind in ("smov", "int_to_ptr"):
            return _UNKNOWN if predicate else _agreed(values)
        left, right, *_ = values  # A note of the allocation may follow.
        if kind in ("scalar_lea", "sadd"):
            total = (left.constant + right.constant) % 2**32
            return _Value(left.shape or right.shape, total, left.factors | right.factors)
        if kind == "smul" and right.factors:
            left, right = right, left
        if right.factors:
            return _UNKNOWN
        factor = right.constant if kind == "smul" else 1 << right.constant
        if left.shape is not None or not left.factors:  # v5e scales an address as its last step.
            factors = frozenset(each * factor % 2**32 for each in left.factors)
            return _Value(left.shape, left.constant * factor % 2**32, factors)
        # What is multiplied is a run-time index, and constants in it are the kernel's own.
        return _Value(factors=frozenset(each * factor % 2**32 for each in left.factors | {1}))


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)))


def _agreed(values: list[_Value]) -> _Value:
    return values[0] if len(set(values)) == 1 else _UNKNOWN


class _Side(NamedTuple):
    address: _Value
    writes: bool
    size: int
    strides: list[int]
    dma: str  # its text


def _sides_in_hbm(text: str) -> Iterator[_Side]:
    code = _Code(text)
    for kind, rest in _DMA.findall(code.text):
        arguments = dict(_ARGUMENT.findall(rest))

        def number(operand: str) -> int:
            return code.value(operand).constant

        for writes, side in enumerate(("src", "dst")):
            strides = []
            if kind == "general":
                address = code.value(arguments[side])
                # Each level of its descriptor has the two strides and the steps.
                descriptor = code.stored[arguments["stridedescaddr"]]
                strides = [_GRANULE * number(stride) for stride in descriptor[writes::3]]
            elif kind.split("_to_")[writes] == "hbm":
                address = code.value(arguments["hbm"])
                if f"{side}_stride" in arguments:
                    stride = _GRANULE * number(arguments[f"{side}_stride"])
                    strides = [stride] * (stride != _STEP * number(arguments["steps_per_stride"]))
            else:
                continue
            size = _GRANULE * number(arguments["size_in_granules"])
            yield _Side(address, bool(writes), size, strides, rest)


def compiled_transfers(text: str) -> Transfers:
    """Those of a Pallas kernel. One whose array cannot be told is left out, and so is missed."""
    transfers: Transfers = {}
    for (shape, constant, factors), writes, size, strides, _ in _sides_in_hbm(text):
        if shape is not None:
            offset = _GRANULE * ((constant + _BEFORE) % 2**32 - _BEFORE)
            transfer = Transfer(shape, writes, offset, size, max(strides, default=0))
            transfers.setdefault(transfer, set()).update(_GRANULE * each for each in factors)
    return transfers


def operands_in_vmem(text: str) -> set[tuple[int, ...]]:
    return {*map(_numbers, re.findall(r"operand\.vmem \[shape: \w+\[([\d,]*)\]", text))}


def long_strides_of_xla(text: str) -> Iterator[tuple[int, list[int]]]:
    """For an operation of XLA's own: each long stride that a DMA needs, and those that it has.

    XLA notes beside a DMA the array's bounds and the window that it copies.
    """
    strides_by_dma = defaultdict(list)  # A general DMA does not say which side is in HBM.
    for side in _sides_in_hbm(text):
        strides_by_dma[side.dma] += side.strides
    for dma, strides in strides_by_dma.items():
        notes = dict(re.findall(r"\n(\w+): \(?([\d, ]*)", dma))
        if "window_bounds" in notes:
            bounds, window, (item,) = (
                _numbers(notes[name])
                for name in ("base_bounds", "window_bounds", "element_size_in_bytes")
            )
            for axis, length in enumerate(window):
                stride = item * math.prod(bounds[axis + 1 :])
                if length > 1 and stride > LARGEST_SAFE_BYTES:
                    yield stride, strides
