"""A controller's episode, with the name and the look of its lines."""

from dataclasses import dataclass, replace

import numpy as np

from fmu_env.chart import Mark
from fmu_env.runs.closed_loop import Trace

TIME = "Time (s)"
OPTIMUM = "dp"


@dataclass(frozen=True)
class PlottedEpisode:
    name: str
    colour: str
    trace: Trace

    def line(self, values: np.ndarray, hidden: bool = False) -> Mark:
        mark = Mark(self.name, self.trace.time, values, self.colour, hidden=hidden)
        return replace(mark, kind="dashed") if self.name == OPTIMUM else mark
