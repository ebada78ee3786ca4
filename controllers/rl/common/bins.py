"""Cutting observations into the cells of a table."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from fmu_env.controllers.rl.common.collector import Transitions
from fmu_env.errors import TaskError, suggest
from fmu_env.task.expressions.tree import Source, signals
from fmu_env.task.task import Task

DEFAULT_CELLS, MOST_DEFAULT_BINS = 1_000, 32
MOST_CHOSEN, TRIAL_BINS = 4, 4
NO_EDGE = 3e38


class Bins(nn.Module):
    """`bins` is a number for each of a few observations that are to be chosen, or has a number or a list of
    edges for each observation that it names. Whatever it leaves open, `fit` decides from random steps.
    """

    columns: Tensor
    edges: Tensor
    strides: Tensor
    is_fitted: Tensor

    def __init__(self, task: Task, bins: int | Mapping[str, int | list[float]] | None) -> None:
        super().__init__()
        self._task, names = task, list(task.observations)
        self.chooses = not isinstance(bins, Mapping) and len(names) > MOST_CHOSEN
        if not isinstance(bins, Mapping):
            some = names[:MOST_CHOSEN]
            bins = dict.fromkeys(
                some, bins or min(round(DEFAULT_CELLS ** (1 / len(some))), MOST_DEFAULT_BINS)
            )
        for name in bins:
            if name not in names:
                raise TaskError(
                    f"{task.file.path}: bins: there is no observation '{name}'.{suggest(name, names)}"
                )
        counts = [each if isinstance(each, int) else len(each) + 1 for each in bins.values()]
        self.count = math.prod(counts)
        self._open = {row: each for row, each in enumerate(bins.values()) if isinstance(each, int)}

        self.register_buffer("columns", torch.tensor([*map(names.index, bins)]))
        self.register_buffer("edges", torch.full((len(counts), max(counts) - 1), NO_EDGE))
        self.register_buffer(
            "strides", torch.tensor([float(math.prod(counts[i + 1 :])) for i in range(len(counts))])
        )
        self.register_buffer("is_fitted", torch.tensor(not self._open))
        for row, (name, edges) in enumerate(bins.items()):
            if not isinstance(edges, int):
                bounds, given = task.file.observations[name], torch.tensor(edges, dtype=torch.float64)
                if bounds.min is not None and bounds.max is not None:
                    given = 2 * (given - bounds.min) / (bounds.max - bounds.min) - 1
                self.edges[row, : len(edges)] = given

    @property
    def names(self) -> list[str]:
        return [list(self._task.observations)[column] for column in self.columns.tolist()]

    def forward(self, observations: Tensor) -> Tensor:
        """The cell of each row. A value on an edge belongs to the bin below."""
        places = (observations.index_select(1, self.columns)[:, :, None] > self.edges).float().sum(2)
        return (places * self.strides).sum(1).long()

    def fit(self, steps: Transitions) -> None:
        if self.chooses:
            self.columns.copy_(torch.tensor(self._choose(steps)))
        for row, count in self._open.items():
            edges = _edges(steps.observations[:, self.columns[row]], count)
            self.edges[row, : len(edges)] = edges
        self.is_fitted.fill_(True)

    def _choose(self, steps: Transitions) -> list[int]:
        """The first observation of each limited variable, then those that best tell the actions' rewards."""
        read = [set(signals([tree], Source.PLANT)) for tree in self._task.observations.values()]
        limited = (set(signals([tree], Source.PLANT)) for tree in self._task.breaches.values())
        watching = (
            [column for column, own in enumerate(read) if own and own == each][:1] for each in limited
        )
        chosen = list(dict.fromkeys(column for found in watching for column in found))[: MOST_CHOSEN // 2]

        places = torch.stack(
            [torch.bucketize(each, _edges(each, TRIAL_BINS)) for each in steps.observations.T.contiguous()]
        )
        # A rare penalty would drown everything else.
        rewards = steps.rewards.clamp(*steps.rewards.quantile(torch.tensor([0.01, 0.99]))).double()
        groups = steps.actions.unique(dim=0, return_inverse=True)[1]
        guesses = _mean_of_others(rewards, groups, rewards.mean())
        while len(chosen) < MOST_CHOSEN:
            trials = {
                column: _mean_of_others(rewards, groups * TRIAL_BINS + places[column], guesses)
                for column in range(len(places))
                if column not in chosen
            }
            best = min(trials, key=lambda column: float((trials[column] - rewards).square().sum()))
            chosen.append(best)
            groups, guesses = groups * TRIAL_BINS + places[best], trials[best]
        return chosen


def _edges(values: Tensor, count: int) -> Tensor:
    """Between values that occurred: a bin for each if they are few, and otherwise equally full bins."""
    distinct, frequencies = values.unique(return_counts=True)
    middles = (distinct[:-1] + distinct[1:]) / 2
    if len(distinct) <= count:
        return middles
    below = torch.searchsorted(frequencies.cumsum(0), torch.arange(1, count) * len(values) // count)
    return middles[below.clamp(max=len(middles) - 1).unique()]


def _mean_of_others(values: Tensor, groups: Tensor, prior: Tensor) -> Tensor:
    """For each value, the mean of the rest of its group, in which the prior counts as one more."""
    return (groups.bincount(values)[groups] - values + prior) / groups.bincount()[groups]
