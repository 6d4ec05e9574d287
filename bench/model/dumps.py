"""Compiles with libtpu's dumps on, and hands back what it wrote.

libtpu reads its flags once, when it loads, so a process must come here before it compiles
anything else for a TPU.
"""

import atexit
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jax

from bench import aot


@dataclass(frozen=True)
class Dump:
    executable: Any
    seconds: float  # of processor time, from tracing to the executable
    estimates: dict[str, int]  # by operation: the compiler's cycles, if trip counts are static
    bundles: dict[str, str]  # by operation: its schedule, one bundle a cycle
    slots: dict[str, str]  # by operation: the slots that each bundle uses


@cache
def _folder() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="cayley-pallas-dumps-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    flags = (
        f"--xla_jf_dump_static_llo_profile_to={folder} --xla_jf_dump_to={folder} "
        "--xla_jf_dump_llo_text=true "
        "--xla_jf_dump_llo_pass_label_regex=.*(packed-bundles-post-ra|utilization).*"
    )
    os.environ["LIBTPU_INIT_ARGS"] = f"{os.environ.get('LIBTPU_INIT_ARGS', '')} {flags}"
    jax.config.update("jax_enable_compilation_cache", False)  # A cache hit dumps nothing.
    return folder


def dump_of(compile_it: Callable[[], Any]) -> Dump:
    folder = _folder()
    started = time.process_time()
    executable = compile_it()
    seconds = time.process_time() - started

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
    for path in folder.iterdir():
        path.unlink()
    if not bundles:
        raise RuntimeError("libtpu dumped nothing: it was loaded before its flags were set")
    return Dump(executable, seconds, estimates, bundles, slots)


def compile_and_dump(chip: str, function: Callable[..., Any], *arguments: Any) -> Dump:
    return dump_of(lambda: aot.compile_for(chip, function, *arguments))
