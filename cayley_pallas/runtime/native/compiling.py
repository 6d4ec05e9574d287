"""How Numba compiles our functions, and keeps their machine code on disk.

Numba's own `cache=True` writes beside the source, fails where no folder is writable,
misses a change to a function in another file, and runs damaged code. This cache does not.
It is built on Numba's private classes, so pyproject.toml bounds Numba's version.
"""

import gc
import hashlib
import logging
import pickle
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite.binding as llvm
import numba
from numba.core import caching, serialize
from numba.core.registry import cpu_target
from numba.extending import overload

from cayley_pallas.errors import CayleyPallasError
from cayley_pallas.runtime import timing
from cayley_pallas.runtime.cache import code_folder, machine_code_folder, sealed, unsealed
from cayley_pallas.runtime.file_io import writing
from cayley_pallas.runtime.native.pipelines import EntryPipeline, InnerPipeline
from cayley_pallas.runtime.signals import held_back

_logger = logging.getLogger(__name__)
_Function = TypeVar("_Function", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_INNER: dict[str, Any] = {"no_cpython_wrapper": True, "pipeline_class": InnerPipeline}


@contextmanager
def _without_collecting() -> Iterator[None]:
    """The compiler makes millions of objects, and looking for garbage takes a tenth of its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _compiled(function: Any, **options: Any) -> Any:
    dispatcher: Any = numba.njit(**_OPTIONS, **options)(function)
    if not numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        # LLVM calls back into Python. An exception there is dropped, and the code with it.
        dispatcher.compile = held_back()(_without_collecting()(dispatcher.compile))
    return dispatcher


def inner(function: _Function) -> _Function:
    """Compiles a function that only compiled code calls. Calling it from Python would crash."""
    return cast(_Function, _compiled(function, **_INNER))


def inlined(function: _Function) -> _Function:
    """An `inner` function that costs no call. Passing a few arrays takes dozens of words."""
    return cast(_Function, _compiled(function, **_INNER, forceinline=True))


def has_feature(name: str) -> bool:
    """Of the processor that code is compiled for, as LLVM calls it."""
    return f"+{name}" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


def by_first_type(functions: dict[type, Any]) -> Any:
    """An `inner` function that is one of these, by the NamedTuple class of its first argument."""

    def stub(*arguments: Any) -> Any: ...

    options: Any = _OPTIONS | _INNER
    overload(stub, options, strict=False)(lambda first, *_: functions[first.instance_class].py_func)
    return stub


def entry_point(function: _Function) -> _Function:
    """Compiles a function that Python calls, on first use or from the cache."""
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        raise CayleyPallasError(
            'the cpu engine cannot run uncompiled: unset NUMBA_DISABLE_JIT, or use engine="xla"'
        )
    dispatcher = _compiled(function, nogil=True, pipeline_class=EntryPipeline)
    dispatcher._cache = _Cache(function)
    return cast(_Function, dispatcher)


@cache
def _say_once(message: str, *arguments: object) -> None:
    _logger.warning(message, *arguments)


class _Locator(caching._CacheLocator):
    def __init__(self, source: str) -> None:
        self._py_file = source
        self._folder = str(code_folder())

    @classmethod
    def from_function(cls, py_func: Any, py_file: str) -> "_Locator":
        return cls(py_file)

    def get_cache_path(self) -> str:
        return self._folder

    def get_source_stamp(self) -> str:
        return code_folder().name

    def get_disambiguator(self) -> str:
        return "0"


class _CacheImpl(caching.CompileResultCacheImpl):
    def __init__(self, function: Any) -> None:
        """The base class lets NUMBA_CACHE_LOCATOR_CLASSES choose a folder with no fingerprint."""
        self._lineno, source = function.__code__.co_firstlineno, function.__code__.co_filename
        self._locator = _Locator(source)
        name = f"{Path(source).stem}.{function.__qualname__}"
        self._filename_base = self.get_filename_base(name, getattr(sys, "abiflags", ""))

    def reduce(self, cres: Any) -> Any:
        """Sets the bitcode apart. Parsing it is most of a load, and only linking needs it."""
        (name, kind, (code, bitcode)), *rest = super().reduce(cres)
        module, empty = cres.library._get_module_for_linking(), llvm.parse_assembly("")
        values = *module.functions, *module.global_variables
        symbols = [value.name for value in values if not value.is_declaration]
        return symbols, bitcode, ((name, kind, (code, empty.as_bitcode())), *rest)

    def rebuild(self, target_context: Any, payload: Any) -> Any:
        symbols, bitcode, reduced = payload
        target_context.codegen()._engine._defined_symbols.update(symbols)
        cres = super().rebuild(target_context, reduced)
        cres.library._get_module_for_linking = cache(partial(llvm.parse_bitcode, bitcode))
        return cres


class _SealedFiles:
    """A file for each signature and processor of a function, with no index to damage."""

    def __init__(self, stem: Path) -> None:
        self._stem = stem

    def _path(self, key: Any) -> Path:
        return Path(f"{self._stem}.{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}")

    def load(self, key: Any) -> Any:
        path = self._path(key)
        try:
            code = unsealed(path.name, path.read_bytes())
        except OSError:
            return None
        if code is None:
            _logger.info("Compiling again, as %s is damaged.", path)
        return code and pickle.loads(code)

    def save(self, key: Any, data: Any) -> None:
        path = self._path(key)
        with writing(path) as file:
            file.write(sealed(path.name, serialize.dumps(data)))


class _Cache(caching.FunctionCache):
    """Numba calls `load_overload`, then on a miss compiles and calls `save_overload`."""

    _impl_class: Any = _CacheImpl

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file: Any = _SealedFiles(Path(self.cache_path, self._impl.filename_base))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        self._started, self._before = time.perf_counter(), timing.totals()
        try:
            # The base class would first load Numba's whole compiler, which takes longer than
            # a small search, and which code that uses no Numba runtime does not need.
            code = self._load_overload(sig, target_context)
        except Exception:  # A whole file from another install may fail to load, with any error.
            _logger.debug("Ignoring unreadable code in %s", self.cache_path, exc_info=True)
            code = None
        if code is None:
            _say_once("Compiling the cpu engine. This takes some seconds, the first time only.")
        else:
            timing.record(seconds=self._own_seconds(), cache_hits=1)
        return code

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError:
            _say_once(
                "Cannot write to %s, so every process will compile again. "
                "Set CAYLEY_PALLAS_CACHE_DIR (or NUMBA_CACHE_DIR, if set) to a writable folder.",
                machine_code_folder(),
            )
        timing.record(seconds=self._own_seconds(), cache_misses=1)

    def _own_seconds(self) -> float:
        """The time since the look-up began, less that of the entry points that this one calls."""
        nested = timing.totals().since(self._before).seconds
        return max(0.0, time.perf_counter() - self._started - nested)
