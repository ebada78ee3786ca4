"""How fmu-env compiles functions with numba. Compiled code allocates nothing and releases the GIL."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from numba.extending import intrinsic, register_jitable

# numba does not document `_nrt`, so pyproject.toml bounds its version. Without the runtime, passing an array
# counts no references.
OPTIONS = {"error_model": "numpy", "_nrt": False}


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a function that only other compiled functions call."""
    return register_jitable(forceinline=False, **OPTIONS)(function)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """`compiled`, for a function that takes tuples or arrays, which a call would copy word by word."""
    return register_jitable(forceinline=True, **OPTIONS)(function)


def merged[Function: Callable[..., Any]](function: Function) -> Function:
    """`compiled`, for a function with one caller. numba optimises all that lies below each function again."""
    return numba.njit(inline="always", **OPTIONS)(function)


@intrinsic
def keep_as_call(typing_context: Any) -> Any:
    """Keeps the calling function from being copied into its many callers, which is slow to compile."""

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        builder.function.attributes.add("noinline")
        return context.get_dummy_value()

    return numba.void(), generate


@cache
def sources_digest(folder: Path) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))).hexdigest()


def keyed_on_package[Function: Callable[..., Any]](function: Function) -> Function:
    """Name a function after the sources beside it: numba's cache watches only the function's own file."""
    function.__qualname__ += "_" + sources_digest(Path(inspect.getfile(function)).parent)[:12]
    return function


def entry_point(function: Callable[..., Any]) -> Any:
    """Mark a function that Python calls. It is compiled once and kept on disk."""
    return numba.njit(nogil=True, cache=True, **OPTIONS)(keyed_on_package(function))


def bind(entry: Any, *arguments: Any) -> Callable[[], int]:
    """Fix an entry point's arguments, which spares each call numba's search for a matching signature."""
    return partial(entry.compile(tuple(numba.typeof(argument) for argument in arguments)), *arguments)
