"""Imports run one way, and a class name means one thing."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# Each package may import those that it lists, whatever they may, and the modules at the top of fmu_env.
BELOW = {
    "cli": ["studies"],
    "studies": ["workflow"],
    "workflow": ["report", "modelica"],
    "report": ["vehicles"],
    "vehicles": ["runs"],
    "runs": ["export"],
    "export": ["controllers"],
    "controllers": ["envs"],
    "modelica": ["fmi"],
    "envs": ["task", "fmi"],
    "task": [],
    "fmi": ["workers"],
    "workers": [],
}


def reachable(package):
    return {package}.union(*map(reachable, BELOW[package]))


def imported_packages(path):
    """Also those that a function or a type annotation imports."""
    modules = []
    for statement in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(statement, ast.Import):
            modules += [each.name for each in statement.names]
        elif isinstance(statement, ast.ImportFrom):
            assert not statement.level, f"{path} has a relative import"
            modules += [f"{statement.module}.{each.name}" for each in statement.names]
    return {module.split(".")[1] for module in modules if module.startswith("fmu_env.")} & BELOW.keys()


@pytest.mark.parametrize("package", BELOW)
def test_a_package_imports_only_those_below_it(package):
    files = [*(ROOT / ("" if package == "controllers" else "fmu_env") / package).rglob("*.py")]
    allowed = reachable(package) - ({"fmi"} if package == "controllers" else set())
    assert files
    assert {path: upward for path in files if (upward := imported_packages(path) - allowed)} == {}


def test_the_shared_modules_import_no_package():
    files = [path for path in (ROOT / "fmu_env").glob("*.py") if not path.name.startswith("__")]
    assert {path: found for path in files if (found := imported_packages(path))} == {}


def modules():
    paths = [*(ROOT / "fmu_env").rglob("*.py"), *(ROOT / "controllers").rglob("*.py")]
    for path in paths:
        parts = [part for part in path.relative_to(ROOT).with_suffix("").parts if part != "__init__"]
        name = ".".join(parts if parts[0] == "fmu_env" else ["fmu_env", *parts])
        yield name, ast.parse(path.read_text(encoding="utf-8"))


def test_no_modules_import_each_other_in_a_circle():
    """Also through a function or a type annotation."""
    trees = dict(modules())
    imports = {name: set() for name in trees}
    for name, tree in trees.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom):
                inner = {f"{node.module}.{each.name}" for each in node.names} & trees.keys()
                imports[name] |= (inner or {node.module} & trees.keys()) - {"fmu_env"}
    assert len([*TopologicalSorter(imports).static_order()]) == len(trees) > 200


def test_no_class_name_is_defined_twice():
    names = Counter(
        node.name for _, tree in modules() for node in tree.body if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1] == []
