"""The truck through `make_vec` and `make`, beside a hand-written FMPy env on the same FMU's CVODE.

All get the same commands. Errors are against OpenModelica's own simulation at a tolerance of 1e-10, so
`omc` must be on the PATH. The exit status is 1 if one of our errors is larger than the peer's.
"""

import argparse
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from fmpy_env import FmpyEnv

import fmu_env
from fmu_env.envs.problem import Problem
from fmu_env.task.cycles import load_cycle

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.openmodelica import simulate_truck

TRUCK = Problem.load("series-truck")
INPUTS = ["v_ref", "a_ref", "engine_speed", "engine_torque", "engine_on"]
CHECKED = ["fuel_used", "soc"]
PEER = "FMPy by hand"


class Result(NamedTuple):
    steps_a_second: float
    outputs: np.ndarray
    """By tick, compared episode and checked output."""
    megabytes: float


class Race:
    """One cycle under an exploring agent's actions: a new speed and torque each tick, a switch each 20 s."""

    def __init__(self, cycle: str, envs: int, compared: int) -> None:
        self._problem, self._envs, self._compared = TRUCK.on(cycle, repeat=1), envs, compared
        self._speeds = load_cycle(cycle, Path()).columns["speed"].tolist()
        ranges = TRUCK.origin.file.actions
        self._ranges = [(ranges[name].min, ranges[name].max) for name in INPUTS[2:4]]
        random, shape = np.random.default_rng(0), (len(self._speeds) - 1, envs)
        on = np.cumsum(random.random(shape) < 0.05, axis=0) % 2
        self._actions = np.dstack([random.uniform(-1, 1, (*shape, 2)), on]).astype(np.float32)

    def converged(self) -> np.ndarray:
        episodes = []
        for episode in range(self._compared):
            rows = [self._inputs(action, tick) for tick, action in enumerate(self._actions[:, episode])]
            with tempfile.TemporaryDirectory() as folder:
                outputs = simulate_truck(dict(zip(INPUTS, np.transpose(rows), strict=True)), Path(folder))
            episodes.append([outputs[name][1:] for name in CHECKED])
        return np.transpose(episodes, (2, 0, 1))

    def by_hand(self) -> Result:
        env = FmpyEnv(
            TRUCK.plant.path,
            step=1.0,
            ticks=len(self._actions),
            action_size=3,
            real_inputs=INPUTS[:4],
            boolean_inputs=INPUTS[4:],
            outputs=[*CHECKED, "distance", "power_demand", "speed"],
            inputs=self._inputs,
            reward=lambda outputs: -outputs[0],
        )
        with closing(env):
            rows, started = [], time.perf_counter()
            for episode in range(self._compared):
                env.reset()
                for action in self._actions[:, episode]:
                    env.step(action)
                    rows.append(env.outputs[:2])
            return self._one_after_another(rows, started)

    def single(self) -> Result:
        with closing(fmu_env.make(self._problem, record=CHECKED)) as env:
            rows, started = [], time.perf_counter()
            for episode in range(self._compared):
                env.reset()
                for action in self._actions[:, episode]:
                    info = env.step({"continuous": action[:2], "discrete": action[2:]})[-1]
                    rows.append([*info["signals"].values()])
            return self._one_after_another(rows, started)

    def batched(self) -> Result:
        with closing(fmu_env.make_vec(self._problem, self._envs, record=CHECKED)) as envs:
            envs.reset()  # Waits for the workers to start.
            rows, started = [], time.perf_counter()
            envs.reset()
            for actions in self._actions:
                info = envs.step({"continuous": actions[:, :2], "discrete": actions[:, 2:]})[-1]
                rows.append([info["signals"][name][: self._compared] for name in CHECKED])
            rate = self._envs * len(rows) / (time.perf_counter() - started)
            return Result(rate, np.transpose(rows, (0, 2, 1)), resident_megabytes())

    def _inputs(self, action: np.ndarray, tick: int) -> list[float]:
        (speed, torque, on), ((slow, fast), (weak, strong)) = action.tolist(), self._ranges
        now, ahead = self._speeds[tick], self._speeds[tick + 1]
        engine = [slow + (speed + 1) / 2 * (fast - slow), weak + (torque + 1) / 2 * (strong - weak)]
        return [now, ahead - now, *engine, on > 0.5]

    def _one_after_another(self, rows: list[list[float]], started: float) -> Result:
        rate = len(rows) / (time.perf_counter() - started)
        outputs = np.reshape(rows, (self._compared, -1, len(CHECKED))).swapaxes(0, 1)
        return Result(rate, outputs, resident_megabytes())


def resident_megabytes() -> float:
    """Of this process and its workers. Pages that they share count once for each."""
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(process.memory_info().rss for process in processes) / 1e6


def errors(outputs: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The largest at any tick: of the fuel, as a share of the episode's, and of the SOC."""
    fuel, soc = np.abs(outputs - truth).max(axis=0).T
    return np.array([(fuel / truth[-1, :, 0]).max(), soc.max()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cycles", nargs="+", default=["hwfet", "wltc_3b"], help="built-in cycles")
    parser.add_argument("--envs", type=int, default=256)
    parser.add_argument("--compared", type=int, default=4, help="episodes whose error is measured")
    parser.add_argument("--rounds", type=int, default=3, help="the median round's speed is shown")
    arguments = parser.parse_args()

    print("| Cycle | Path | Steps a second | Ratio | Fuel error | SOC error | Memory, MB |")
    print("|---|---" + "|--:" * 5 + "|")
    as_accurate = True
    for cycle in arguments.cycles:
        race = Race(cycle, arguments.envs, arguments.compared)
        paths = {
            PEER: race.by_hand,
            "`make`": race.single,
            f"`make_vec`, {arguments.envs} envs": race.batched,
        }
        truth = race.converged()
        rounds = [{name: run() for name, run in paths.items()} for _ in range(arguments.rounds)]
        rates = {name: np.median([each[name].steps_a_second for each in rounds]) for name in paths}
        for name, result in rounds[0].items():
            fuel, soc = error = errors(result.outputs, truth)
            as_accurate &= bool((error <= errors(rounds[0][PEER].outputs, truth)).all())
            speed = f"{rates[name]:,.0f} | {rates[name] / rates[PEER]:.1f}"
            print(f"| {cycle} | {name} | {speed} | {fuel:.1e} | {soc:.1e} | {result.megabytes:.0f} |")
    if not as_accurate:
        sys.exit("An error of ours is larger than the peer's.")


if __name__ == "__main__":
    main()
