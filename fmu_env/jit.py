"""How fmu-env compiles functions with numba. Compiled code allocates nothing and releases the GIL."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

OPTIONS = {"error_model": "numpy", "_nrt": False}


def compiled(function: Function) -> Function:
    """Mark a function that only other compiled functions call."""
    return register_jitable(**OPTIONS)(function)


def inlined(function: Function) -> Function:
    """`compiled`, for a function that takes tuples or arrays, which a call would copy word by word."""
    return register_jitable(forceinline=True, **OPTIONS)(function)


@cache
def sources_digest(folder: Path) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))).hexdigest()


def keyed_on_package(function: Function) -> Function:
    """Name a function after the sources beside it: numba's cache watches only the function's own file."""
    function.__qualname__ += "_" + sources_digest(Path(inspect.getfile(function)).parent)[:12]
    return function


class _QuickCache(FunctionCache):
    """Loads compiled code without setting up numba's compiler, which would be a third of a worker's start."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def entry_point(function: Callable[..., Any]) -> Any:
    """Mark a function that Python calls. It is compiled once and kept on disk."""
    entry = numba.njit(nogil=True, **OPTIONS)(keyed_on_package(function))
    entry._cache = _QuickCache(function)
    return entry


def bind(entry: Any, *arguments: Any) -> Callable[[], int]:
    """Fix an entry point's arguments, which spares each call numba's search for a matching signature."""
    return partial(entry.compile(tuple(numba.typeof(argument) for argument in arguments)), *arguments)
