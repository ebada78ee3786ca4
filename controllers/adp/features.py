"""The functions of the state that the laws combine, and the units in which they learn."""

from collections.abc import Sequence

import numpy as np

from fmu_env.errors import TaskError
from fmu_env.task.expressions.calculus import derivative, values_at
from fmu_env.task.expressions.tree import Node, folded, node, substitute, total
from fmu_env.task.regulator import Regulator

type Columns = list[list[Node]]
"""A matrix, as a column for each input."""
SCALE_POINTS = 256


def regressor(regulator: Regulator, g: Columns | None) -> Columns:
    """The matrix A of the policy A'Wa. It is -J g / 2R, or without g, the actor's basis for each input."""
    if g is None:
        inputs, basis = range(len(regulator.inputs)), regulator.actor_basis.values()
        return [[each if block == own else node(0) for block in inputs for each in basis] for own in inputs]
    return [
        [along(regulator, each, column) * (-0.5 / cost) for each in regulator.critic_basis.values()]
        for column, cost in zip(g, regulator.input_costs.tolist(), strict=True)
    ]


def along(regulator: Regulator, tree: Node, direction: Sequence[Node]) -> Node:
    """How fast a function of the states changes while they move at the given rates."""
    pairs = zip(regulator.states, direction, strict=True)
    return total(derivative(tree, state) * rate for state, rate in pairs)


class Region:
    """The states around the operating point, which stays where the references first put it."""

    def __init__(self, regulator: Regulator, references: np.ndarray) -> None:
        self.regulator = regulator
        self._held: dict[Node, Node] = dict(zip(regulator.references, map(node, references), strict=True))
        anywhere = np.zeros((1, len(regulator.states)))
        self.point, self.trim = (self.values(each, anywhere)[0] for each in (regulator.point, regulator.trim))
        actuators = regulator.task.actions.actuators
        self.lowest = np.maximum([each.lowest for each in actuators], self.trim - regulator.bounds)
        self.highest = np.minimum([each.highest for each in actuators], self.trim + regulator.bounds)
        for each, trim, bound in zip(actuators, self.trim, regulator.bounds, strict=True):
            reach = bound if np.isfinite(bound) else 0.0
            with regulator.task.at(f"regulation.inputs.{each.variable.name}"):
                if not each.lowest <= trim - reach <= trim + reach <= each.highest:
                    raise TaskError(
                        f"the operating point, {trim:g}, and any bound around it must lie within the action's"
                        f" range, {each.lowest:g} to {each.highest:g}."
                    )

    def held(self, trees: Sequence[Node]) -> list[Node]:
        return [folded(tree) for tree in substitute(trees, self._held)]

    def values(self, trees: Sequence[Node], states: np.ndarray) -> np.ndarray:
        return values_at(self.held(trees), self.regulator.states, states)

    def draw(self, random: np.random.Generator, count: int, reach: float = 1.0) -> np.ndarray:
        """States within `reach` times their range."""
        return self.point + self.regulator.ranges * random.uniform(-reach, reach, (count, len(self.point)))


class Features:
    """Trees in units in which the ranges, the time scale, R, Q and each basis function have the size 1.

    So the same gains suit plants in any units. A weight in these units is the task's times its `scale`.
    """

    def __init__(self, region: Region, f: list[Node] | None, g: Columns | None) -> None:
        self.region, self._regulator, self._f, self._g = region, region.regulator, f, g
        regulator, self._time = region.regulator, region.regulator.table.time_scale
        self._sizes("state_cost", {regulator.table.state_cost: regulator.state_cost})
        cost = region.values([regulator.state_cost], region.point + np.diag(regulator.ranges)).mean()
        with regulator.task.at("regulation.state_cost"):
            if not cost > 0:
                raise TaskError("the cost must be positive away from the operating point.")
        self.input_unit, self.value_unit = np.sqrt(cost / regulator.input_costs), float(cost * self._time)
        sizes = self._sizes("critic.basis", regulator.critic_basis)
        self.critic_scale = self.actor_scale = sizes / self.value_unit
        if g is None:
            actor_sizes = self._sizes("actor.basis", regulator.actor_basis)
            self.actor_scale = np.outer(1 / self.input_unit, actor_sizes).ravel()

        self.state = _over(regulator.deviations, regulator.ranges)
        self._basis = _over([*regulator.critic_basis.values()], sizes)
        columns = zip(regressor(regulator, g), self.input_unit, strict=True)
        matrix = [each for column, unit in columns for each in _over(column, self.actor_scale * unit)]
        self.sample = [regulator.state_cost / cost, *self._basis, *matrix]
        """The cost Q, the critic's basis, and the regressor column by column."""

    def drift(self) -> list[Node]:
        """J f"""
        assert self._f
        return [along(self._regulator, each, self._f) * self._time for each in self._basis]

    def slopes(self) -> list[Node]:
        """J, row by row."""
        states = [*zip(self._regulator.states, self._regulator.ranges.tolist(), strict=True)]
        return [derivative(each, state) * size for each in self._basis for state, size in states]

    def g(self) -> list[Node]:
        """Column by column."""
        assert self._g
        columns, ranges = zip(self._g, self.input_unit, strict=True), self._regulator.ranges
        return [each for column, unit in columns for each in _over(column, ranges / (unit * self._time))]

    def _sizes(self, key: str, functions: dict[str, Node]) -> np.ndarray:
        """The largest value of each function within the ranges. Each must vanish at the operating point."""
        region, ranges = self.region, self._regulator.ranges
        edges = region.point + np.vstack([0 * ranges, ranges, np.diag(ranges)])
        states = np.vstack([edges, region.draw(np.random.default_rng(0), SCALE_POINTS)])
        values = np.abs(region.values([*functions.values()], states))
        sizes: np.ndarray = values.max(axis=0)
        with self._regulator.task.at(f"regulation.{key}"):
            for text, size, at_point in zip(functions, sizes, values[0], strict=True):
                if not 0 < size < np.inf:
                    raise TaskError(f"'{text}' is always zero, or not finite, within the states' ranges.")
                if at_point > 1e-9 * size:
                    raise TaskError(f"'{text}' must be zero at the operating point.")
        return sizes


def _over(trees: Sequence[Node], sizes: np.ndarray) -> list[Node]:
    return [tree * (1 / size) for tree, size in zip(trees, sizes.tolist(), strict=True)]
