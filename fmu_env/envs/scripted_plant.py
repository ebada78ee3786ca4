"""A task's plant under the probe's script, with no rewards or limits in the way."""

from dataclasses import replace

import numpy as np

from fmu_env.envs.batch import experiment
from fmu_env.envs.problem import Problem
from fmu_env.fmi.load.unpacked import Unpacked
from fmu_env.fmi.plants import stepping_plan
from fmu_env.fmi.probe.trials import Episode, Script, Trial, Trials
from fmu_env.fmi.setup import SteppingPlan


class ScriptedPlant:
    """It also has the parameters that only training draws, at their start values."""

    def __init__(self, problem: Problem) -> None:
        probed, task = experiment(problem), problem.task(training=True)
        self.plan = stepping_plan(problem.plant, probed)
        self.wiring = replace(
            probed.wiring, parameters=tuple(task.variables[name] for name in task.parameters)
        )
        self._plant = Unpacked(problem.plant)
        self._trials = Trials(self._plant, self.wiring, problem.timeout)
        self._trials.process_for_each = self.plan.renewal == "restart"

        def completed(episode: Episode) -> Episode:
            drawn = dict(
                zip((each.name for each in probed.wiring.parameters), episode.parameters, strict=True)
            )
            values = [drawn.get(each.name, each.start) for each in self.wiring.parameters]
            return episode._replace(parameters=np.array(values))

        script = probed.scripts[self.plan.script].first(self.plan.proved_ticks)
        self.episode, self._disturbance = completed(script.episode), completed(script.disturbance)

    def play(self, episode: Episode, trial: Trial = "alone", plan: SteppingPlan | None = None) -> np.ndarray:
        """The outputs at the start and after each tick, for as long as the plant runs."""
        if trial == "among_others" and self._trials.process_for_each and not self.plan.resets:
            trial = "alone"
        script, plan = Script(episode, self._disturbance), plan or self.plan
        run = self._trials.run(trial, plan, script)
        if run.died:  # The other episode may have been too much for it, or the end of this one.
            run = self._trials.run(trial, plan, Script(episode, episode))
        if run.died and run.ticks:
            run = self._trials.run(trial, plan, Script(episode, episode).first(run.ticks))
        return run.outputs

    def close(self) -> None:
        self._trials.restart()
        self._plant.scratch.close()
