"""Telling a plant that fails now and then from one on which nothing can be learned."""

from typing import Any

import numpy as np

from fmu_env.errors import PlantError
from fmu_env.fmi.failure import culprit

MAX_FAILURES_IN_A_ROW = 20
# Among many environments, rare failures add up before the first episode has had time to end.
MAX_LOSSES_PER_ENV = 3


class FailureWatch:
    """Stops training after so many steps with a failure, and no episode that ended well between them."""

    def __init__(self) -> None:
        self._in_a_row = self._lost_in_a_row = 0
        self.lost_episodes = 0

    def see(self, over: np.ndarray, info: dict[str, Any]) -> None:
        failed = info.get("_failure", np.False_)
        if (over & ~failed).any():
            self._in_a_row = self._lost_in_a_row = 0
        if not failed.any():
            return
        self.lost_episodes += int(failed.sum())
        self._lost_in_a_row += int(failed.sum())
        self._in_a_row += 1
        if self._in_a_row >= MAX_FAILURES_IN_A_ROW and self._lost_in_a_row >= MAX_LOSSES_PER_ENV * len(over):
            last = culprit(info["failure"][failed])
            raise PlantError(
                f"Training stopped: the plant failed {self._in_a_row} times, and no episode ended well in"
                f" between. Narrow the actions or add [limits] to keep it within its range.\n{last}"
            )
