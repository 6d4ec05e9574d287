"""Holds the DMAs that the compiler emitted against those that the program asked for."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from bench.dma.compiled import compiled_transfers, long_strides_of_xla, operands_in_vmem
from bench.dma.intended import intended_transfers
from bench.dma.transfer import LARGEST_SAFE_BYTES, Transfer, Transfers

_FOLDED = 8  # times the size of the transfer: far short of what cutting to 32 bits would lose


class Findings(NamedTuple):
    compared: dict[str, int]  # for each kernel, the distinct transfers of HBM
    farthest: int  # the longest stride or constant offset among them, in bytes
    faults: list[str]


def _unfolded(emitted: Transfers, true: Transfers) -> Transfers:
    """The compiler may move a small constant, as in `tile - 1`, from an index to the offset."""

    def origin(transfer: Transfer) -> Transfer:
        alike = [each for each in true if each._replace(offset=transfer.offset) == transfer]
        if nearest := min(alike, key=lambda each: abs(each.offset - transfer.offset), default=None):
            shift = abs(nearest.offset - transfer.offset)
            if shift <= _FOLDED * transfer.size and any(shift % by == 0 for by in true[nearest]):
                return nearest
        return transfer

    found: Transfers = {}
    for transfer, factors in emitted.items():
        found.setdefault(origin(transfer), set()).update(factors)
    return found


def _kernel_faults(true: Transfers, emitted: Transfers) -> Iterator[str]:
    emitted = _unfolded(emitted, true)
    for transfer in sorted(emitted.keys() - true.keys()):
        yield f"has {transfer}, which was not asked for"
    for transfer, steps in sorted(true.items()):
        if transfer not in emitted:
            yield f"lacks {transfer}"
            continue
        for step in steps:
            factors = emitted[transfer]
            if step > LARGEST_SAFE_BYTES and all(not f or f % step for f in factors):
                yield f"moves {transfer} by {sorted(factors)} for each index, and not by {step}"
        # Other compilers, and the chip itself, may cut what this one has got right.
        if max(transfer.stride, transfer.size) > LARGEST_SAFE_BYTES:
            yield f"depends on more than 31 bits in {transfer}"


def compare(jaxpr: Any, code: dict[str, str]) -> Findings:
    """`code` has each operation's final bundles."""
    kernels, faults, compared, farthest = intended_transfers(jaxpr), [], {}, 0
    emitted: dict[str, Transfers] = {name: {} for name in kernels}
    in_vmem = set()  # XLA may keep a small array there.
    for operation, text in code.items():
        if (name := operation.partition(".")[0]) in kernels:
            in_vmem |= operands_in_vmem(text)
            for transfer, factors in compiled_transfers(text).items():
                if len(transfer.shape) > 1:  # Pallas itself copies the tables to SMEM.
                    emitted[name].setdefault(transfer, set()).update(factors)
        else:
            faults += [
                f"{operation} has the strides {found}, and not {stride}"
                for stride, found in long_strides_of_xla(text)
                if stride not in found
            ]
    for name, asked in kernels.items():
        true = {
            t: steps for t, steps in asked.items() if t in emitted[name] or t.shape not in in_vmem
        }
        faults += [f"{name} {fault}" for fault in _kernel_faults(true, emitted[name])]
        compared[name] = len(true)
        farthest = max([farthest, *(max(each.offset, each.stride) for each in true)])
    return Findings(compared, farthest, faults)
