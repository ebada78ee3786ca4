"""One law learning on one plant. It lives in a supervised worker, beside the plant."""

import math
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from fmu_env.controllers.adp.driver import WINDOWS_IN_A_ROUND, Driver, Escaped, new_loop
from fmu_env.controllers.adp.features import Features
from fmu_env.controllers.adp.gain_fit import REACH, GainFit
from fmu_env.controllers.adp.kernel import BASIS
from fmu_env.controllers.adp.laws.law import Gains, Law
from fmu_env.controllers.adp.model import Model
from fmu_env.controllers.adp.timing import Timing
from fmu_env.controllers.adp.verdict import Verdict
from fmu_env.envs.problem import Problem
from fmu_env.errors import RunError
from fmu_env.task.regulator import Regulator


@dataclass(frozen=True)
class Weights:
    """In the task's units. The actor's rows follow one another."""

    critic: np.ndarray
    actor: np.ndarray

    @classmethod
    def given(cls, regulator: Regulator, law: type[Law], key: str) -> Weights:
        """The task's `start` or `exact` weights, with NaN where it gives none."""

        def listed(table: object, size: int) -> np.ndarray:
            return np.ravel(getattr(table, key) or np.full(size, np.nan))

        critic = listed(regulator.table.critic, len(regulator.critic_basis))
        actor = listed(regulator.table.actor, len(regulator.inputs) * len(regulator.actor_basis))
        return cls(critic, critic if law.needs_g else actor)


@dataclass(frozen=True)
class LawProgress:
    weights: Weights
    steps: int
    figures: dict[str, float]
    converged: bool


class LawLearner:
    def __init__(self, problem: Problem, law: type[Law], gains: Gains, resumed: Weights | None, seed: int):
        self._problem, self._gains, self._seed, self._needs_g = problem, gains, seed, law.needs_g
        self._random = np.random.default_rng(seed)
        regulator = Regulator(problem.task())
        timing, model = Timing.of(law, gains, regulator), Model(problem, regulator, law, seed)
        self._features = features = Features(model.region, model.f, model.g)
        self._fit, self._wanted_windows = model.fit, timing.windows

        start = Weights.given(regulator, law, "start")
        first_policy = np.nan_to_num(start.actor) * features.actor_scale
        if resumed is None and (failure := self._trial(first_policy)):
            raise RunError(
                f"The first policy does not stabilise the plant: {failure}. Give weights that do, as `start`"
                f" under [regulation.{'critic' if law.needs_g else 'actor'}], and check the operating point."
            )
        self._loop = loop = new_loop(features, timing.step, timing.window)
        loop.critic[:] = np.nan_to_num((resumed or start).critic) * features.critic_scale
        loop.actor[:] = np.nan_to_num((resumed or start).actor) * features.actor_scale
        self._law, self._verdict = law(gains, loop, self._random), Verdict(loop, law.needs_g, gains.tolerance)
        applied = loop.actor if law.needs_g else first_policy
        watched = self._law.watch(features)
        self._driver = driver = Driver(problem.stepped(timing.step), features, loop, applied, seed, watched)
        self._learn = self._law.bind(driver.state, driver.watched)

        # Each input has frequencies of its own, or their effects could not be told apart.
        inputs = len(regulator.inputs)
        self._frequencies = np.outer(2 ** (np.arange(inputs) / inputs), gains.frequencies)
        self._phases = self._random.uniform(0, 2 * math.pi, self._frequencies.shape)
        self._steps, self._recent = 0, np.zeros((0, timing.window + 1, loop.rows.shape[1]))
        driver.reset()
        self._basis_at_start = driver.sample[BASIS : BASIS + len(loop.critic)].copy()

    def fit(self) -> GainFit | None:
        return self._fit

    def shortfall(self) -> str:
        return self._verdict.shortfall()

    def report(self, steps: int = 0, converged: bool = False, **figures: float) -> LawProgress:
        loop, features = self._loop, self._features
        figures["return"] = -float(loop.critic @ self._basis_at_start) * features.value_unit
        if solution := self._verdict.solution:
            figures |= {"estimated_error": solution.distance, "uncertainty": solution.uncertainty}
            figures["bellman_residual"] = solution.residual
        weights = Weights(loop.critic / features.critic_scale, loop.actor / features.actor_scale)
        return LawProgress(weights, steps, figures, converged)

    def advance(self) -> LawProgress:
        """Learn for a round."""
        gains, driver, verdict = self._gains, self._driver, self._verdict
        if gains.restart and self._steps:
            driver.reset(self._features.region.draw(self._random, 1)[0])
        times = (self._steps + np.arange(driver.round_steps)) * self._loop.step
        probing = times < (gains.probe_for or math.inf)
        sines = np.sin(times[:, None, None] * self._frequencies + self._phases).sum(axis=2)
        try:
            windows = driver.round(gains.probe * sines * probing[:, None], self._learn)
            driver.check_control()
        except Escaped as escape:
            verdict.check_weights()
            advice = "the law's rates, above all `actor_rate`, or " if self._needs_g else ""
            raise RunError(f"Learning diverged: {escape}. Lower {advice}`probe`.") from None
        self._steps += driver.round_steps
        self._check_reach()

        # Once the plant is left in peace, its windows say less than those that it has given.
        if probing.any() or gains.restart or len(self._recent) < self._wanted_windows:
            self._recent = np.concatenate([self._recent, windows])[-self._wanted_windows :]
        enough = len(self._recent) == self._wanted_windows
        self._law.after_round(windows, self._recent if enough else None)
        verdict.check_weights()
        converged = enough and verdict.has_converged(self._recent)
        if converged and (failure := self._trial(self._loop.actor)):
            raise RunError(
                f"The weights settled, but at plant.step their policy does not stabilise: {failure}."
            )
        inputs = windows[:, :-1, len(driver.sample) :] * self._features.input_unit
        return self.report(driver.round_steps, converged, largest_input=float(np.abs(inputs).max()))

    def close(self) -> None:
        self._driver.close()

    def _trial(self, weights: np.ndarray) -> str | None:
        """How a policy fails to bring the plant to rest at the task's own step, if it fails."""
        regulator = self._features.region.regulator
        step = regulator.task.step
        window = math.ceil(regulator.table.time_scale / step / WINDOWS_IN_A_ROUND)
        loop = new_loop(self._features, step, window)
        with closing(Driver(self._problem, self._features, loop, weights, self._seed)) as driver:
            try:
                driver.settle()
            except Escaped as escape:
                return str(escape)
        return None

    def _check_reach(self) -> None:
        names = self._features.region.regulator.table.states
        outside = self._fit.depends_on & (self._driver.peaks > REACH) if self._fit else ()
        for name in (name for name, is_outside in zip(names, outside, strict=False) if is_outside):
            raise RunError(
                f"'{name}' went beyond {REACH:g} times its range, where g was not measured."
                " Raise its `range`, lower `probe`, or give `g` under [regulation.inputs]."
            )
