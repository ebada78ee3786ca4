"""A task's plant on a test bench: scripted episodes, with no rewards or limits in the way."""

from dataclasses import replace

import numpy as np

from fmu_env.envs.episodes import experiment
from fmu_env.envs.problem import Problem
from fmu_env.fmi.exchange import RUNNING
from fmu_env.fmi.plants import Plants
from fmu_env.fmi.trials import Episode


class Bench:
    """Two supervised instances, and the script that the probe found them able to take."""

    def __init__(self, problem: Problem) -> None:
        probed, task = experiment(problem), problem.task(training=True)
        parameters = tuple(task.variables[name] for name in task.parameters)
        self.wiring = replace(probed.wiring, parameters=parameters)
        self._plants = Plants(problem.plant, self.wiring, probed, size=2, workers=1)
        self.plan, self.close = self._plants.plan, self._plants.close

        def completed(episode: Episode) -> Episode:
            """A parameter that only training draws has its start value."""
            drawn = dict(
                zip((each.name for each in probed.wiring.parameters), episode.parameters, strict=True)
            )
            return Episode(
                np.array([drawn.get(each.name, each.start) for each in parameters]), episode.inputs
            )

        script = probed.scripts[self.plan.script].first(self.plan.proved_ticks)
        self.episode, self.disturbance = completed(script.episode), completed(script.disturbance)

    def play(self, episode: Episode, beside: bool = False) -> np.ndarray:
        """The outputs at the start and after each tick, for as long as the plant runs.

        With `beside`, the other instance plays the same episode meanwhile, two ticks ahead.
        """
        exchange, outputs = self._plants.exchange, []
        for tick in range(-2, episode.ticks + 1):
            if beside and tick + 2 <= episode.ticks:
                self._advance(1, episode, tick + 2)
            if tick >= 0:
                if not self._advance(0, episode, tick):
                    break
                outputs.append(exchange.outputs[0].copy())
        return np.array(outputs).reshape(len(outputs), len(self.wiring.outputs))

    def _advance(self, row: int, episode: Episode, tick: int) -> bool:
        exchange = self._plants.exchange
        exchange.active[:] = row == 0, row == 1
        exchange.inputs[row] = episode.inputs[tick]
        if tick:
            return exchange.status[row] == RUNNING and not self._plants.step()
        exchange.parameters[row], exchange.ticks[row] = episode.parameters, 0
        return not self._plants.reset()
