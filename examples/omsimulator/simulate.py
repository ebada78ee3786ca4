"""The truck and a controller FMU over ten highway cycles, in OMSimulator, which must be on PATH.

The system is in truck.lua. It is also saved as truck.ssp, which `OMSimulator truck.ssp` runs anywhere.
"""

import argparse
import shutil
import subprocess
from pathlib import Path

import fmpy
import numpy as np

from fmu_env.catalog import builtin_plants
from fmu_env.task.cycles import load_cycle

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("controller", type=Path, help="the controller FMU")
parser.add_argument("--substeps", type=int, default=10, help="the master's steps in a second")
parser.add_argument("--out", type=Path, default=Path("runs/omsimulator"), help="the folder to work in")
arguments = parser.parse_args()

folder = arguments.out
folder.mkdir(parents=True, exist_ok=True)
shutil.copyfile(arguments.controller, folder / "controller.fmu")
shutil.copyfile(builtin_plants()["SeriesTruck"], folder / "SeriesTruck.fmu")
shutil.copyfile(Path(__file__).with_name("truck.lua"), folder / "truck.lua")

lap = load_cycle("hwfet", Path()).columns["speed"]
speeds = np.append(np.tile(lap[:-1], 10), lap[-1])  # One for each second.
# In training the trace holds for each second. OMSimulator interpolates, so each value gets two rows.
times = np.add.outer(np.arange(len(speeds)), [-0.001, 0.998]).ravel()
trace = {
    "v_ref": speeds,
    "a_ref": np.diff(speeds, append=speeds[-1]),
    "grade": 0 * speeds,
    "cycle_distance": np.append(0, np.cumsum(speeds[1:] + speeds[:-1]) / 2),
}
table = np.column_stack([times, *(values.repeat(2) for values in trace.values())])
np.savetxt(folder / "cycle.csv", table, "%.12g", ",", header=",".join(["time", *trace]), comments="")

variables = fmpy.read_model_description(arguments.controller).modelVariables
sides = {variable.name: variable.causality for variable in variables}
trip = {"trip_distance": np.trapezoid(speeds), "trip_duration": len(speeds) - 1}
tables = {
    "trace": [f'"{name}"' for name in trace if name in sides],
    "inputs": [f'"{name}"' for name, side in sides.items() if side == "input" and name not in trace],
    "outputs": [f'"{name}"' for name, side in sides.items() if side == "output"],
    "parameters": [f"{name} = {value}" for name, value in trip.items() if name in sides],
}
settings = {"step": 1 / arguments.substeps, "stop_time": len(speeds) - 1}
settings |= {name: "{" + ", ".join(entries) + "}" for name, entries in tables.items()}
(folder / "settings.lua").write_text("".join(f"{name} = {value}\n" for name, value in settings.items()))

raise SystemExit(subprocess.run(["OMSimulator", "truck.lua"], cwd=folder).returncode)
