"""Robust ADP (Jiang and Jiang, 2012 and 2014): policy iteration by least squares on recorded windows.

It needs no model. With the policy û of the last iteration, each window gives one equation in Wc and Wa:

    Wc'Δφ + Wa'G = -∫ Q + û'û,    where G = 2 ∫ A (u - û)
"""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from pydantic import Field

from fmu_env.controllers.adp.bellman import solve
from fmu_env.controllers.adp.laws.law import Gains, Law


class RobustGains(Gains):
    iterations: Annotated[int, Field(ge=1, le=1000)] = 50
    """The most on one set of windows."""


class Robust(Law):
    needs_g = False
    gains: RobustGains

    def bind(self, state: np.ndarray, watched: np.ndarray) -> Callable[[], object]:
        return lambda: None

    def after_round(self, new: np.ndarray, recent: np.ndarray | None) -> None:
        if recent is None:
            return
        for _ in range(self.gains.iterations):
            if (solution := solve(self.loop, recent, shared_weights=False)) is None:
                return
            self.loop.critic[:], self.loop.actor[:] = solution.critic, solution.actor
            if solution.distance < 1e-3 * self.gains.tolerance:
                return
