"""Which of the files beside a task its Python functions need. Finding them runs none."""

import ast
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fmu_env.cluster.files import listed
from fmu_env.envs.problem import Problem


def hook_files(problem: Problem) -> dict[str, Path]:
    """The modules that the task names, and those that they import from there. A package comes whole."""
    folder = problem.origin.code_folder
    found: dict[str, Path] = {}
    hooks = [hook for hooks in problem.task(training=True).hooks.values() for hook in hooks]
    names, seen = {hook.reference.partition(":")[0] for hook in hooks}, {"fmu_env", *sys.stdlib_module_names}
    while names:
        name = names.pop()
        top = name.partition(".")[0]
        # A folder without __init__.py counts only where a module in it is named.
        is_package = (folder / top / "__init__.py").is_file() or (
            name != top and folder.joinpath(*name.split(".")).with_suffix(".py").is_file()
        )
        path = folder / (top if is_package else f"{top}.py")
        if top in seen or not path.exists():
            continue
        seen.add(top)
        files = {key: each for key, each in listed(path, path.name).items() if "__pycache__" not in key}
        found |= files
        names |= {module for each in files.values() if each.suffix == ".py" for module in _imports(each)}
    return found


def _imports(path: Path) -> Iterator[str]:
    with suppress(SyntaxError, ValueError):  # It shows when the module is loaded.
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
