"""The truck and a controller FMU over ten highway cycles in FMPy, with the arguments of the host examples.

The controller steps before the plant, so commands are not delayed.
"""

import argparse
import runpy
import tempfile
from pathlib import Path

import numpy as np

from fmu_env.catalog import builtin_plants
from fmu_env.task.cycles import load_cycle

Unit = runpy.run_path(str(Path(__file__).parents[3] / "examples/cosimulate_with_fmpy.py"))["Unit"]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("controller", type=Path)
parser.add_argument("--substeps", type=int, default=10)
arguments = parser.parse_args()

lap = load_cycle("hwfet", Path()).columns["speed"]
speeds, parts = np.append(np.tile(lap[:-1], 10), lap[-1]), arguments.substeps
with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
    truck = Unit(builtin_plants()["SeriesTruck"], Path(folder, "truck"))
    controller = Unit(arguments.controller, Path(folder, "controller"))
    controller["trip_distance"] = np.trapezoid(speeds)
    for unit in (truck, controller):
        unit.fmu.enterInitializationMode()
        unit.fmu.exitInitializationMode()
    inputs, outputs = controller.names("input"), controller.names("output")
    for step in range((len(speeds) - 1) * parts):
        for name in inputs:
            controller[name] = truck[name]
        controller.fmu.doStep(step / parts, 1 / parts)
        for name in outputs:
            truck[name] = controller[name]
        now, ahead = speeds[step // parts :][:2]
        truck["v_ref"], truck["a_ref"] = now, ahead - now
        truck.fmu.doStep(step / parts, 1 / parts)
    print(f"Fuel {1000 * truck['fuel_used']:.1f} g, final SOC {truck['soc']:.5f}")
