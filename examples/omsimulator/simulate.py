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
table = np.column_stack([times, speeds.repeat(2), np.diff(speeds, append=speeds[-1]).repeat(2)])
np.savetxt(folder / "cycle.csv", table, "%.12g", ",", header="time,v_ref,a_ref", comments="")

variables = fmpy.read_model_description(arguments.controller).modelVariables
variables = [variable for variable in variables if variable.name not in ("v_ref", "a_ref")]
settings = {
    "step": 1 / arguments.substeps,
    "stop_time": len(speeds) - 1,
    "trip_distance": np.trapezoid(speeds),
}
for side in ("input", "output"):
    names = (f'"{variable.name}"' for variable in variables if variable.causality == side)
    settings[f"{side}s"] = "{" + ", ".join(names) + "}"
(folder / "settings.lua").write_text("".join(f"{name} = {value}\n" for name, value in settings.items()))

raise SystemExit(subprocess.run(["OMSimulator", "truck.lua"], cwd=folder).returncode)
