"""The six laws as agents. Each learns in a worker, and keeps only its weights here."""

import logging
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import PositiveInt

from fmu_env.controllers.adp import AGENTS
from fmu_env.controllers.adp.actor import AdpActor
from fmu_env.controllers.adp.gain_fit import REACH
from fmu_env.controllers.adp.laws.aci import Aci, AciGains
from fmu_env.controllers.adp.laws.irl import Irl, IrlGains, ReplayGains
from fmu_env.controllers.adp.laws.law import Gains, Law
from fmu_env.controllers.adp.laws.off_policy import OffPolicyGains, OffPolicyLaw
from fmu_env.controllers.adp.laws.robust import Robust, RobustGains
from fmu_env.controllers.adp.laws.spi import Spi, SpiGains
from fmu_env.controllers.adp.learner import LawLearner, LawProgress, Weights
from fmu_env.controllers.adp.loop_worker import LoopWorker
from fmu_env.controllers.adp.model import obstacle
from fmu_env.controllers.adp.timing import Timing
from fmu_env.controllers.agent import Agent, MakeEnvs, Settings
from fmu_env.controllers.registry import agent_type
from fmu_env.envs.problem import Problem
from fmu_env.errors import RunError, TaskError
from fmu_env.task.regulator import Regulator
from fmu_env.task.task import Task


class AdpSettings(Settings):
    steps: PositiveInt = 200_000
    num_envs: Literal[1] | None = None


class AdpAgent(Agent):
    """It is done when its law has converged. Any other end is a RunError, so the run stays unfinished."""

    law: ClassVar[type[Law]]
    gains_type: ClassVar[type[Gains]]
    actor: AdpActor

    def __init__(self, task: Task, settings: Any) -> None:
        super().__init__(task, settings)
        self._problem, self._regulator = Problem(task.written), Regulator(task)
        regulator = self._regulator
        kinds: dict[str, Any] = {name: agent_type(name) for name in AGENTS}
        self._name = next(name for name, kind in kinds.items() if isinstance(self, kind))
        if reason := obstacle(self.law, self._problem, regulator):
            served = [
                name for name, kind in kinds.items() if not obstacle(kind.law, self._problem, regulator)
            ]
            raise TaskError(
                f"{task.file.path}: {self._name} {reason}."
                f" The laws that this task can serve are: {', '.join(served) or 'none'}."
            )
        with task.at("plant.delay"):
            if task.file.plant.delay:
                raise TaskError("the ADP laws assume that commands act at once.")
        self._gains = self.gains_type(**settings.model_dump(include=set(self.gains_type.model_fields)))
        with task.at(f"agents.{self._name}"):
            if self._gains.restart and not regulator.can_be_placed:
                raise TaskError("`restart` needs a `start` for each of [regulation.states].")
            if not (self.law.needs_g or self._gains.probe):
                raise TaskError(
                    "without a `probe`, there is too little excitation to learn what the inputs do."
                )
            self._timing = Timing.of(self.law, self._gains, regulator)
        self._exact = Weights.given(regulator, self.law, "exact")
        self.actor = AdpActor(regulator, self.law.needs_g, Weights.given(regulator, self.law, "start"))

    @classmethod
    def default_envs(cls, steps: int) -> int:
        return 1

    def parts(self) -> dict[str, Any]:
        return {"actor": self.actor}

    def connect(self, make_envs: MakeEnvs, seed: int) -> None:
        resumed = Weights(self.actor.critic.numpy(), self.actor.weights.numpy()) if self.steps else None
        self._learner = LoopWorker(LawLearner, self._problem, self.law, self._gains, resumed, seed)
        self._has_reported = self.steps > 0
        if fit := self._learner.call("fit"):
            self.actor.use(fit)
        if fit and fit.depends_on.any():
            logging.getLogger("fmu_env").warning(
                "g varies with the state, and was fitted to the plant within %g times the states' ranges."
                " For a controller that is exact beyond them, give `g` under [regulation.inputs].",
                REACH,
            )

    def improve(self, progress: float) -> dict[str, float]:
        # A new run begins with a row for its start weights.
        report = self._learner.call("advance" if self._has_reported else "report")
        self.done, self._has_reported = report.converged, True
        return self._figures(report)

    def conclude(self) -> None:
        shortfall = self._learner.call("shortfall")
        self._learner.close()
        if not self.done:
            raise RunError(
                f"{self._name} did not converge in {self._seconds:g} simulated seconds. {shortfall}"
                " To go on, use --resume with more --steps."
            )

    @property
    def _seconds(self) -> float:
        return self.steps * self._timing.step

    def _figures(self, report: LawProgress) -> dict[str, float]:
        """Take over a report."""
        weights, exact, regulator = report.weights, self._exact, self._regulator
        self.steps += report.steps
        self.actor.critic, self.actor.weights = torch.tensor(weights.critic), torch.tensor(weights.actor)
        figures = {"simulated_seconds": self._seconds, "converged": report.converged}
        errors = np.abs(np.concatenate([weights.critic - exact.critic, weights.actor - exact.actor]))
        if not np.isnan(errors).all():
            figures["weight_error"] = np.nanmax(errors)
        by_input = [f"{name}: {each}" for name in regulator.inputs for each in regulator.actor_basis]
        names = [f"Wc {each}" for each in regulator.critic_basis]
        names += [f"Wa {each}" for each in (regulator.critic_basis if self.law.needs_g else by_input)]
        figures |= report.figures | dict(zip(names, [*weights.critic, *weights.actor], strict=True))
        return {name: float(value) for name, value in figures.items()}


class SpiSettings(AdpSettings, SpiGains):
    pass


class AciSettings(AdpSettings, AciGains):
    steps: PositiveInt = 2_000_000


class IrlSettings(AdpSettings, IrlGains):
    pass


class ReplaySettings(AdpSettings, ReplayGains):
    pass


class RobustSettings(AdpSettings, RobustGains):
    pass


class OffPolicyLawSettings(AdpSettings, OffPolicyGains):
    steps: PositiveInt = 400_000


class SpiAgent(AdpAgent):
    law, gains_type, settings_type = Spi, SpiGains, SpiSettings


class AciAgent(AdpAgent):
    law, gains_type, settings_type = Aci, AciGains, AciSettings


class IrlAgent(AdpAgent):
    law, gains_type, settings_type = Irl, IrlGains, IrlSettings


class ReplayAgent(AdpAgent):
    law, gains_type, settings_type = Irl, ReplayGains, ReplaySettings


class RobustAgent(AdpAgent):
    law, gains_type, settings_type = Robust, RobustGains, RobustSettings


class OffPolicyAgent(AdpAgent):
    law, gains_type, settings_type = OffPolicyLaw, OffPolicyGains, OffPolicyLawSettings
