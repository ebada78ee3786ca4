"""The arrays through which an environment talks to a batch of plants, in one process or several."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

RUNNING, ENDED, FAILED, BUSY = range(4)
"""An instance's status. ENDED means that the plant itself ended the run."""


class Exchange(NamedTuple):
    """Each array has a row for each instance."""

    parameters: np.ndarray
    inputs: np.ndarray
    outputs: np.ndarray
    ticks: np.ndarray
    """The time in control periods. Set it before a reset to start at another time than zero."""
    status: np.ndarray
    owners: np.ndarray
    """The worker that holds each instance."""
    active: np.ndarray
    """Which rows the next reset or step is for."""


def allocate(size: int, widths: tuple[int, int, int], shared_file: Path | None = None) -> Exchange:
    """Arrays for so many parameters, inputs and outputs. Processes that name one file share them."""
    layout = np.dtype(
        [(name, np.float64, (size, width)) for name, width in zip(Exchange._fields, widths, strict=False)]
        + [(name, np.int64, (size,)) for name in ("ticks", "status", "owners")]
        + [("active", np.bool_, (size,))],
        align=True,
    )
    if shared_file is None:
        block = np.zeros(1, layout)
    else:
        block = np.asarray(np.memmap(shared_file, layout, "r+" if shared_file.exists() else "w+", shape=1))
    return Exchange(*(block[name][0] for name in Exchange._fields))
