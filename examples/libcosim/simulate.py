"""The truck and a controller FMU over ten highway cycles, in libcosim. It needs `pip install libcosimpy`."""

import argparse
from pathlib import Path

import fmpy
import numpy as np
from libcosimpy.CosimExecution import CosimExecution
from libcosimpy.CosimLogging import CosimLogLevel, log_output_level
from libcosimpy.CosimManipulator import CosimManipulator
from libcosimpy.CosimObserver import CosimObserver
from libcosimpy.CosimSlave import CosimLocalSlave

from fmu_env.catalog import builtin_plants
from fmu_env.task.cycles import load_cycle

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("controller", type=Path, help="the controller FMU, of either kind")
parser.add_argument("--substeps", type=int, default=10, help="the master's steps in a second")
arguments = parser.parse_args()

lap = load_cycle("hwfet", Path()).columns["speed"]
speeds = np.append(np.tile(lap[:-1], 10), lap[-1])  # One for each second.
trace = {
    "v_ref": speeds,
    "a_ref": np.diff(speeds),
    "grade": 0 * speeds,
    "cycle_distance": np.append(0, np.cumsum(speeds[1:] + speeds[:-1]) / 2),
}

log_output_level(CosimLogLevel.WARNING)  # By default it prints every FMI call.
execution = CosimExecution.from_step_size(10**9 // arguments.substeps)  # In nanoseconds.
paths = {"truck": builtin_plants()["SeriesTruck"], "controller": arguments.controller.resolve()}
slaves = [CosimLocalSlave(str(path), name) for name, path in paths.items()]
truck, controller = map(execution.add_local_slave, slaves)
truck_variables, controller_variables = (
    {variable.name: variable for variable in fmpy.read_model_description(path).modelVariables}
    for path in paths.values()
)


def in_truck(*names: str) -> list[int]:
    return [truck_variables[name].valueReference for name in names]


for name, variable in controller_variables.items():
    own = (controller, variable.valueReference)
    connect = getattr(execution, f"connect_{variable.type.lower()}_variables")
    if name in trace:
        continue  # It comes from the cycle.
    if variable.causality == "input":
        connect(truck, *in_truck(name), *own)
    elif variable.causality == "output":
        connect(*own, truck, *in_truck(name))
    elif name == "trip_distance":
        execution.real_initial_value(*own, np.trapezoid(speeds))
    elif name == "trip_duration":
        execution.real_initial_value(*own, len(speeds) - 1)

cycle, observer = CosimManipulator.create_override(), CosimObserver.create_last_value()
execution.add_manipulator(cycle)
execution.add_observer(observer)
for second in range(len(speeds) - 1):
    # The trace holds for each second, as in training.
    for slave, variables in ((truck, truck_variables), (controller, controller_variables)):
        names = trace.keys() & variables.keys()
        references = [variables[name].valueReference for name in names]
        cycle.slave_real_values(slave, references, [trace[name][second] for name in names])
    if not execution.step(arguments.substeps):
        raise SystemExit("libcosim could not take a step.")

fuel, soc = observer.last_real_values(truck, in_truck("fuel_used", "soc"))
print(f"Fuel {1000 * fuel:.1f} g, final SOC {soc:.5f}")
