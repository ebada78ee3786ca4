"""Step time from a C host, size and export time of both kinds of controller FMU. Runs on Linux.

python benchmarks/controller_fmu.py RUN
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
from fmu_env.export.hosts import python_environment
from fmu_env.export.native_fmu import FMI_HEADERS


def build_host(program: Path) -> None:
    source = Path(__file__).with_suffix(".c")
    compiler = [sys.executable, "-m", "ziglang", "cc", "-target", host_platform().target, "-O2", "-s"]
    subprocess.run([*compiler, f"-I{FMI_HEADERS}", str(source), "-o", str(program)], check=True)


def step_time(
    host: Path, fmu: Path, samples: int, environment: dict[str, str], step: float | None = None
) -> float:
    """Microseconds for one set, step and get. The step is by default the FMU's own."""
    description = fmpy.read_model_description(fmu)
    folder = Path(fmpy.extract(fmu, fmu.with_suffix("")))
    reals = [variable for variable in description.modelVariables if variable.type == "Real"]
    inputs, outputs = (
        [v.valueReference for v in reals if v.causality == side] for side in ("input", "output")
    )
    library = (
        folder
        / "binaries"
        / host_platform().fmi2_folder
        / f"{description.coSimulation.modelIdentifier}{host_platform().suffix}"
    )
    command = [host, library, description.guid, (folder / "resources").as_uri()]
    command += [step or description.defaultExperiment.stepSize, samples, len(inputs), *inputs, *outputs]
    return float(subprocess.check_output(list(map(str, command)), env=os.environ | environment))


def export_time(run: Path, runtime: str, folder: Path) -> float:
    """Seconds for the whole command: the start of Python, the recording, the build and the replay."""
    command = [sys.executable, "-m", "fmu_env", "export", run, "--runtime", runtime, "--out", folder]
    begin = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - begin


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run", type=Path, help="a run folder")
    parser.add_argument("--samples", type=int, default=20_000, help="steps in each of five rounds")
    arguments = parser.parse_args()

    steps, rows = {}, []
    with tempfile.TemporaryDirectory() as scratch:
        host = Path(scratch, "host")
        build_host(host)
        for runtime, environment in {"native": {}, "pythonfmu": python_environment()}.items():
            first, second = (export_time(arguments.run, runtime, Path(scratch)) for _ in range(2))
            (fmu,) = Path(scratch).glob(f"*_{runtime}.fmu")
            steps[runtime] = step_time(host, fmu, arguments.samples, environment)
            size = fmu.stat().st_size / 1e3
            rows.append(f"| {runtime} | {steps[runtime]:.2f} | {size:.0f} | {first:.1f} | {second:.1f} |")
    print("\n| FMU | µs a step | kB | First export, s | Second, s |\n|---|--:|--:|--:|--:|", *rows, sep="\n")
    print(f"\nThe native step is {steps['pythonfmu'] / steps['native']:.0f} times faster.")
    print(
        "The native FMU holds this machine's binary and win64's. A first export fills the compiler's cache."
    )


if __name__ == "__main__":
    main()
