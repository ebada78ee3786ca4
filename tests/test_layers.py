"""Imports run one way."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# Each package may import those that it lists, whatever they may, and the modules at the top of fmu_env.
BELOW = {
    "cli": ["workflow"],
    "workflow": ["export"],
    "export": ["controllers"],
    "controllers": ["envs"],
    "envs": ["task", "fmi"],
    "task": [],
    "fmi": [],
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
