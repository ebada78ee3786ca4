"""The truck and a controller FMU over ten highway cycles, with FMPy alone.

Variables of the same name are connected. The controller steps before the plant, so no command is late.
"""

import argparse
import tempfile
from pathlib import Path

import fmpy
import numpy as np

CHECKOUT = Path(__file__).parents[1]


class Unit:
    """A Co-Simulation FMU whose variables are read and set by name."""

    def __init__(self, path: Path, folder: Path) -> None:
        description = fmpy.read_model_description(path)
        self.variables = {variable.name: variable for variable in description.modelVariables}
        self.fmu = fmpy.instantiate_fmu(fmpy.extract(path, folder), description, "CoSimulation")
        self.fmu.setupExperiment(startTime=0.0)

    def names(self, causality: str) -> list[str]:
        return [name for name, variable in self.variables.items() if variable.causality == causality]

    def __getitem__(self, name: str) -> float:
        variable = self.variables[name]
        return getattr(self.fmu, f"get{variable.type}")([variable.valueReference])[0]

    def __setitem__(self, name: str, value: float) -> None:
        variable = self.variables[name]
        getattr(self.fmu, f"set{variable.type}")([variable.valueReference], [value])


def drive(truck: Unit, controller: Unit, speeds: np.ndarray, substeps: int) -> None:
    """`speeds` has a value for each second, which holds for that second, as in training."""
    distances = np.append(0, np.cumsum(speeds[1:] + speeds[:-1]) / 2)
    for name, value in {"trip_distance": distances[-1], "trip_duration": len(speeds) - 1}.items():
        if name in controller.variables:
            controller[name] = value
    for unit in (truck, controller):
        unit.fmu.enterInitializationMode()
        unit.fmu.exitInitializationMode()
    inputs, outputs = controller.names("input"), controller.names("output")
    for step in range((len(speeds) - 1) * substeps):
        time, second = step / substeps, step // substeps
        truck["v_ref"], truck["a_ref"] = speeds[second], speeds[second + 1] - speeds[second]
        for name in inputs:
            controller[name] = distances[second] if name == "cycle_distance" else truck[name]
        controller.fmu.doStep(time, 1 / substeps)
        for name in outputs:
            truck[name] = controller[name]
        truck.fmu.doStep(time, 1 / substeps)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("controller", type=Path, help="the controller FMU, of either kind, as FMI 2")
parser.add_argument("--substeps", type=int, default=10, help="the master's steps in a second")
parser.add_argument("--truck", type=Path, default=CHECKOUT / "fmus/SeriesTruck.fmu")
parser.add_argument("--cycle", type=Path, default=CHECKOUT / "models/cycles/hwfet.csv", help="m/s, at 1 Hz")
arguments = parser.parse_args()

lap = np.loadtxt(arguments.cycle, delimiter=",", skiprows=1, usecols=1)
with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
    truck = Unit(arguments.truck, Path(folder, "truck"))
    controller = Unit(arguments.controller, Path(folder, "controller"))
    drive(truck, controller, np.append(np.tile(lap[:-1], 10), lap[-1]), arguments.substeps)
    print(f"Fuel {1000 * truck['fuel_used']:.1f} g, final SOC {truck['soc']:.5f}")
