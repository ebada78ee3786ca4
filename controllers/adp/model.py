"""What is known of f and g: the task's expressions, checked against the plant, or the plant's derivatives."""

from contextlib import closing

import numpy as np

from fmu_env.controllers.adp.direct_plant import DirectPlant
from fmu_env.controllers.adp.features import Columns, Region
from fmu_env.controllers.adp.gain_fit import GainFit, fit_gain
from fmu_env.controllers.adp.laws.law import Law
from fmu_env.envs.problem import Problem
from fmu_env.errors import TaskError
from fmu_env.task.expressions.tree import Node, total
from fmu_env.task.regulator import Regulator

CHECKED_STATES = 20
TOLERANCE = 0.01


def plant_rates(problem: Problem, regulator: Regulator) -> list[Node] | None:
    """The states' derivatives, unless the plant is a black box."""
    is_open = "me" in problem.plant.interfaces and regulator.task.file.plant.interface != "cs"
    return regulator.rates if is_open else None


def obstacle(law: type[Law], problem: Problem, regulator: Regulator) -> str | None:
    """Why a law cannot learn on a task, if it cannot."""
    has_rates = plant_rates(problem, regulator) is not None
    if law.needs_f and not (regulator.f or has_rates):
        return "needs f, from a Model Exchange plant's derivatives or from `f` under [regulation.states]"
    if law.needs_g and not (regulator.g or (has_rates and regulator.can_be_placed)):
        return (
            "needs g, from `g` under [regulation.inputs], or from the derivatives of a Model Exchange plant"
            " whose states each have a `start`"
        )
    if not law.needs_g and np.isfinite(regulator.bounds).any():
        return "takes no `bound` on an input"
    return None


class Model:
    """Asks the plant once. `f` and `g` are None where the law does not need them."""

    def __init__(self, problem: Problem, regulator: Regulator, law: type[Law], seed: int) -> None:
        self._regulator, self._rates = regulator, plant_rates(problem, regulator)
        self.f: list[Node] | None = None
        self.g: Columns | None = None
        self.fit: GainFit | None = None
        watched = [*regulator.states, *regulator.references, *(self._rates or ())]
        with closing(DirectPlant(problem, watched, seed)) as self._rig:
            cuts = np.cumsum([len(regulator.states), len(regulator.references)])
            self._state, references, self._rate = np.split(self._rig.signals, cuts)
            self._rig.reset()
            self._start, self.region = self._state.copy(), Region(regulator, references)
            if law.needs_g:
                self.g = regulator.g or self._measured_g()
                self._check(self.g, regulator.f if law.needs_f else None)
            if law.needs_f and self.g:
                self.f = regulator.f or self._measured_f(self.g)

    def _measured_f(self, g: Columns) -> list[Node]:
        """The plant's derivatives, less what the input that it holds adds to them."""
        actuators = self._regulator.task.actions.actuators
        held = [each.signal - trim for each, trim in zip(actuators, self._regulator.trim, strict=True)]
        return [
            rate - total(entry * value for entry, value in zip(row, held, strict=True))
            for rate, row in zip(self._rates or (), zip(*g, strict=True), strict=True)
        ]

    def _measured_g(self) -> Columns:
        def measure(state: np.ndarray) -> np.ndarray:
            rest = self._rate_at(state, self.region.trim)[0]
            return np.array([self._gain_at(state, rest, channel, 1.0)[0] for channel in channels])

        channels = range(len(self.region.trim))
        self.fit = fit_gain(self.region, measure)
        if self.fit is None:
            with self._regulator.task.at("regulation.inputs"):
                raise TaskError(
                    "the plant's g is too far from a polynomial of the states to be measured. Give it as `g`,"
                    " or use robust-adp or spi-off-policy, which need no model."
                )
        return self.fit.columns(self._regulator)

    def _check(self, g: Columns, f: list[Node] | None) -> None:
        """Inputs of all sizes are tried, so a plant that is not affine in them fails too."""
        regulator, region, random = self._regulator, self.region, np.random.default_rng(0)
        states = region.draw(random, CHECKED_STATES) if regulator.can_be_placed else self._start[None]
        rests = np.array([self._rate_at(state, region.trim) for state in states])
        if f:
            self._compare("states.*.f", states, region.values(f, states), rests)
        for channel, (name, column) in enumerate(zip(regulator.inputs, g, strict=True)):
            shares = random.uniform(0.2, 1, len(states)) * random.choice([-1, 1], len(states))
            found = [
                self._gain_at(state, rest[0], channel, share, rest[1])
                for state, rest, share in zip(states, rests, shares, strict=True)
            ]
            self._compare(f"inputs.{name}.g", states, region.values(column, states), np.array(found))

    def _compare(self, key: str, states: np.ndarray, claimed: np.ndarray, found: np.ndarray) -> None:
        """`found` has a measurement and its uncertainty for each of the states."""
        measured, doubt, ranges = found[:, 0], found[:, 1], self._regulator.ranges
        allowed = doubt + TOLERANCE * ranges * np.abs(measured / ranges).max()
        names = [*self._regulator.table.states]
        for point, index in np.argwhere(~(np.abs(claimed - measured) <= allowed))[:1]:
            place = ", ".join(f"{name} = {x:.4g}" for name, x in zip(names, states[point], strict=True))
            with self._regulator.task.at(f"regulation.{key}"):
                raise TaskError(
                    f"for '{names[index]}' this is {claimed[point, index]:.4g}, but the plant shows"
                    f" {measured[point, index]:.4g}, at {place}. The laws need dx/dt = f(x) + g(x) u."
                )

    def _gain_at(
        self, state: np.ndarray, rest: np.ndarray, channel: int, share: float, doubt: np.ndarray | float = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """One column of g and its uncertainty, from moving an input by a share of the room that it has."""
        region, commands = self.region, self.region.trim.copy()
        up, down = region.highest[channel] - commands[channel], region.lowest[channel] - commands[channel]
        move = abs(share) * (up if (share > 0 and up) or not down else down)
        commands[channel] += move
        rate, rate_doubt = self._rate_at(state, commands)
        return (rate - rest) / move, (rate_doubt + doubt) / abs(move)

    def _rate_at(self, state: np.ndarray, commands: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """dx/dt and its uncertainty. For a black box, it is extrapolated from the first two steps."""
        rig = self._rig
        rig.reset(state if self._regulator.can_be_placed else None, commands)
        if self._rates:
            return self._rate.copy(), np.zeros_like(state)
        rig.commands[:], path = commands, []
        rig.run(2, lambda: path.append(self._state.copy()))
        rates = np.diff([*path, self._state], axis=0) / rig.step
        return 1.5 * rates[0] - 0.5 * rates[-1], np.abs(rates[-1] - rates[0])
