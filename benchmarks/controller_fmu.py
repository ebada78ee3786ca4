"""Step time from a C host, size and export time of both kinds of controller FMU. Runs on Linux.

python benchmarks/controller_fmu.py RUN/policy.onnx
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import fmpy

from fmu_env.compiler import host_platform
from fmu_env.export.graph import Graph
from fmu_env.export.hosts import python_environment
from fmu_env.export.native_fmu import FMI_HEADERS, write_native_fmu
from fmu_env.export.python_fmu import write_python_fmu


def build_host(program: Path) -> None:
    source = Path(__file__).with_suffix(".c")
    compiler = [sys.executable, "-m", "ziglang", "cc", "-target", host_platform().target, "-O2", "-s"]
    subprocess.run([*compiler, f"-I{FMI_HEADERS}", str(source), "-o", str(program)], check=True)


def step_time(host: Path, fmu: Path, samples: int, environment: dict[str, str]) -> float:
    """Microseconds for one set, step and get."""
    description = fmpy.read_model_description(fmu)
    folder = Path(fmpy.extract(fmu, fmu.with_suffix("")))
    reals = [variable for variable in description.modelVariables if variable.type == "Real"]
    inputs, outputs = (
        [v.valueReference for v in reals if v.causality == side] for side in ("input", "output")
    )
    library = folder / "binaries" / host_platform().fmi2_folder / f"{fmu.stem}{host_platform().suffix}"
    command = [host, library, description.guid, (folder / "resources").as_uri()]
    command += [description.defaultExperiment.stepSize, samples, len(inputs), *inputs, *outputs]
    return float(subprocess.check_output(list(map(str, command)), env=os.environ | environment))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policy", type=Path, help="a run's policy.onnx")
    parser.add_argument("--samples", type=int, default=20_000, help="steps in each of five rounds")
    arguments = parser.parse_args()
    graph = Graph(arguments.policy)
    kinds = {"native": (write_native_fmu, {}), "pythonfmu": (write_python_fmu, python_environment())}

    print(
        "The native FMU holds this machine's binary and win64's. The first export fills the compiler's cache."
    )
    print(f"{'':10}{'µs a step':>12}{'kB':>8}{'first export, s':>18}{'second, s':>12}")
    steps = {}
    with tempfile.TemporaryDirectory() as scratch:
        host = Path(scratch, "host")
        build_host(host)
        for kind, (write, environment) in kinds.items():
            fmu, exports = Path(scratch, f"{kind}.fmu"), []
            for _ in range(2):
                begin = time.perf_counter()
                write(graph, fmu)
                exports.append(time.perf_counter() - begin)
            steps[kind] = step_time(host, fmu, arguments.samples, environment)
            size = fmu.stat().st_size / 1e3
            print(f"{kind:10}{steps[kind]:12.2f}{size:8.0f}{exports[0]:18.2f}{exports[1]:12.2f}")
    print(f"The native step is {steps['pythonfmu'] / steps['native']:.0f} times faster.")


if __name__ == "__main__":
    main()
