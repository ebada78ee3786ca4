"""The references, which plan on a model of the very trip that they drive. They only evaluate."""

import itertools
from abc import abstractmethod
from functools import cached_property
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt

from fmu_env.controllers.agent import Agent, MakeEnvs, Settings
from fmu_env.controllers.energy import observed, plans
from fmu_env.controllers.energy.candidates import Candidates
from fmu_env.controllers.energy.identification import Progress
from fmu_env.controllers.energy.planned_trip import Outcome, PlannedTrip
from fmu_env.envs.problem import Problem
from fmu_env.task.schema import Observation
from fmu_env.task.task import Task

# DP is solved for final SOCs that lie this share of the window apart.
AIM_SPACING = 1 / 16
MPC_GAINS, MPC_KINETIC = (0.02, 0.05, 0.1), (0.0, 0.7, 1.5, 3.0)
MAX_HORIZON_TICKS = 600


class ReferenceSettings(Settings):
    steps: PositiveInt = 1
    fineness: Annotated[int, Field(ge=1, le=4)] = 1
    """Multiplies the points of the continuous actions' grid."""


class Reference(Agent):
    """Its work is done, and cached, when it is evaluated on a trip."""

    settings_type = ReferenceSettings
    deployable = False

    def __init__(self, task: Task, settings: ReferenceSettings) -> None:
        super().__init__(task, settings)
        observed.soc_bounds(task)
        Candidates(task, 2)

    @classmethod
    def observations_for(cls, task: Task) -> dict[str, Observation]:
        return observed.some_observations(task)

    @classmethod
    def needs_reward(cls, task: Task) -> bool:
        return False

    @classmethod
    def default_envs(cls, steps: int) -> int:
        return 1

    def connect(self, make_envs: MakeEnvs, seed: int) -> None:
        """It makes its own environments, with the observations that a model needs."""

    def improve(self, progress: float) -> dict[str, float]:
        self.done = True
        return {"return": np.nan}

    def commands(self, problem: Problem, seed: int, progress: Progress) -> tuple[Problem, np.ndarray]:
        """The episode as the reference drives it, and its commands in closed loop."""
        trip = PlannedTrip(problem, seed, self.settings.fineness, progress)
        return trip.problem, self.outcome(trip).commands

    @abstractmethod
    def outcome(self, trip: PlannedTrip) -> Outcome: ...


class Optimum:
    """The least cost of a trip, as a function of the final SOC."""

    def __init__(self, trip: PlannedTrip, points: int) -> None:
        self._trip, self._points = trip, points
        lowest, highest = trip.vehicle.window(trip.model.first_soc)
        self._spacing = AIM_SPACING * (highest - lowest)

    @cached_property
    def nominal(self) -> Outcome:
        return self._run_to(self._trip.target)

    @property
    def store_outlasts_trip(self) -> bool:
        """Whether DP ends above the target even at an equivalence factor of zero."""
        model, run = self._trip.model, self.nominal
        return (
            run.finished and model.first_soc > run.soc > self._trip.target and run.price < 0.1 * model.price
        )

    @property
    def scale(self) -> float:
        """What a gap is a share of. Where the store outlasts the trip, its charge counts too."""
        model, run = self._trip.model, self.nominal
        drawn = (self._trip.vehicle.cost_per_soc or model.price) * (model.first_soc - run.soc)
        return abs(run.cost + drawn * self.store_outlasts_trip)

    @property
    def model_error(self) -> float:
        """How much more the model expected the nominal run to cost than it did."""
        return self.nominal.predicted_cost - self.nominal.cost

    def cost_at(self, soc: float) -> float | None:
        """From a run that ends near, at its own equivalence factor. None if that run breaks off."""
        target, run = self._trip.target, self.nominal
        if self.store_outlasts_trip and soc > run.soc + 1e-6:
            # The cost has a kink at the nominal run, whose price says nothing of a higher SOC.
            run = self._run_to(soc)
        elif abs(soc - run.soc) > self._spacing / 2:
            run = self._run_to(target + round((soc - target) / self._spacing) * self._spacing)
        return run.cost + run.price * (soc - run.soc) if run.finished and self.nominal.finished else None

    @cached_property
    def _has_lags(self) -> bool:
        """The plant decides which model plans better. One with lags fails where they last many steps."""
        simple, lagged = (self._run(self._trip.target, each) for each in (False, True))
        saving = simple.cost + simple.price * (lagged.soc - simple.soc) - lagged.cost
        return (lagged.finished, saving) > (simple.finished, 0)

    def _run_to(self, soc: float) -> Outcome:
        return self._run(soc, self._has_lags)

    def _run(self, soc: float, has_lags: bool) -> Outcome:
        model = self._trip.model_with_lags if has_lags else self._trip.model
        name = f"dp {self._points} {soc:.9f} {has_lags}"
        return self._trip.outcome(name, model, lambda: plans.optimal(model, soc, self._points))


class DpSettings(ReferenceSettings):
    soc_points: Annotated[int, Field(ge=3, le=3_201)] = 401


class Dp(Reference):
    settings_type = DpSettings

    def optimum(self, problem: Problem, seed: int) -> Optimum:
        return Optimum(PlannedTrip(problem, seed, self.settings.fineness), self.settings.soc_points)

    def outcome(self, trip: PlannedTrip) -> Outcome:
        return Optimum(trip, self.settings.soc_points).nominal


class Ecms(Reference):
    def outcome(self, trip: PlannedTrip) -> Outcome:
        return trip.outcome(
            "ecms", trip.model, lambda: plans.equivalent_consumption(trip.model, trip.vehicle)
        )


class MpcSettings(ReferenceSettings):
    horizon: PositiveFloat = 20.0
    """The preview in seconds."""


class Mpc(Reference):
    """Its equivalence factor is calibrated on the task's own trip. Of any other, it sees the preview."""

    settings_type = MpcSettings

    def __init__(self, task: Task, settings: MpcSettings) -> None:
        super().__init__(task, settings)
        self._horizon = min(max(round(settings.horizon / task.step), 1), MAX_HORIZON_TICKS)
        self._constants = torch.nn.Module()
        self._constants.register_buffer("values", torch.zeros(3, dtype=torch.float64))

    def parts(self) -> dict[str, Any]:
        return {"constants": self._constants}

    def improve(self, progress: float) -> dict[str, float]:
        trip = PlannedTrip(Problem(self.task.written).each_cycle()[0], 0, self.settings.fineness)
        model, target = trip.model, float(trip.model.charge(trip.target))

        def score(constants: tuple[float, ...]) -> float:
            prediction = plans.predict(model, plans.receding(model, self._horizon, *constants))
            return prediction.score(model, target, strictness=0.1)

        best = min(itertools.product([model.price], MPC_GAINS, MPC_KINETIC), key=score)
        best = (best[0] * model.capacity(model.first_soc), *best[1:])
        self._constants.get_buffer("values").copy_(torch.tensor(best))
        return super().improve(progress) | dict(zip(("price", "gain", "kinetic"), best, strict=True))

    def outcome(self, trip: PlannedTrip) -> Outcome:
        price, *others = self._constants.get_buffer("values").tolist()
        # Each model has its own unit of charge, so the price is kept for a unit of the initial SOC.
        constants = self._horizon, price / trip.model.capacity(trip.model.first_soc), *others
        return trip.outcome(f"mpc {constants}", trip.model, lambda: plans.receding(trip.model, *constants))
