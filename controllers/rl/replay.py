"""A ring of past transitions to learn from again."""

from typing import Any

import torch

from fmu_env.controllers.rl.collector import Transitions


class Replay:
    """Keeps only valid steps, as rows of one float32 table, so that a sample is a single lookup."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._table = torch.empty(0, 0)
        self._widths: list[int] = []
        self._added = 0

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, transitions: Transitions) -> None:
        columns = [field.float() if field.dim() == 2 else field.float()[:, None] for field in transitions]
        rows = torch.cat(columns, dim=1)[transitions.valid][-self._capacity :]
        if not self._widths:
            self._allocate([column.shape[1] for column in columns])
        self._table[(self._added + torch.arange(len(rows))) % self._capacity] = rows
        self._added += len(rows)

    def sample(self, size: int) -> Transitions:
        """Fields with one value for each step come as a column, and flags as 0 or 1."""
        return Transitions(*self._table[torch.randint(len(self), (size,))].split(self._widths, dim=1))

    def everything(self) -> Transitions:
        return Transitions(*self._table[: len(self)].split(self._widths, dim=1))

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self._table[: len(self)].clone(), "widths": self._widths, "added": self._added}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._allocate(state["widths"])
        self._added = state["added"]
        self._table[: len(self)] = state["rows"]

    def _allocate(self, widths: list[int]) -> None:
        self._widths = widths
        self._table = torch.empty(self._capacity, sum(widths))
