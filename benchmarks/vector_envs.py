"""`make_vec` from 1 to 4,096 envs and the Stable-Baselines3 adapter, beside vector envs of FMPy by hand.

The start lasts until the first reset has returned. Ratios are to one hand-written env.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from cases import LAG, SLOW, STIFF, TRUCK, Case, case
from fmpy_env import without_chatter
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv
from measure import is_quick, pace, row, table

import fmu_env
from fmu_env.workers.cores import usable_cores

COUNTS = {LAG: (1, 16, 256, 4096), TRUCK: (1, 16, 256, 4096), STIFF: (16,), SLOW: (16,)}
QUICK_COUNTS = {LAG: (16,)}
PEERS_IN_TURN = 8


def sides(
    plant: Case, counts: tuple[int, ...], sb3: bool
) -> list[tuple[str, int, Callable[[], Any], np.ndarray]]:
    """Each path's name, its envs, what makes it, and one env's actions."""
    peers = [(SyncVectorEnv, PEERS_IN_TURN), (AsyncVectorEnv, usable_cores())]
    ours = [(fmu_env.make_vec, count) for count in counts]
    if sb3:
        from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

        peers += [(DummyVecEnv, PEERS_IN_TURN), (SubprocVecEnv, usable_cores())]
        ours += [(fmu_env.make_sb3, count) for count in counts if count in (16, 256)]
    return [
        *((kind.__name__, n, partial(kind, [plant.by_hand] * n), plant.commands) for kind, n in peers),
        *((kind.__name__, n, partial(kind, plant.task, n, flat=True), plant.actions) for kind, n in ours),
    ]


def main() -> None:
    quick = is_quick(__doc__)
    seconds = 0.02 if quick else 0.7
    table("Plant", "Path", "Envs", "Start, s", "Reset of one, µs", "Steps a second", "Ratio", text=2)
    for name, counts in (QUICK_COUNTS if quick else COUNTS).items():
        with without_chatter():
            title, plant = case(name, quick)
            single = pace(plant.by_hand, [*plant.commands], seconds)
        row(title, "FMPy by hand", 1, single.make, 1e6 * single.reset, 1 / single.step, 1)
        for path, count, make, actions in sides(plant, counts, sb3=name == LAG):
            with without_chatter():
                each = pace(make, [*np.repeat(actions[:, None], count, axis=1)], seconds)
            rate = count / each.step
            row(title, f"`{path}`", count, each.make, 1e6 * each.reset / count, rate, rate * single.step)


if __name__ == "__main__":
    main()
