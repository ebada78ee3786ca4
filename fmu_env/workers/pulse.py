"""A sign of life that a worker's watchdog reads, to tell a hanging FMU from a busy process."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

BEATS, PATIENCE = range(2)
PULSE = np.array([0.0, 1.0])
"""A count that rises on entering and on leaving an FMU, and how many timeouts the present call may take."""

in_worker = False

# Instantiating may check out a licence or start a tool.
INITIALISATION_PATIENCE = 6


@contextmanager
def initialising() -> Iterator[None]:
    PULSE[PATIENCE] = INITIALISATION_PATIENCE
    PULSE[BEATS] += 1
    try:
        yield
    finally:
        PULSE[BEATS] += 1
        PULSE[PATIENCE] = 1
