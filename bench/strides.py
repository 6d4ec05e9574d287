"""The stride test: compiles at full size, and compares every DMA with the one that was meant.

    python -m bench.strides [--words N ...]

It needs libtpu but no chip. No interpreter sees what it finds.

It fails if the offset, size or stride of any DMA in the final instructions differs from the
jaxpr's, or needs over 31 bits. `kernels/copies.py` says why.
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax

from bench import aot
from bench.dma.compare import Findings, compare
from bench.gate.chips import CHIPS
from bench.gate.programs import Program, sharded_step, step
from bench.model import dumps
from cayley_pallas.runtime.jax.mesh import mesh_of


class Inspection(NamedTuple):
    """What is known of one compiled program."""

    dmas: Findings
    program: str  # as XLA prints it
    argument_bytes: int
    output_bytes: int
    temporary_bytes: int


def _inspect_here(build: Callable[..., aot.Build], *arguments: Any) -> Inspection:
    dump = dumps.dump_of(lambda: build(*arguments))
    jaxpr, executable = dump.executable
    memory = executable.memory_analysis()
    sizes = memory.argument_size_in_bytes, memory.output_size_in_bytes, memory.temp_size_in_bytes
    return Inspection(compare(jaxpr, dump.code), executable.as_text(), *sizes)


def inspect(build: Callable[..., aot.Build], *arguments: Any) -> Inspection:
    """Calls `build`, a module's own function, in a process in which libtpu dumps its code."""
    return dumps.worker("code").submit(_inspect_here, build, *arguments).result()


def build_program(program: Program, chip: str) -> aot.Build:
    with jax.enable_x64(program.x64):
        if not program.sharded:
            return aot.build_for(chip, *program.call(chip))
        devices = tuple(aot.devices(program.topology(chip)[0]))
        return aot.build_on(mesh_of(devices), *program.call(chip, devices))


def main() -> int:
    parser = argparse.ArgumentParser(description="Checks the step's DMAs at each top capacity.")
    parser.add_argument("--words", type=int, nargs="+", default=[2], help="key widths")
    options = parser.parse_args()
    if not aot.LIBTPU_EXISTS:
        parser.error(aot.WHY_NO_LIBTPU)
    print(aot.compiler_version())
    faults = 0
    for words in options.words:
        programs = {
            "one chip": Program(partial(step, words=words)),
            "sharded": Program(partial(sharded_step, words=words), sharded=True),
        }
        for chip in CHIPS:
            for where, program in programs.items():
                found = inspect(build_program, program, chip).dmas
                print(
                    f"{chip}, {where}, {words} words: {sum(found.compared.values())} transfers, "
                    f"reaching {found.farthest / 1e9:.1f} GB; {len(found.faults)} faults",
                    *found.faults,
                    sep="\n  ",
                    flush=True,
                )
                faults += len(found.faults)
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
