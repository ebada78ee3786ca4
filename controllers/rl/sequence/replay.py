"""A replay that keeps each environment's steps in order, and gives stretches of them."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from fmu_env.controllers.rl.common.collector import Transitions
from fmu_env.controllers.rl.common.replay import Replay
from fmu_env.controllers.rl.sequence.histories import AGE


class Stretches(NamedTuple):
    steps: Tensor
    """(stretch, step, column). A position's age says how far back its episode goes. The rest is padding."""
    transitions: Transitions
    """Those to learn from."""
    positions: Tensor
    """Where each transition starts, among the positions of all stretches."""
    following: Tensor
    """Where it ends."""


class SequenceReplay(Replay):
    """A ring for each environment. An episode's last observation has a row too, which is not `valid`."""

    def __init__(self, capacity: int, context: int) -> None:
        super().__init__(capacity)
        self._context = context
        self._ends = torch.zeros(0, dtype=torch.long)
        """For each environment, the number of the row with its latest observation."""

    def add(self, transitions: Transitions) -> None:
        """Its observations are whole steps, as a history takes them."""
        taken = transitions._replace(next_observations=transitions.observations[:, :0])
        reached = taken._replace(
            observations=transitions.next_observations, valid=torch.zeros_like(taken.valid)
        )
        if not self._widths:
            self._ends = torch.full((len(taken.valid),), -1)
            self._allocate(self._widths_of(taken))
        starts = self._ends + (taken.observations[:, AGE] == 1)
        self._ends, envs = starts + 1, torch.arange(len(starts))
        self._table[envs, starts % self._length] = self._rows(taken)
        self._table[envs, self._ends % self._length] = self._rows(reached)
        self._added += int(taken.valid.sum())

    def stretches(self, count: int, length: int, reach: int = 1, discount: float = 1.0) -> Stretches:
        """Each offers `length` consecutive transitions. All that are kept are drawn about equally often.

        A transition spans `reach` steps, or as many as its episode has left. Its reward is their discounted
        sum, and it is `terminated` by the share of the future that the further steps discount.
        """
        before = self._context - 1
        while True:
            envs = torch.randint(len(self._ends), (count, 1))
            ends = self._ends[envs]
            # Once a ring is full, its oldest rows serve only as the context of others.
            oldest = torch.where(ends < self._length, 0, ends + 1 - self._length + before)
            starts = oldest - (length - 1) + (torch.rand(count, 1) * (ends - oldest + length - 1)).long()
            numbers = starts + torch.arange(-before, length + reach)
            steps = self._table[envs, numbers % self._length]
            rows = steps[:, before:].flatten(0, 1)
            fields = self._fields(rows)
            usable = ((numbers >= oldest) & (numbers < ends))[:, before:] * fields.valid.view(count, -1)
            if len(positions := (usable * (torch.arange(length + reach) < length)).flatten().nonzero()[:, 0]):
                break
        spans = positions[:, None] + torch.arange(reach)
        taken, weights = usable.flatten()[spans].cumprod(1), discount ** torch.arange(float(reach))
        last = positions + taken.sum(1).long() - 1
        transitions = self._fields(rows[positions])._replace(
            rewards=(fields.rewards[spans] * taken) @ weights,
            next_masks=fields.next_masks[last],
            terminated=1 - weights[last - positions] * (1 - fields.terminated[last]),
        )
        return Stretches(steps[..., : self._columns[0]], transitions, positions, last + 1)

    def everything(self) -> Transitions:
        rows = self._filled().flatten(0, 1)
        return self._fields(rows[self._fields(rows).valid > 0])

    def to(self, device: torch.device) -> None:
        self._table, self._ends = self._table.to(device), self._ends.to(device)

    def state_dict(self) -> dict[str, Any]:
        rows = self._filled().clone()
        return {"rows": rows, "widths": self._widths, "added": self._added, "ends": self._ends}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._added, self._ends = state["added"], state["ends"]
        if state["widths"]:
            self._allocate(state["widths"])
            self._filled().copy_(state["rows"])

    def _filled(self) -> Tensor:
        return self._table[:, : max(self._ends.tolist(), default=0) + 1]

    def _new_table(self, columns: int) -> Tensor:
        self._length = self._capacity // len(self._ends) + self._context + 2
        return torch.zeros(len(self._ends), self._length, columns)
