"""What limits an actuator beyond its range: bounds that move, a rate, a dwell time and a switching cost."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from fmu_env.errors import TaskError
from fmu_env.task.expressions.names import dwell_ticks
from fmu_env.task.expressions.tree import Node, apply, clip, where
from fmu_env.task.schema import Action, Observation
from fmu_env.variables import Variable

# An agent observes these, each followed by the action's name.
LAST, LEAST, MOST, DWELL_LEFT = "last ", "least ", "most ", "dwell left of "


@dataclass(frozen=True)
class Constraints:
    at_least: Node | None = None
    at_most: Node | None = None
    reach: float = math.inf
    """The largest change in a tick."""
    dwell: int = 1
    """The fewest ticks from one change to the next."""
    switch_cost: float = 0.0

    @classmethod
    def build(
        cls, action: Action, variable: Variable, is_choice: bool, step: float, parse: Callable[[str], Node]
    ) -> Constraints:
        for key in ("at_least", "at_most", "rate") if is_choice else ("dwell", "switch_cost"):
            if getattr(action, key) is not None:
                instead = (
                    "a choice takes allowed and dwell" if is_choice else "list its values, or give a rate"
                )
                raise TaskError(
                    f"{key} is for a {'continuous' if is_choice else 'discrete'} action: {instead}."
                )
        at_least, at_most = (parse(text) if text else None for text in (action.at_least, action.at_most))
        reach = (action.rate or math.inf) * step
        if not variable.is_real:
            at_least = at_least and 0 - apply("floor", 0 - at_least)
            at_most = at_most and apply("floor", at_most)
            if action.rate and not (reach := math.floor(reach + 1e-9)):
                raise TaskError(f"at this rate, an integer could never change in a step of {step:g} s.")
        return cls(at_least, at_most, reach, dwell_ticks(action.dwell, step), action.switch_cost or 0.0)

    @property
    def bounds(self) -> list[Node]:
        return [each for each in (self.at_least, self.at_most) if each]

    @property
    def limits_range(self) -> bool:
        return bool(self.bounds) or self.reach < math.inf

    def limited(self, command: Node, last: Node) -> Node:
        """Each limit overrides those before it. A bound that is not a number has no effect."""
        if self.reach < math.inf:
            command = clip(command, last - self.reach, last + self.reach)
        if self.at_least:
            command = where(command < self.at_least, self.at_least, command)
        return where(command > self.at_most, self.at_most, command) if self.at_most else command


def constraint_observations(
    name: str, spelled: str, action: Action, lowest: float, highest: float
) -> dict[str, Observation]:
    """What an agent must know of an action's constraints. `spelled` is its name in an expression."""
    last = spelled if action.rate or action.dwell or action.switch_cost else None
    seen = {
        prefix + name: Observation(expr=text, min=lowest, max=highest)
        for prefix, text in ((LAST, last), (LEAST, action.at_least), (MOST, action.at_most))
        if text and lowest < highest
    }
    if action.dwell:
        seen[DWELL_LEFT + name] = Observation(expr=f"dwell_left({name!r})", min=0, max=action.dwell)
    return seen
