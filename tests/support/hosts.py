"""Marks that skip a test, with the reason, where the outside program that it needs is missing."""

import os
import shutil
from importlib.util import find_spec

import pytest

from fmu_env.compiler import platform_name
from fmu_env.export.hosts import libpython

PYFMI_PYTHON = os.environ.get("FMU_ENV_PYFMI_PYTHON", "")
"""A Python that has pyfmi and onnxruntime. PyFMI is on conda-forge, and cannot join a pip environment."""


def _needs(found: object, what: str) -> pytest.MarkDecorator:
    return pytest.mark.skipif(not found, reason=f"needs {what}")


needs_omc = _needs(shutil.which("omc"), "OpenModelica's omc on PATH")
needs_omsimulator = _needs(shutil.which("OMSimulator"), "OMSimulator on PATH")
needs_libcosim = _needs(find_spec("libcosimpy"), "libcosimpy from PyPI")
needs_pyfmi = _needs(PYFMI_PYTHON, "FMU_ENV_PYFMI_PYTHON set to a Python with pyfmi and onnxruntime")
needs_wine = _needs(shutil.which("wine"), "wine on PATH")
needs_gcc = _needs(shutil.which("gcc"), "gcc on PATH, with its sanitizers")
needs_libpython = _needs(libpython(), "a Python with a shared libpython")
needs_pythonfmu_binary = _needs(platform_name() in ("linux64", "win64"), "a platform that pythonfmu supports")
