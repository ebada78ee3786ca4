"""The Modelica truck and the native controller FMU over ten highway cycles. omc must be on PATH.

The model is in Trip.mo, and the commands for OpenModelica are in simulate.mos.
"""

import argparse
import shutil
import subprocess
from importlib.resources import files
from pathlib import Path

import fmpy
import numpy as np

from fmu_env.task.cycles import load_cycle

HIGHWAY = """package Highway "The HWFET cycle"
  constant Real distance = {distance};
  constant Real duration = {duration};
  function speed "The speed at a whole second of any lap"
    input Integer second;
    output Real value;
  protected
    constant Real lap[:] = {{{speeds}}};
  algorithm
    value := lap[mod(second, size(lap, 1)) + 1];
  end speed;
end Highway;
"""

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("controller", type=Path, help="the native controller FMU, as FMI 2")
parser.add_argument("--out", type=Path, default=Path("runs/openmodelica"), help="the folder to work in")
arguments = parser.parse_args()

folder = arguments.out
(folder / "imported").mkdir(parents=True, exist_ok=True)
shutil.copyfile(arguments.controller, folder / "controller.fmu")
shutil.copytree(str(files("fmu_env.models") / "Powertrain"), folder / "Powertrain", dirs_exist_ok=True)
for source in Path(__file__).parent.glob("*.mo*"):
    shutil.copyfile(source, folder / source.name)

lap = load_cycle("hwfet", Path()).columns["speed"]
speeds = ", ".join(map(repr, lap[:-1].tolist()))
(folder / "Highway.mo").write_text(
    HIGHWAY.format(distance=np.trapezoid(lap), duration=len(lap) - 1, speeds=speeds)
)

variables = fmpy.read_model_description(arguments.controller).modelVariables
inputs = [variable.name for variable in variables if variable.causality == "input"]
sources = {name: name if name == "cycle_distance" else f"truck.{name}" for name in inputs}
equations = "".join(f"  controller.{name} = {source};\n" for name, source in sources.items())
trip = ", ".join(f"{each.name} = {each.name}" for each in variables if each.name.startswith("trip_"))
(folder / "ClosedLoop.mo").write_text(
    f"model ClosedLoop\n  extends Trip(controller({trip}));\nequation\n{equations}end ClosedLoop;\n"
)

raise SystemExit(subprocess.run(["omc", "simulate.mos"], cwd=folder).returncode)
