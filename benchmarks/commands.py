"""Whole commands on a run of the truck: `evaluate` with its report, DP, and `cosim` with both exports.

They start with an empty cache of results. Memory is the peak of the process and its workers.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import inputs
from controller_fmu import build_host, step_time
from measure import command, is_quick, row, table

from fmu_env.export.hosts import python_environment


def main() -> None:
    quick = is_quick(__doc__)
    trip = ("--cycle", inputs.trip(200), "--repeat", 1) if quick else ()
    table("Command", "Seconds", "Memory, MB")
    with tempfile.TemporaryDirectory() as scratch:
        run, out = Path(shutil.copytree(inputs.truck_run(), Path(scratch, "run"))), Path(scratch)
        env = os.environ | {"FMU_ENV_CACHE": str(out / "cache")}

        def show(title: str, *words: object) -> None:
            row(title, *command(sys.executable, "-m", "fmu_env", *words, env=env))

        show("`evaluate`, with the probe and the engine map", "evaluate", run, *trip)
        if not quick:
            show("`evaluate` again", "evaluate", run)
        show("`evaluate --against dp`", "evaluate", run, *trip, "--against", "dp")
        if not quick:
            show("`evaluate --against dp` again", "evaluate", run, "--against", "dp")
        for runtime in ("native", "pythonfmu"):
            show(f"`export --runtime {runtime}`", "export", run, "--runtime", runtime, "--out", out)
            show(f"`cosim` with the {runtime} FMU", "cosim", run, *out.glob(f"*_{runtime}.fmu"), *trip)

        build_host(host := out / "host")
        table("Controller FMU, stepped from C", "µs a step", "kB")
        for runtime, environment in {"native": {}, "pythonfmu": python_environment()}.items():
            (fmu,) = out.glob(f"*_{runtime}.fmu")
            row(runtime, step_time(host, fmu, 100 if quick else 2_000, environment), fmu.stat().st_size / 1e3)


if __name__ == "__main__":
    main()
