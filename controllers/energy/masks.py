"""Which modes may follow which, also after modes that the vehicle did not hold."""

import torch
from torch import Tensor

from fmu_env.controllers.energy import observed
from fmu_env.controllers.energy.candidates import Candidates
from fmu_env.controllers.trees import Trees
from fmu_env.task.expressions.tree import Signal, Source, signals
from fmu_env.task.schema import Observation
from fmu_env.task.signals import expression_of
from fmu_env.task.task import Task

MASK_SIGNAL = f"{observed.PREFIX}mask"


def mask_observations(task: Task) -> dict[str, Observation]:
    """All that `allowed` reads."""
    read = signals(task.actions.allowed)
    return {f"{MASK_SIGNAL}_{index}": _observed(each) for index, each in enumerate(read)}


def _observed(signal: Signal) -> Observation:
    text = "time" if signal.source is Source.TIME else expression_of(signal.name, signal.source)
    if signal.source is Source.DWELL:
        text = f"dwell_left({signal.name!r}) / task.dt"
    lag = signal.lag + (signal.source is Source.ACTION)
    return Observation(expr=f"prev({text}, {lag})" if lag else text)


def allowed_switches(task: Task, candidates: Candidates, observations: Tensor) -> Tensor:
    """By row, held mode and next mode, regardless of dwell times. The task has the `mask_observations`."""
    read, modes = signals(task.actions.allowed), len(candidates.modes)
    if not task.actions.allowed:
        return torch.ones(len(observations), modes, modes, dtype=torch.bool)
    values = observations[:, observed.columns(task, mask_observations(task))].double()
    masks, allowed = Trees(task.actions.allowed, read), []
    for commands in candidates.commands:
        for actuator, command in zip(task.actions.discrete, commands, strict=True):
            if actuator.signal in read:
                values[:, read.index(actuator.signal)] = float(command)
        allowed.append(torch.from_numpy(candidates.allowed(masks(values).numpy())))
    return torch.stack(allowed, dim=1)
