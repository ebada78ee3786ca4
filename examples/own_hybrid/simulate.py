"""MslHybrid and its native controller FMU as one Modelica model, ClosedLoop.mo. omc must be on PATH."""

import argparse
import shutil
import subprocess
from pathlib import Path

import numpy as np

from fmu_env.modelica.omc import modelica_string
from fmu_env.task.cycles import load_cycle

SCRIPT = """echo(false);
setModelicaPath({libraries});
loadFile("MslHybrid.mo");
wrapper := readFile("imported/" + importFMU("controller.fmu", cd() + "/imported", modelName = Controller));
// OpenModelica 1.27 garbles an imported FMU's Booleans, so pass them as Integers.
loadString(stringReplace(wrapper, "Boolean_OMC", "Integer_OMC"));
loadFile("ClosedLoop.mo");
result := simulate(ClosedLoop, stopTime = {stop}, numberOfIntervals = {stop},
                   variableFilter = "car[.](soc|fuel|v)");
resultFile := result.resultFile;
messages := result.messages;
if resultFile == "" then
  print(messages + getErrorString());
  exit(1);
end if;
fuel := 1000*val(car.fuel, {stop});
print("Fuel " + String(fuel) + " g, final SOC " + String(val(car.soc, {stop})) + "\\n");
"""

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", type=Path, help="MslHybrid.mo")
parser.add_argument("controller", type=Path, help="the native controller FMU, as FMI 2")
parser.add_argument("--library", type=Path, required=True, help="the folder that holds the standard library")
parser.add_argument("--cycle", default="us06")
parser.add_argument("--out", type=Path, default=Path("runs/own-hybrid"), help="the folder to work in")
arguments = parser.parse_args()

folder = arguments.out
(folder / "imported").mkdir(parents=True, exist_ok=True)
shutil.copyfile(arguments.model, folder / "MslHybrid.mo")
shutil.copyfile(arguments.controller, folder / "controller.fmu")
shutil.copyfile(Path(__file__).with_name("ClosedLoop.mo"), folder / "ClosedLoop.mo")

cycle = load_cycle(arguments.cycle, Path())
table = np.column_stack([cycle.time, cycle.columns["speed"]])
np.savetxt(folder / "cycle.txt", table, header=f"#1\ndouble cycle({len(table)},2)", comments="")
libraries = modelica_string(arguments.library.resolve().as_posix())
(folder / "simulate.mos").write_text(SCRIPT.format(libraries=libraries, stop=int(cycle.time[-1])))

raise SystemExit(subprocess.run(["omc", "simulate.mos"], cwd=folder).returncode)
