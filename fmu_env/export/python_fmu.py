"""The pythonfmu controller FMU: the ONNX graph, run by onnxruntime in a Python on the host."""

import hashlib
import json
from pathlib import Path

import pythonfmu

from fmu_env.export.archive import SHELL, FmuModel, describe, licence, write_archive
from fmu_env.export.graphs.graph import Graph
from fmu_env.export.variables import accessor


def write_python_fmu(graph: Graph, path: Path, *, plant: Path | None = None) -> None:
    """Write an FMI 2 Co-Simulation FMU. Its Python needs numpy and onnxruntime, and nothing else.

    `plant` is the FMU whose definitions of units it takes over.
    """
    model = describe(graph, path, native=False, fmi_version=2, plant=plant)
    script = (SHELL / "slave.py").read_bytes()
    # All FMUs in a process share one interpreter, so only equal scripts may share a module name.
    module = f"fmu_env_slave_{hashlib.sha256(script).hexdigest()[:12]}"
    files: dict[str, str | bytes] = {
        f"resources/{module}.py": script,
        "resources/slavemodule.txt": module,
        "resources/policy.onnx": graph.onnx,
        "resources/controller.json": json.dumps(_settings(model), indent=1),
        "resources/requirements.txt": "numpy\nonnxruntime\n",
    }
    # This is the layout of pythonfmu's builder, which cannot write our description and alters sys.path.
    package = Path(pythonfmu.__file__).parent
    for source in sorted(package.glob("*.py")):
        files[f"resources/pythonfmu/{source.name}"] = source.read_bytes()
    for library in sorted(package.glob("resources/binaries/*/*")):
        files[f"binaries/{library.parent.name}/{model.identifier}{library.suffix}"] = library.read_bytes()
    write_archive(path, model, files, {"PythonFMU": licence("pythonfmu")})


def _settings(model: FmuModel) -> dict[str, object]:
    table = [
        {
            "name": variable.port.name,
            "type": accessor(variable.type, 2),
            "start": variable.start,
            "low": variable.low,
            "high": variable.high,
        }
        for variable in model.variables
    ]
    sizes = {"signals": model.signal_count, "states": model.interface.state_size}
    clock = {"step": model.interface.step, "trip_duration": model.trip_duration}
    return {**clock, **sizes, "has_bounds": model.interface.has_bounds, "variables": table}
