"""What constraints, sensors and calibration add to a step, on a plant that is cheap enough to show it."""

import itertools
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from measure import is_quick, pace, row, table

import fmu_env

PLAIN = """
plant = { fmu = "PowerSplit", step = 1 }
scenario.cycle = "udds"
inputs.v_ref = { expr = "cycle.speed", hold = true }
observations = { soc = "soc", speed = "speed", demand = "power_demand" }
reward.fuel = "-delta(fuel_used)"
"""
FREE = """
actions.engine_on = {}
actions.engine_power = { min = 0, max = 4e4 }
"""
CONSTRAINED = """
actions.engine_on = { dwell = 5, switch_cost = 0.3 }
actions.engine_power = { min = 0, max = 4e4, rate = 1e4, at_most = "2e4 + 1500 * speed" }
"""
SENSED = """
sensors.soc = { noise = 0.002, resolution = 0.001 }
sensors.speed = { noise = 0.05, delay = 1 }
sensors.power_demand = { noise = 300, bias = { uniform = [-100, 100] } }
calibration.soc_target = { value = 0.6, min = 0.5, max = 0.7 }
"""
TASKS = {"Neither": FREE, "Constraints": CONSTRAINED, "Sensors": FREE + SENSED, "Both": CONSTRAINED + SENSED}
ENVS, TICKS = 256, 300


def main() -> None:
    rounds, seconds = (1, 0.05) if is_quick(__doc__) else (7, 0.3)
    # No constraint changes these commands, so the plant has the same work in each task.
    single, batch = ([np.full(shape, -1.0)] * TICKS for shape in (2, (ENVS, 2)))
    times = np.zeros((rounds, len(TASKS), 2))
    with tempfile.TemporaryDirectory() as folder:
        for turn, (place, text) in itertools.product(range(rounds), enumerate(TASKS.values())):
            (task := Path(folder, "task.toml")).write_text(PLAIN + text)
            times[turn, place, 0] = pace(partial(fmu_env.make, task, flat=True), single, seconds).step
            envs = partial(fmu_env.make_vec, task, ENVS, flat=True, workers=0)
            times[turn, place, 1] = pace(envs, batch, seconds).step / ENVS
    table("µs a step, in the fastest round", "`make`", f"`make_vec`, for each of {ENVS} in one process")
    for name, fastest in zip(TASKS, times.min(axis=0), strict=True):
        row(name, *1e6 * fastest)


if __name__ == "__main__":
    main()
