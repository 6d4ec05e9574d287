"""Compiles with libtpu's dumps on, and hands back what it wrote.

libtpu reads its flags once, when it loads. So a process calls `enable` before it compiles
anything for a TPU, or leaves the work to a `worker`. Enable only what is needed: estimates
are very slow to get for long kernels.
"""

import atexit
import multiprocessing
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

import jax

from bench import aot

Kind = Literal["estimates", "schedules", "code"]
_FLAGS = {
    "estimates": "--xla_jf_dump_static_llo_profile_to={folder}",
    "schedules": "--xla_jf_dump_to={folder} --xla_jf_dump_llo_text=true "
    "--xla_jf_dump_llo_pass_label_regex=.*(packed-bundles-post-ra|utilization).*",
    "code": "--xla_jf_dump_to={folder} --xla_jf_dump_llo_text=true "
    "--xla_jf_dump_llo_pass_label_regex=final_bundles",
}


@dataclass(frozen=True)
class Dump:
    executable: Any
    estimates: dict[str, int]  # by operation: the compiler's cycles, if trip counts are static
    bundles: dict[str, str]  # by operation: its schedule, one bundle a cycle
    slots: dict[str, str]  # by operation: the slots that each bundle uses
    code: dict[str, str]  # by operation: the instructions that the chip would run


@cache
def _folder() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="cayley-pallas-dumps-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def enable(*kinds: Kind) -> None:
    flags = [_FLAGS[kind].format(folder=_folder()) for kind in kinds]
    os.environ["LIBTPU_INIT_ARGS"] = " ".join([os.environ.get("LIBTPU_INIT_ARGS", ""), *flags])
    jax.config.update("jax_platforms", "cpu")  # Leave a real chip to whoever has it.
    jax.config.update("jax_enable_compilation_cache", False)  # A cache hit dumps nothing.


@cache
def worker(*kinds: Kind) -> ProcessPoolExecutor:
    """A process with these dumps enabled."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), enable, kinds)


def dump_of(compile_it: Callable[[], Any]) -> Dump:
    folder = _folder()
    executable = compile_it()

    def texts(pattern: str) -> dict[str, str]:
        matches = ((re.fullmatch(pattern, path.name), path) for path in folder.iterdir())
        return {match[1]: path.read_text() for match, path in matches if match}

    estimates = {
        name: int(cycles[1]) * (int(copies[1]) if copies else 1)
        for name, text in texts(r"(.+)_static_llo_profile\.textproto").items()
        if (cycles := re.search(r"estimated_cycles: (\d+)", text))
        for copies in [re.search(r"num_equivalent_hlos: (\d+)", text)]
    }
    bundles = texts(r"\d+-(.+)-\d+-packed-bundles-post-ra\.txt")
    slots = texts(r"\d+-(.+)-\d+-pre-delay_hlo-static-per-bundle-utilization\.txt")
    code = texts(r"\d+-(.+)-\d+-final_bundles\.txt")
    for path in folder.iterdir():
        path.unlink()
    if not (bundles or estimates or code):
        raise RuntimeError("libtpu dumped nothing: call `enable` before it loads")
    return Dump(executable, estimates, bundles, slots, code)


def compile_and_dump(chip: str, function: Callable[..., Any], *arguments: Any) -> Dump:
    return dump_of(lambda: aot.compile_for(chip, function, *arguments))
