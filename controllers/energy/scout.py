"""Driving by the model alone, before a trip is known."""

import numpy as np
import torch

from fmu_env.controllers.energy import observed
from fmu_env.controllers.energy.candidates import Candidates
from fmu_env.controllers.energy.probing import StepState
from fmu_env.controllers.energy.solver import discount
from fmu_env.controllers.energy.surrogate import Surrogate
from fmu_env.task.task import Task

ROWS_IN_STEP, FEWEST_OFFERS = 512, 12
GAIN, HYSTERESIS, PRICE_NOISE = 0.1, 0.1, 0.05


class Scout:
    """Adaptive ECMS among the last action and a few random ones, so it tries much that is nearly right."""

    def __init__(
        self, task: Task, surrogate: Surrogate, candidates: Candidates, random: np.random.Generator
    ) -> None:
        self._surrogate, self._candidates, self._random = surrogate, candidates, random
        self._features = observed.columns(task, observed.feature_names(task))
        self._surplus, self._slack = observed.columns(task, [observed.SURPLUS, observed.SLACK])
        self._levels: np.ndarray | float = 0.0

    @torch.no_grad()
    def __call__(self, moment: StepState) -> tuple[np.ndarray, np.ndarray]:
        surrogate, candidates, random = self._surrogate, self._candidates, self._random
        seen = moment.observations
        rows = np.arange(len(seen))
        shape = len(seen), max(ROWS_IN_STEP // len(seen), FEWEST_OFFERS)
        modes = (random.random((*shape, len(candidates.modes))) + moment.allowed[:, None]).argmax(axis=2)
        levels = random.uniform(-1.1, 1.1, (*shape, candidates.levels.shape[1])).clip(-1, 1)
        modes[:, 0] = np.where(moment.allowed[rows, moment.held], moment.held, modes[:, 0])
        levels[:, 0] = self._levels
        codes = candidates.codes(modes, levels)
        features = torch.from_numpy(seen[:, None, self._features])
        cost, flow, speed = surrogate(features, torch.from_numpy(codes))
        factor = 1 - discount(seen[:, self._surplus] / seen[:, self._slack], GAIN)
        factor = (factor + PRICE_NOISE * random.normal(size=len(seen))).clip(0.02, 10)
        scores = cost - surrogate.price * torch.from_numpy(factor[:, None]) * flow
        scores += surrogate.shortfall_cost(surrogate.wanted_speed(features, speed.amax(1, True)) - speed)
        scores += HYSTERESIS * surrogate.scales[0] * torch.from_numpy(modes != moment.held[:, None])
        best = rows, scores.argmin(dim=1).numpy()
        self._levels = levels[best]
        return modes[best], levels[best]
