"""A short episode of a plant under random commands, which we and each peer can play alike.

As a script, it fills the caches that the other benchmarks use.
"""

import json
import subprocess
import sys
import sysconfig
import tempfile
import venv
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import inputs
import numpy as np
from fmpy_env import FmpyEnv
from measure import Pace, is_quick

import fmu_env
from fmu_env.envs.problem import Problem

CASES = LAG, WIDE, STIFF, SLOW, TRUCK = "lag", "wide", "stiff", "slow", "truck"
QUICK_CASES = LAG, STIFF, TRUCK


class Case:
    """The peers are handed the plant's inputs ready-made, so they do less work than we do."""

    def __init__(
        self,
        task: Path | str,
        ticks: int,
        outputs: list[str],
        response: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> None:
        self.task, self.problem = task, Problem.load(task)
        bound = self.problem.task(flat=True)
        reals, booleans = ([v.name for v in bound.driven if v.type == kind] for kind in ("Real", "Boolean"))
        self.actions = np.random.default_rng(0).uniform(-1, 1, (ticks, bound.actions.size)).astype(np.float32)
        # A discrete action is held, since an agent would not switch an engine every second.
        self.actions[:, len(bound.actions.continuous) :] = 1
        # After a step, the task's [inputs] are already those of the next one.
        given = [f"prev({name})" if name in bound.inputs else name for name in (*reals, *booleans)]
        with closing(fmu_env.make(task, flat=True, record=[*outputs, *given])) as env:
            env.reset()
            played = [[*env.step(action)[-1]["signals"].values()] for action in self.actions]
        self.outputs, self.commands = np.hsplit(np.array(played), [len(outputs)])
        self._exact = response(self.commands[:, 0])[:, None] if response else None
        self.parameters = {name: each.value for name, each in bound.file.parameters.items()}
        self.wiring = {
            "fmu": str(self.problem.plant.path),
            "step": bound.step,
            "real_inputs": reals,
            "boolean_inputs": booleans,
            "outputs": outputs,
        }

    def error(self, outputs: np.ndarray) -> float | None:
        """The largest, as a share of the output's range, where there is a closed form."""
        np.testing.assert_allclose(outputs, self.outputs, 0.01, 0.001, err_msg="The sides do different work")
        return None if self._exact is None else np.abs(outputs - self._exact).max() / np.ptp(self._exact)

    @property
    def by_hand(self) -> Callable[[], FmpyEnv]:
        return partial(_by_hand, self.parameters, action_size=self.commands.shape[1], **self.wiring)

    def outputs_by_hand(self) -> np.ndarray:
        with closing(self.by_hand()) as env:
            env.reset()
            return np.array([env.step(command) and env.outputs for command in self.commands])

    def on_fmugym(self, seconds: float) -> tuple[Pace, np.ndarray]:
        with self.fmugym_command(seconds) as (words, file):
            subprocess.run(words, check=True, stdout=subprocess.DEVNULL)
            pace, outputs = json.loads(file.read_text())
        return Pace(*pace), np.array(outputs)

    @contextmanager
    def fmugym_command(self, seconds: float) -> Iterator[tuple[list[str | Path], Path]]:
        names = [*self.parameters, *self.wiring["boolean_inputs"]]
        references = {name: self.problem.variables[name].reference for name in names}
        given = {"commands": self.commands.tolist(), "parameters": self.parameters, "references": references}
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "case.json")
            file.write_text(json.dumps(self.wiring | given))
            yield [fmugym_python(), Path(__file__).with_name("fmugym_env.py"), file, str(seconds)], file


def case(name: str, quick: bool) -> tuple[str, Case]:
    """Its title, and the case."""
    lag = partial(Case, outputs=["y"], response=inputs.lag_response)
    states = inputs.STIFF // (10 if quick else 1)
    if name == LAG:
        return "Lag", lag(inputs.lag(), 200)
    if name == WIDE:
        return f"{inputs.WIDE:,} variables", lag(inputs.lag(inputs.WIDE), 200)
    if name == SLOW:
        return "Slow lag", lag(inputs.lag(inner_rate=inputs.SLOW), 20)
    if name == STIFF:
        response = partial(inputs.rod_response, states=states)
        return f"Stiff, {states} states", Case(inputs.rod(states), 20, ["y"], response)
    return "Truck", Case(inputs.TRUCK, 200, ["fuel_used", "soc", "distance", "speed"])


def fmugym_python() -> Path:
    """The Python of a virtual environment with fmugym, and with our versions of FMPy and numpy."""
    wanted = ["fmugym==0.2.0", *(f"{name}=={version(name)}" for name in ("fmpy", "numpy", "psutil"))]

    def python(folder: Path) -> Path:
        return Path(sysconfig.get_path("scripts", "venv", {"base": str(folder)}), "python")

    def fill(folder: Path) -> None:
        venv.create(folder, with_pip=True)
        subprocess.run([python(folder), "-m", "pip", "install", "-q", *wanted], check=True, stdout=sys.stderr)

    return python(inputs.kept("fmugym", (wanted, sys.version), fill))


def _by_hand(parameters: dict[str, float], **wiring: Any) -> FmpyEnv:
    reals = len(wiring["real_inputs"])

    def with_booleans(action: np.ndarray, tick: int) -> list[float]:
        values = action.tolist()
        return [*values[:reals], *map(int, values[reals:])]

    given = {"inputs": with_booleans} if wiring["boolean_inputs"] else {}
    env = FmpyEnv(ticks=sys.maxsize, reward=lambda outputs: -outputs[0], **wiring, **given)
    env.parameters = parameters
    return env


if __name__ == "__main__":
    quick = is_quick(__doc__)
    fmugym_python()
    inputs.truck_controller()
    for name in QUICK_CASES if quick else CASES:
        case(name, quick)
    if not quick:
        for task in (inputs.lag(inputs.WIDE // 10), inputs.rod(inputs.STIFF // 10)):
            fmu_env.make(task).close()
