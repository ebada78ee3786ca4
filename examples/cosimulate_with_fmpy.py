"""Co-simulate the truck and an exported controller with FMPy alone.

    python cosimulate_with_fmpy.py fmus/SeriesTruck.fmu runs/demo/demo_pythonfmu.fmu models/cycles/hwfet.csv

Variables of the same name are connected. At each tick the controller samples, and then the plant steps.
"""

import argparse
import tempfile
from pathlib import Path

import fmpy
import numpy as np


class Unit:
    """A Co-Simulation FMU whose variables are read and set by name."""

    def __init__(self, path: Path, folder: Path) -> None:
        self.description = fmpy.read_model_description(path)
        self.variables = {variable.name: variable for variable in self.description.modelVariables}
        self.fmu = fmpy.instantiate_fmu(fmpy.extract(path, folder), self.description, "CoSimulation")
        self.fmu.setupExperiment(startTime=0.0)

    def names(self, causality: str) -> list[str]:
        return [name for name, variable in self.variables.items() if variable.causality == causality]

    def __getitem__(self, name: str) -> float:
        variable = self.variables[name]
        return getattr(self.fmu, f"get{variable.type}")([variable.valueReference])[0]

    def __setitem__(self, name: str, value: float) -> None:
        variable = self.variables[name]
        getattr(self.fmu, f"set{variable.type}")([variable.valueReference], [value])


def drive(plant: Unit, controller: Unit, speeds: np.ndarray) -> None:
    controller["trip_distance"] = np.trapezoid(speeds)
    for unit in (plant, controller):
        unit.fmu.enterInitializationMode()
        unit.fmu.exitInitializationMode()
    for second in range(len(speeds) - 1):
        for name in controller.names("input"):
            controller[name] = plant[name]
        controller.fmu.doStep(second, 1.0)
        for name in controller.names("output"):
            plant[name] = controller[name]
        plant["v_ref"], plant["a_ref"] = speeds[second], speeds[second + 1] - speeds[second]
        plant.fmu.doStep(second, 1.0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("plant", "controller", "cycle"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--repeat", type=int, default=10)
    arguments = parser.parse_args()

    lap = np.loadtxt(arguments.cycle, delimiter=",", skiprows=1, usecols=1)
    speeds = np.append(np.tile(lap[:-1], arguments.repeat), lap[-1])
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        plant = Unit(arguments.plant, Path(folder, "plant"))
        drive(plant, Unit(arguments.controller, Path(folder, "controller")), speeds)
        print(f"Fuel {1000 * plant['fuel_used']:.1f} g, final SOC {plant['soc']:.5f}")


if __name__ == "__main__":
    main()
