"""Judging a law without knowing the answer: has it converged, and if it cannot, why not?"""

import math

import numpy as np

from fmu_env.controllers.adp.bellman import Solution, solve
from fmu_env.controllers.adp.kernel import BASIS, Loop
from fmu_env.errors import RunError

LARGEST_WEIGHT = 1e8
WORST_RESIDUAL = 0.05
WORST_UNCERTAINTY = 0.05
# Where the basis cannot hold the optimum exactly, the weights ripple, and may count as settled this far off.
WIDEST_TOLERANCE = 0.02

DIVERGED = "The weights diverged. Lower the law's rates, above all `actor_rate`, or shorten its `step`."
MORE_EXCITATION = "Raise `probe`, add `frequencies`, or set `restart = true`."


class Verdict:
    def __init__(self, loop: Loop, shared_weights: bool, tolerance: float) -> None:
        self._loop, self._shared_weights, self._tolerance = loop, shared_weights, tolerance
        self._nearest = math.inf
        self.solution: Solution | None = None

    def check_weights(self) -> None:
        if not all((np.abs(each) < LARGEST_WEIGHT).all() for each in (self._loop.critic, self._loop.actor)):
            raise RunError(DIVERGED)

    def has_converged(self, windows: np.ndarray) -> bool:
        """Raises RunError if the law has come to rest at weights that cannot be trusted."""
        self.solution = solution = solve(self._loop, windows, self._shared_weights)
        if solution is None:
            raise RunError(
                f"Too little excitation: the last {len(windows)} windows do not determine the weights."
                f" {MORE_EXCITATION} If that does not help, one basis function is a sum of others."
            )
        self._nearest = min(self._nearest, solution.distance)
        if solution.distance > max(self._tolerance, min(solution.uncertainty, WIDEST_TOLERANCE)):
            return False
        if flaw := _flaw(solution):
            raise RunError(flaw)
        values = windows[:, 0, BASIS : BASIS + len(solution.critic)] @ solution.critic
        if values.min() < -WORST_RESIDUAL * values.max():
            raise RunError(
                "The learned value is negative in places, so its policy does not stabilise the plant. Start"
                " from a policy that does, in all the states that the probe reaches."
            )
        return True

    def shortfall(self) -> str:
        """Why the law has not converged so far."""
        if (solution := self.solution) is None:
            return "There are not yet enough windows to judge the weights."
        distance = f"The weights are an estimated {solution.distance:.2%} from their solution."
        if solution.distance > 2 * max(self._nearest, 1):
            return f"{distance} {DIVERGED}"
        slow = f"If that falls slowly in metrics.csv, there is too little excitation. {MORE_EXCITATION}"
        return f"{distance} {_flaw(solution) or slow}"


def _flaw(solution: Solution) -> str | None:
    if solution.residual > WORST_RESIDUAL:
        return (
            f"The Bellman equation leaves {solution.residual:.0%} of the cost unexplained. A state or a basis"
            " function is missing, g or the operating point is wrong, or the plant changes with time."
        )
    if solution.uncertainty > WORST_UNCERTAINTY:
        return (
            f"Too little excitation: the data leave the weights uncertain by {solution.uncertainty:.0%}."
            f" {MORE_EXCITATION} A shorter `step` helps too."
        )
    return None
