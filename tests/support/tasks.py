"""Task files for tests."""

import textwrap
from pathlib import Path

import numpy as np
import tomli_w

from fmu_env.task.cycles import load_cycle

LAG_BODY = """
    [actions]
    u = { min = -1, max = 1 }
    [observations]
    y = "y"
    [reward]
    error = "-(y - 0.5)**2"
"""


def write_task(folder, fmu, body=LAG_BODY, name="task", **plant):
    """Keywords go under [plant], by default a step of 0.1 s and a duration of 2 s. None leaves a key out."""
    table = {"fmu": str(fmu), "step": 0.1, "duration": 2} | plant
    header = tomli_w.dumps({"plant": {key: value for key, value in table.items() if value is not None}})
    path = Path(folder) / f"{name}.toml"
    path.write_text(header + textwrap.dedent(body), encoding="utf-8")
    return path


def write_city_trip(folder):
    """The first two hills of UDDS, as trip.csv."""
    speed = load_cycle("udds", folder).columns["speed"][:340]
    rows = np.column_stack([np.arange(len(speed)), speed])
    np.savetxt(folder / "trip.csv", rows, delimiter=",", header="time (s),speed (m/s)", comments="")
