"""Task files for tests."""

import textwrap
from pathlib import Path

import tomli_w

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
