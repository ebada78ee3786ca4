from collections.abc import Callable
from functools import cache
from pathlib import Path

import pytest

from fmu_env.export.graphs.graph import Graph
from fmu_env.export.native_fmu import write_native_fmu
from fmu_env.export.python_fmu import write_python_fmu

from support import graphs


@pytest.fixture(scope="session")
def graph_of(tmp_path_factory: pytest.TempPathFactory) -> Callable[[str], Graph]:
    """A graph of support.graphs, by name."""
    folder = tmp_path_factory.mktemp("graphs")
    return cache(lambda name: getattr(graphs, name)(folder / f"{name}.onnx"))


@pytest.fixture(scope="session")
def fmu_of(graph_of, tmp_path_factory: pytest.TempPathFactory) -> Callable[[str, str], Path]:
    """That graph's FMU of the kind "pythonfmu", "native2" or "native3", written once for all tests."""

    @cache
    def write(name: str, kind: str) -> Path:
        path = tmp_path_factory.mktemp(kind) / f"{name}.fmu"
        if kind == "pythonfmu":
            write_python_fmu(graph_of(name), path)
        else:
            write_native_fmu(graph_of(name), path, fmi_version=int(kind[-1]), platforms=["host"])
        return path

    return write


@pytest.fixture(params=["pythonfmu", "native2", "native3"])
def kind(request: pytest.FixtureRequest) -> str:
    return request.param
