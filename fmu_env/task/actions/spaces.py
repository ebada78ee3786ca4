"""From an agent's action to the plant's commands. The same trees decode it in the env and in a policy."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from fmu_env.task.actions.actuator import Actuator, Commands
from fmu_env.task.expressions.tree import Node, clip, node


class Actions:
    """An action is one vector: the continuous part in [-1, 1], then the index of each discrete choice.

    With `flat`, every actuator is driven from [-1, 1], in the file's order.
    """

    def __init__(self, actuators: Sequence[Actuator], flat: bool) -> None:
        self.actuators = tuple(actuators)
        self.continuous = [each for each in actuators if flat or not each.values]
        self.discrete = [each for each in actuators if each.values and not flat]

    @property
    def choices(self) -> tuple[int, ...]:
        return tuple(len(each.values) for each in self.discrete)

    @property
    def is_mixed(self) -> bool:
        return bool(self.continuous and self.discrete)

    @property
    def size(self) -> int:
        """The length of the action vector."""
        return len(self.continuous) + len(self.discrete)

    @property
    def trees(self) -> list[Node]:
        """Whatever the masks and the decoding depend on."""
        limited = (each.permitted(node(0)) for each in self.actuators if each.constraints.limits_range)
        return [*(flag for each in self.actuators for flag in each.mask), *limited]

    @property
    def masks(self) -> list[Node]:
        """One flag for each value of each discrete choice, or none if nothing is ever forbidden."""
        if not any(each.mask for each in self.discrete):
            return []
        return [flag for each in self.discrete for flag in each.mask or [node(1)] * len(each.values)]

    @property
    def allowed(self) -> list[Node]:
        """`masks` without regard to dwell times, for actions without a conversion."""
        if not any(each.allowed for each in self.discrete):
            return []
        return [flag for each in self.discrete for flag in each.allowed or [node(1)] * len(each.values)]

    def decode(self, action: Sequence[Node]) -> list[Node]:
        """The commands, in the file's order."""
        commands = self._commands(action)
        return [commands[each.signal] for each in self.actuators]

    def _commands(self, action: Sequence[Node]) -> Commands:
        parts = iter(action)
        commands: Commands = {}
        for each in self.continuous:
            commands |= each.from_unit_range(next(parts))
        for each in self.discrete:
            commands |= each.from_index(next(parts))
        return commands

    def encode(self, commands: dict[str, Node]) -> list[Node]:
        """The action that comes nearest to the commands."""

        def index(actuator: Actuator) -> Node:
            return actuator.index_of(commands[actuator.variable.name])

        def share(actuator: Actuator) -> Node:
            if actuator.values:
                return (index(actuator) + 0.5) / len(actuator.values)
            return (commands[actuator.variable.name] - actuator.lowest) / (actuator.highest - actuator.lowest)

        return [clip(2 * share(each) - 1, -1, 1) for each in self.continuous] + [*map(index, self.discrete)]

    def space(self) -> spaces.Space[Any]:
        box = spaces.Box(-1.0, 1.0, (len(self.continuous),), np.float32)
        if not self.discrete:
            return box
        if self.is_mixed:
            return spaces.Dict(continuous=box, discrete=spaces.MultiDiscrete([*self.choices]))
        return (
            spaces.Discrete(self.choices[0])
            if len(self.choices) == 1
            else spaces.MultiDiscrete([*self.choices])
        )

    def to_space(self, action: np.ndarray) -> Any:
        """An action vector, or a batch of them, as a member of `space`."""
        continuous, discrete = action[..., : len(self.continuous)], action[..., len(self.continuous) :]
        if not self.discrete:
            return continuous
        indices = discrete.astype(np.int64)
        if self.is_mixed:
            return {"continuous": continuous, "discrete": indices}
        return indices[..., 0][()] if len(self.discrete) == 1 else indices
