"""A ring of past transitions to learn from again."""

from typing import Any

import torch
from torch import Tensor

from fmu_env.controllers.rl.common.collector import Transitions


class Replay:
    """Keeps only valid steps, as rows of one float32 table, so that a sample is a single lookup."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._table = torch.empty(0, 0)
        self._widths: list[int | None] = []
        self._added = 0

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, transitions: Transitions) -> None:
        rows = self._rows(transitions)[transitions.valid][-self._capacity :]
        if not self._widths:
            self._allocate(self._widths_of(transitions))
        self._table[(self._added + torch.arange(len(rows))) % self._capacity] = rows
        self._added += len(rows)

    def sample(self, size: int) -> Transitions:
        """Flags come as 0 or 1."""
        return self._fields(self._table.index_select(0, torch.randint(len(self), (size,))))

    def everything(self) -> Transitions:
        return self._fields(self._table[: len(self)])

    def to(self, device: torch.device) -> None:
        self._table = self._table.to(device)

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self._table[: len(self)].clone(), "widths": self._widths, "added": self._added}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._allocate(state["widths"])
        self._added = state["added"]
        self._table[: len(self)] = state["rows"]

    @staticmethod
    def _rows(transitions: Transitions) -> Tensor:
        return torch.column_stack([field.float() for field in transitions])

    @staticmethod
    def _widths_of(transitions: Transitions) -> list[int | None]:
        """A field with one value for each step has no width."""
        return [field.shape[1] if field.dim() == 2 else None for field in transitions]

    def _allocate(self, widths: list[int | None]) -> None:
        self._widths, self._columns = widths, [1 if width is None else width for width in widths]
        self._table = self._new_table(sum(self._columns))

    def _new_table(self, columns: int) -> Tensor:
        return torch.empty(self._capacity, columns)

    def _fields(self, rows: Tensor) -> Transitions:
        parts = zip(rows.split_with_sizes(self._columns, dim=1), self._widths, strict=True)
        return Transitions(*(part.squeeze(1) if width is None else part for part, width in parts))
