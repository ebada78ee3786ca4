"""`make`, reset and step, beside fmugym and a hand-written FMPy env, on small and large plants.

The limit is the plant alone: a lag is stepped from C, and the others, which need a solver, by ours with no
task around it. Errors are against the closed form.
"""

import shutil
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from cases import CASES, QUICK_CASES, Case, case
from controller_fmu import build_host, step_time
from fmpy_env import without_chatter
from measure import is_quick, pace, row, table

import fmu_env
from fmu_env.envs.batch import experiment
from fmu_env.fmi.plants import Plants


class Bare:
    """The FMU and our solver."""

    def __init__(self, plant: Case) -> None:
        probed, names = (
            experiment(plant.problem),
            plant.wiring["real_inputs"] + plant.wiring["boolean_inputs"],
        )
        wiring = replace(probed.wiring, inputs=tuple(plant.problem.variables[name] for name in names))
        self._plants = Plants(plant.problem.plant, wiring, probed, size=1, workers=0)
        self._exchange, self.close = self._plants.exchange, self._plants.close
        self._exchange.parameters[0] = [plant.parameters[each.name] for each in wiring.parameters]
        self._exchange.active[0] = True

    def reset(self) -> None:
        self._exchange.ticks[0] = self._exchange.inputs[0] = 0
        self._plants.reset()

    def step(self, command: np.ndarray) -> None:
        self._exchange.inputs[0] = command
        if failures := self._plants.step():
            raise RuntimeError(failures[0])


def microseconds_alone(plant: Case, host: Path, seconds: float) -> float:
    if "me" in plant.problem.plant.interfaces:
        return 1e6 * pace(partial(Bare, plant), [*plant.commands], seconds).step
    fmu = Path(shutil.copy(plant.wiring["fmu"], host.parent))
    return step_time(host, fmu, len(plant.actions), {}, plant.wiring["step"])


def main() -> None:
    quick = is_quick(__doc__)
    seconds = 0.02 if quick else 1.0
    headings = ("Make, ms", "Reset, µs", "Step, µs", "Resets, to fmugym", "Steps, to fmugym", "Error")
    table("Plant", "Path", *headings, text=2)
    with tempfile.TemporaryDirectory() as scratch:
        build_host(host := Path(scratch, "host"))
        for name in QUICK_CASES if quick else CASES:
            with without_chatter():
                title, plant = case(name, quick)
                ours = partial(fmu_env.make, plant.task, flat=True)
                sides = {
                    "fmugym": plant.on_fmugym(seconds),
                    "FMPy by hand": (
                        pace(plant.by_hand, [*plant.commands], seconds),
                        plant.outputs_by_hand(),
                    ),
                    "`make`": (pace(ours, [*plant.actions], seconds), plant.outputs),
                }
            peer, _ = sides["fmugym"]
            for path, (each, outputs) in sides.items():
                times = 1e3 * each.make, 1e6 * each.reset, 1e6 * each.step
                row(title, path, *times, peer.reset / each.reset, peer.step / each.step, plant.error(outputs))
            alone = microseconds_alone(plant, host, seconds)
            row(title, "The plant alone", None, None, alone, None, 1e6 * peer.step / alone, None)


if __name__ == "__main__":
    main()
