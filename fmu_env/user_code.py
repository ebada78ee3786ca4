"""The user's Python modules beside a task: which files they need, and importing them in isolation."""

import ast
import importlib
import re
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from fmu_env.errors import TaskError

REFERENCE = re.compile(r"[A-Za-z_][\w.]*:[A-Za-z_][\w.]*")
MAX_FILES, LONGEST_NAME = 10_000, 200

_one_at_a_time = threading.RLock()


def needed_files(references: Iterable[str], folders: Sequence[Path]) -> dict[str, Path]:
    """By relative path: the modules, those that they import from the folders, and the files that they name.

    A package comes whole. Finding them runs none.
    """
    found: dict[str, Path] = {}
    names, seen = [each.partition(":")[0] for each in references], {"fmu_env", "__main__"}
    for name in names:
        top = name.partition(".")[0]
        if top in seen or not (root := next(_roots(name, folders), None)):
            continue
        seen.add(top)
        files = [each for each in (sorted(root.rglob("*")) if root.is_dir() else [root]) if each.is_file()]
        for path in (each for each in files if "__pycache__" not in each.parts):
            imports, texts = _mentions(path)
            names += sorted({*imports, *filter(str.isidentifier, texts)} - sys.stdlib_module_names)
            found |= {each.relative_to(root.parent).as_posix(): each for each in (path, *_data(path, texts))}
        if len(found) > MAX_FILES:
            raise TaskError(f"With {root}, the task's Python has over {MAX_FILES:,} files, the limit.")
    return found


def _roots(name: str, folders: Sequence[Path]) -> Iterator[Path]:
    """A folder without __init__.py counts only where a module in it is named."""
    top = name.partition(".")[0]
    for folder in folders:
        inner = folder.joinpath(*name.split(".")).with_suffix(".py")
        if (folder / top / "__init__.py").is_file() or (name != top and inner.is_file()):
            yield folder / top
        elif (folder / f"{top}.py").is_file():
            yield folder / f"{top}.py"


def _mentions(path: Path) -> tuple[set[str], set[str]]:
    """The modules that a file imports, and its short strings."""
    imports: set[str] = set()
    texts: set[str] = set()
    with suppress(SyntaxError, ValueError):  # It shows when the module is loaded.
        for node in ast.walk(ast.parse(path.read_bytes() if path.suffix == ".py" else "")):
            match node:
                case ast.Import(names):
                    imports |= {alias.name for alias in names}
                case ast.ImportFrom(str(module), names, 0):
                    imports |= {module, *(f"{module}.{alias.name}" for alias in names)}
                case ast.Constant(str(text)) if 0 < len(text) < LONGEST_NAME and text.isprintable():
                    texts.add(text)
    return imports, texts


def _data(module: Path, texts: set[str]) -> list[Path]:
    """The files below a module that one of its strings names, or two as a folder and a file."""
    names = sorted(each for each in texts if not Path(each).is_absolute() and ".." not in each)
    folders = [module.parent, *(path for name in names if (path := module.parent / name).is_dir())]
    return [path for folder in folders for name in names if (path := folder / name).is_file()]


class Modules:
    """Its modules are in `sys.modules` only while it is `active`, so two tasks never share one."""

    def __init__(self, references: Iterable[str], folders: Sequence[Path]) -> None:
        self._folders, self._files = [*map(str, folders)], needed_files(references, folders)
        parts = [name.removesuffix(".py").split("/") for name in self._files if name.endswith(".py")]
        self._names = {".".join(each[: end + 1]) for each in parts for end in range(len(each))}
        # What the program has imported itself from these very files is its own to change.
        own = set(map(str, self._files.values()))
        self._loaded = {
            name: module
            for name in self._names
            if getattr(module := sys.modules.get(name), "__file__", None) in own and module
        }

    def find(self, reference: str) -> Any:
        module, _, name = reference.partition(":")
        importlib.invalidate_caches()
        with self.active():
            return reduce(getattr, name.split("."), importlib.import_module(module))

    @contextmanager
    def active(self) -> Iterator[None]:
        """No bytecode is kept, since an edit within the same second would go unnoticed."""
        with _one_at_a_time:
            hidden, kept = self._take(), sys.dont_write_bytecode
            sys.modules.update(self._loaded)
            sys.path[:0], sys.dont_write_bytecode = self._folders, True
            try:
                yield
            finally:
                self._loaded = self._take()
                sys.modules.update(hidden)
                sys.dont_write_bytecode = kept
                for folder in self._folders:
                    sys.path.remove(folder)

    def _take(self) -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in self._names if name in sys.modules}
