"""How many cores this process may keep busy."""

import os

CORES_VARIABLE = "FMU_ENV_CORES"
"""Set for the processes on a cluster's node, whose share of it is a count and no set of cores."""


def usable_cores() -> int:
    if (given := os.environ.get(CORES_VARIABLE, "")).isdecimal() and int(given):
        return int(given)
    return os.process_cpu_count() or 1
