"""One step of policy iteration by least squares on recorded windows.

Policy iteration is Newton's method, so the length of this step tells how far any law is from its optimum.
"""

from dataclasses import dataclass

import numpy as np

from fmu_env.controllers.adp.kernel import Loop, integrate_all

WORST_CONDITION = 1e9


@dataclass(frozen=True)
class Solution:
    critic: np.ndarray
    actor: np.ndarray
    distance: float
    """From the loop's weights, as a share of the largest weight."""
    residual: float
    """The share of the cost that the weights do not explain."""
    uncertainty: float
    """How far errors of the residual's size can move a weight, as a share of the largest."""


def solve(loop: Loop, windows: np.ndarray, shared_weights: bool) -> Solution | None:
    """The value of the loop's actor and the next actor, or None if the windows do not determine them.

    With `shared_weights`, the policy has g in it, and the next actor's weights are the critic's.
    """
    count, size = len(windows), len(loop.critic)
    changes, offsets, costs = np.zeros((count, size)), np.zeros((count, len(loop.actor))), np.zeros(count)
    integrate_all(loop, windows, changes, offsets, costs)
    matrix = changes + offsets if shared_weights else np.hstack([changes, offsets])
    norms = np.linalg.norm(matrix, axis=0)
    if not (np.isfinite(norms).all() and norms.all() and costs.any()):
        return None
    left, singular, right = np.linalg.svd(matrix / norms, full_matrices=False)
    if singular[0] > WORST_CONDITION * singular[-1]:
        return None
    inverse = right.T / singular / norms[:, None]
    weights = inverse @ (left.T @ -costs)
    misfit, largest = np.linalg.norm(matrix @ weights + costs), np.abs(weights).max()
    critic, actor = weights[:size], weights if shared_weights else weights[size:]
    return Solution(
        critic,
        actor,
        distance=max(np.abs(critic - loop.critic).max(), np.abs(actor - loop.actor).max()) / largest,
        residual=float(misfit / np.linalg.norm(costs)),
        uncertainty=np.linalg.norm(inverse, axis=1).max() * misfit / largest,
    )
