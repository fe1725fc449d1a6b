"""The one way in which pdwatch compiles a function: without the GIL, and cached on disk."""

import pickle
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast, overload

import numba
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher
from numba.core.serialize import dumps

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Function | None = None, /, **options: Any) -> Any:
    """Compile on first call. `options` go to `numba.njit`, such as `fastmath` or `inline`."""

    def decorate(function: Function) -> Function:
        compiled = numba.njit(**{"nogil": True, "error_model": "numpy", **options})(function)
        # numba raises this where no folder is writable. Every start then compiles.
        with suppress(RuntimeError):
            compiled._cache = _Cache(function)
        return cast(Function, compiled)

    return decorate if function is None else decorate(function)


class _CheckedEntries:
    """numba runs whatever machine code its index points to.

    A hole left by a power cut would crash every start. A full disk can leave the index pointing to
    the code of an earlier release.
    """

    def __init__(self, entries: Any) -> None:
        self._entries, self.flush = entries, entries.flush

    def save(self, key: Any, code: Any) -> None:
        # At level 0, zlib only adds its checksum.
        self._entries.save(key, zlib.compress(dumps((key, code)), 0))

    def load(self, key: Any) -> Any:
        if (entry := self._entries.load(key)) is None:
            return None
        saved_key, code = pickle.loads(zlib.decompress(entry))
        return code if saved_key == key else None


class _Cache(FunctionCache):  # type: ignore[misc]
    """numba's cache, except that a damaged file or a full disk costs only a compilation."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file: Any = _CheckedEntries(self._cache_file)

    def load_overload(self, *arguments: Any) -> Any:
        try:
            loaded = super().load_overload(*arguments)
        except Exception:  # a damaged pickle can raise anything
            loaded = None
            with suppress(OSError):
                self.flush()
        if loaded is None:
            _announce()
        return loaded

    def save_overload(self, *arguments: Any) -> None:
        with suppress(OSError):
            super().save_overload(*arguments)

    def _index_key(self, *arguments: Any) -> Any:
        # numba watches only the function's own file, though it compiles in the kernels that it calls.
        paths = _kernel_files(self._py_func, {Path(__file__)})
        stamps = sorted((path.name, path.stat().st_mtime_ns) for path in paths)
        return super()._index_key(*arguments), tuple(stamps)


def _kernel_files(function: Callable[..., Any], found: set[Path]) -> set[Path]:
    path = Path(function.__code__.co_filename)
    if path not in found:
        found.add(path)
        for value in list(function.__globals__.values()):
            if isinstance(value, Dispatcher):
                _kernel_files(value.py_func, found)
    return found


@cache
def _announce() -> None:
    print("pdwatch: compiling for this processor; later runs start at once", file=sys.stderr, flush=True)
