"""What a learner pays for a breach on top of the task's reward, so that ending an episode never pays.

Scripted episodes show how bad a step within the limits can be. A breach is made worse than such steps up to
the learner's horizon, and no worse, since a larger penalty would teach it to idle far from the limit.
"""

from contextlib import closing
from functools import cached_property

import numpy as np

from fmu_env.envs.batch import EnvBatch, most_envs
from fmu_env.envs.problem import Problem
from fmu_env.envs.scripts import corners, held_at_random
from fmu_env.task.evaluator import TERMINATED, TRUNCATED, VIOLATIONS
from fmu_env.task.expressions.names import LAST_STEP
from fmu_env.task.expressions.tree import any_of, node, substitute, total
from fmu_env.task.schema import Training
from fmu_env.task.task import Task

ENVS, TICKS, WINDOW = 8, 128, 64
TAIL, MARGIN = 0.1, 0.1
# Learners look past a time limit, most of them with a discount of 0.99.
LEAST_HORIZON = 100


class Surcharge:
    """`discount` is the learner's. Without it, the horizon is the rest of the episode."""

    def __init__(self, problem: Problem, task: Task, training: bool, discount: float | None) -> None:
        self._problem, self._task, self._training = problem, task, training
        self._horizon = None if discount in (None, 1) else 1 / (1 - discount)

    def __call__(self, rewards: np.ndarray, steps_cut: np.ndarray) -> np.ndarray:
        """Zero or less, for steps of which at least one broke a limit."""
        if not self._task.file.reward:
            return np.zeros_like(rewards)
        step, ending = self._worst
        horizon = self._horizon or np.maximum(steps_cut, LEAST_HORIZON)
        return np.minimum(np.minimum(step, horizon * step) + ending - rewards, 0) * (steps_cut > 0)

    @cached_property
    def _worst(self) -> tuple[float, float]:
        """The reward of a bad step, and what a bad end of the episode adds to it."""
        running, last, is_ending, broke = self._scripted_steps().T
        kept = (broke == 0) | broke.all()
        usual = kept & ((is_ending == 0) | is_ending[kept].all())
        worst, best = _tail(running[usual]), -_tail(-running[usual])
        ending = np.append((last - running)[kept], last[kept & (is_ending > 0)]).min(initial=0)
        return worst - MARGIN * max(best - worst, abs(worst)), (1 + MARGIN) * ending

    def _scripted_steps(self) -> np.ndarray:
        """For each: the reward, that of a last step, whether an ending holds, and whether a limit broke."""
        problem, file = self._problem, self._problem.file
        variation = (file.training if self._training else None) or Training()
        if self._task.longest_episode > TICKS and not variation.episode:
            # A window starts where the task's own training says, or else from the initial state.
            variation = (file.training or variation).model_copy(update={"episode": WINDOW * self._task.step})
        task = problem.changed(training=variation).task(training=True, flat=True)
        reward = total(task.terms[name] for name in (*file.reward, *task.switch_terms))
        watched = [substitute([reward], {LAST_STEP: node(each)})[0] for each in (0, 1)]
        size = min(ENVS, most_envs(problem))
        actions = 2 * held_at_random(TICKS * ENVS // size, (size, task.actions.size)) - 1
        for row, corner in enumerate(corners(task.actions.size)[: size // 2]):
            actions[:, row] = 2 * np.array(corner) - 1

        random, steps = np.random.default_rng(0), []
        with closing(EnvBatch(problem, task, size, 1, [*watched, any_of(task.endings.values())])) as episodes:
            evaluator, over = episodes.evaluator, np.ones(size, np.bool_)
            for action in actions:
                if over.any():
                    episodes.active[:] = over
                    episodes.reset(lambda row: random)
                episodes.active[:], evaluator.actions[:] = True, action
                failed = list(episodes.step())
                table = np.column_stack([evaluator.watched, evaluator.report[:, VIOLATIONS]])
                steps.append(np.delete(table, failed, axis=0))
                over = evaluator.report[:, [TERMINATED, TRUNCATED]].any(axis=1)
        return np.nan_to_num(np.concatenate(steps), posinf=0, neginf=0)


def _tail(values: np.ndarray) -> float:
    """The mean of the lowest values, or 0 if there are none."""
    return float(np.sort(values)[: int(TAIL * len(values)) + 1].mean()) if len(values) else 0.0
