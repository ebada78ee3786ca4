"""Driving a plant by a policy plus a probe, a round at a time."""

from collections.abc import Callable, Sequence

import numpy as np

from fmu_env.controllers.adp.direct_plant import DirectPlant
from fmu_env.controllers.adp.features import Features
from fmu_env.controllers.adp.kernel import NOW, OLDEST, Drive, Loop, act
from fmu_env.envs.problem import Problem
from fmu_env.errors import PlantError
from fmu_env.jit import bind
from fmu_env.task.expressions.tree import Node, node

WINDOWS_IN_A_ROUND = 10
# In ranges from the operating point.
ESCAPE = 1000.0
# A trial ends well once the states stay within this share of their peak for a round.
SETTLED_SHARE = 0.01
TRIAL_ROUNDS = 500
MOST_ROUNDS_AT_A_LIMIT = 10


class Escaped(Exception):
    """The plant ran away, or its episode ended. The message says how."""


def new_loop(features: Features, step: float, window: int) -> Loop:
    """With all weights at zero. The record holds a round, and the window before it."""
    regulator = features.region.regulator
    return Loop(
        critic=np.zeros_like(features.critic_scale),
        actor=np.zeros_like(features.actor_scale),
        bounds=regulator.bounds / features.input_unit,
        rows=np.zeros(((WINDOWS_IN_A_ROUND + 1) * window + 1, len(features.sample) + len(regulator.inputs))),
        cursor=np.zeros(2, np.int64),
        step=step / regulator.table.time_scale,
        window=window,
    )


class Driver:
    """Applies the policy with the given `weights`, as they are at each step, and records into the loop."""

    def __init__(
        self,
        problem: Problem,
        features: Features,
        loop: Loop,
        weights: np.ndarray,
        seed: int,
        watched: Sequence[Node] = (),
    ) -> None:
        region, self._loop = features.region, loop
        self._names = [*region.regulator.table.states]
        # The commands nearest to the region's limits that the actions' constraints allow at each step.
        actuators, limits = region.regulator.task.actions.actuators, (region.lowest, region.highest)
        permitted = [
            each.permitted(node(x)) for ends in limits for each, x in zip(actuators, ends, strict=True)
        ]
        trees = [*permitted, *region.held([*features.sample, *features.state, *watched])]
        self._rig = rig = DirectPlant(problem, trees, seed)
        cuts = np.cumsum([len(actuators), len(actuators), len(features.sample), len(features.state)])
        lowest, highest, self.sample, self.state, self.watched = np.split(rig.signals, cuts)
        self.peaks = np.zeros_like(self.state)
        """How far each state strayed in the last round."""
        self._probe = np.zeros((len(loop.rows), len(region.trim)))
        plant_side = rig.commands, region.trim, features.input_unit, lowest, highest
        self._act = bind(
            act, loop, Drive(weights, self.sample, self.state, self.peaks, self._probe, *plant_side)
        )
        self._limits, self._rounds_at_a_limit = np.array([region.lowest, region.highest]), 0
        self.round_steps = WINDOWS_IN_A_ROUND * loop.window

    def reset(self, state: np.ndarray | None = None) -> None:
        self._rig.reset(state)
        self._loop.cursor[OLDEST] = self._loop.window

    def round(self, probe: np.ndarray | float, learn: Callable[[], object] = lambda: None) -> np.ndarray:
        """Returns the round's windows, one after the other. `probe` has a row for each step."""
        loop, act = self._loop, self._act
        window, rows = loop.window, loop.rows
        rows[:window] = rows[-window - 1 : -1]
        loop.cursor[NOW], self._probe[window:-1], self.peaks[:] = window - 1, probe, 0
        try:
            completed = self._rig.run(self.round_steps, lambda: (act(), learn()))
        except PlantError:
            self._check_peaks()
            raise
        self._check_peaks()
        if not completed:
            raise Escaped("one of the task's limits or endings stopped the episode")
        rows[-1, : len(self.sample)], loop.cursor[OLDEST] = self.sample, 0
        return np.array([rows[start : start + window + 1] for start in range(window, len(rows) - 1, window)])

    def check_control(self) -> None:
        """Call it after each round. A plant that a policy has lost may also come to rest, far away."""
        inputs = self._loop.rows[self._loop.window : -1, len(self.sample) :]
        held = (np.ptp(inputs, axis=0) == 0) & (self._rig.commands == self._limits).any(axis=0)
        self._rounds_at_a_limit = self._rounds_at_a_limit + 1 if held.all() else 0
        if self._rounds_at_a_limit >= MOST_ROUNDS_AT_A_LIMIT:
            raise Escaped(f"the inputs stay at their limits, and {self._farthest()}")

    def settle(self) -> None:
        """Run the policy alone from the task's start. Raises Escaped unless the plant comes to rest."""
        self.reset()
        # A plant that starts at its operating point gets a push.
        self.round(0.1 if np.abs(self.state).max() < 0.1 else 0.0)
        highest = self.peaks.max()
        for _ in range(TRIAL_ROUNDS):
            self.round(0.0)
            highest = max(highest, self.peaks.max())
            if self.peaks.max() <= SETTLED_SHARE * highest:
                return
        seconds = TRIAL_ROUNDS * self.round_steps * self._rig.step
        raise Escaped(f"after {seconds:g} s, {self._farthest()}")

    def close(self) -> None:
        self._rig.close()

    def _check_peaks(self) -> None:
        if self.peaks.max() > ESCAPE:
            raise Escaped(self._farthest())

    def _farthest(self) -> str:
        name = self._names[self.peaks.argmax()]
        return f"'{name}' is {self.peaks.max():.3g} times its range from the operating point"
