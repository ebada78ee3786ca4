"""What fmu-env relies on in its libraries beyond their documented interfaces."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from fmu_env.jit import OPTIONS, bind


def test_numba_compiles_without_its_runtime():
    """Allocating fails only if references are not counted, which the kernels' speed depends on."""
    with pytest.raises(numba.NumbaError, match="NRT"):
        numba.njit(**OPTIONS)(lambda: np.zeros(3))()


def test_a_bound_function_sees_its_arguments_change():
    values = np.zeros(1)
    first = bind(numba.njit(**OPTIONS)(lambda array: array[0]), values)
    values[0] = 7
    assert first() == 7


@pytest.mark.skipif(sys.platform != "linux", reason="other systems keep the identifier elsewhere")
def test_onnx_runtime_keeps_no_telemetry(tmp_path):
    """With telemetry on, loading it stores a device identifier and events under the home folder."""
    environment = {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}
    subprocess.run(
        [sys.executable, "-c", "import fmu_env.export.graphs.graph as g; g.onnxruntime.SessionOptions()"],
        env=environment,
        check=True,
    )
    assert not [path for path in tmp_path.rglob("*") if "onnxruntime" in str(path).lower()]
