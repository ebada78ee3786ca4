"""The truck through `make_vec` and `make`, beside a hand-written FMPy env on the same FMU's CVODE.

    python benchmarks/truck.py

All get the same commands. Errors are against OpenModelica's own simulation at a tight tolerance, so
`omc` must be on the PATH.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
from fmpy_env import FmpyEnv

import fmu_env
from fmu_env.catalog import builtin_plants
from fmu_env.envs.problem import Problem
from fmu_env.task.cycles import load_cycle

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.openmodelica import simulate_truck

ENVS, COMPARED, ROUNDS = 256, 4, 3
INPUTS = ["v_ref", "a_ref", "engine_speed", "engine_torque", "engine_on"]
CHECKED = ["fuel_used", "soc"]
RANGES = Problem.load("series-truck").origin.file.actions

Result = tuple[float, np.ndarray]
"""Seconds for each environment step, and the checked outputs by tick and episode."""


def random_actions(ticks: int) -> np.ndarray:
    """As an exploring agent's: a new speed and torque at each tick, and a switch every 20 s or so."""
    random = np.random.default_rng(0)
    on = np.cumsum(random.random((ticks, ENVS)) < 0.05, axis=0) % 2
    return np.dstack([random.uniform(-1, 1, (ticks, ENVS, 2)), on]).astype(np.float32)


def plant_inputs(cycle: str) -> Callable[[np.ndarray, int], list[float]]:
    speeds = load_cycle(cycle, Path()).columns["speed"].tolist()
    (slow, fast), (weak, strong) = ((RANGES[name].min, RANGES[name].max) for name in INPUTS[2:4])

    def inputs(action: np.ndarray, tick: int) -> list[float]:
        speed, torque, on = action.tolist()
        engine = [slow + (speed + 1) / 2 * (fast - slow), weak + (torque + 1) / 2 * (strong - weak)]
        return [speeds[tick], speeds[tick + 1] - speeds[tick], *engine, on > 0.5]

    return inputs


def converged(cycle: str, actions: np.ndarray) -> np.ndarray:
    inputs, episodes = plant_inputs(cycle), []
    for episode in range(COMPARED):
        table = np.array([inputs(action, tick) for tick, action in enumerate(actions[:, episode])])
        commands = dict(zip(INPUTS, table.T, strict=True)) | {"grade": np.zeros(len(table))}
        with tempfile.TemporaryDirectory() as folder:
            outputs = simulate_truck(commands, Path(folder))
        episodes.append([outputs[name][1:] for name in CHECKED])
    return np.transpose(episodes, (2, 0, 1))


def by_hand(cycle: str, actions: np.ndarray) -> Result:
    env = FmpyEnv(
        builtin_plants()["SeriesTruck"],
        step=1.0,
        ticks=len(actions),
        action_size=3,
        real_inputs=INPUTS[:4],
        boolean_inputs=INPUTS[4:],
        outputs=[*CHECKED, "distance", "power_demand", "speed"],
        inputs=plant_inputs(cycle),
        reward=lambda outputs: -outputs[0],
    )
    episodes, started = [], time.perf_counter()
    with closing(env):
        for episode in range(COMPARED):
            env.reset()
            episodes.append([env.step(action) and env.outputs[:2] for action in actions[:, episode]])
        seconds = time.perf_counter() - started
    return seconds / (COMPARED * len(actions)), np.transpose(episodes, (1, 0, 2))


def single(cycle: str, actions: np.ndarray) -> Result:
    with closing(fmu_env.make("series-truck", cycle=cycle, repeat=1, record=CHECKED)) as env:
        episodes, started = [], time.perf_counter()
        for episode in range(COMPARED):
            env.reset()
            steps = (env.step({"continuous": each[:2], "discrete": each[2:]}) for each in actions[:, episode])
            episodes.append([[*info["signals"].values()] for *_, info in steps])
        seconds = time.perf_counter() - started
    return seconds / (COMPARED * len(actions)), np.transpose(episodes, (1, 0, 2))


def batched(cycle: str, actions: np.ndarray) -> Result:
    with closing(fmu_env.make_vec("series-truck", ENVS, cycle=cycle, repeat=1, record=CHECKED)) as envs:
        envs.reset()
        started = time.perf_counter()
        envs.reset()
        steps = (envs.step({"continuous": each[:, :2], "discrete": each[:, 2:]}) for each in actions)
        ticks = [[info["signals"][name][:COMPARED] for name in CHECKED] for *_, info in steps]
        seconds = time.perf_counter() - started
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        resident.append(sum(process.memory_info().rss for process in processes))
    return seconds / (ENVS * len(actions)), np.transpose(ticks, (0, 2, 1))


resident: list[int] = []


def main() -> None:
    contenders = {"FMPy by hand": by_hand, "make": single, f"make_vec, {ENVS} envs": batched}
    print("| Cycle | Path | Steps a second | Ratio | Fuel error | SOC error |\n|---|---|---|---|---|---|")
    for cycle in ("hwfet", "wltc_3b"):
        actions = random_actions(round(load_cycle(cycle, Path()).time[-1]))
        truth = converged(cycle, actions)
        rounds = [{name: run(cycle, actions) for name, run in contenders.items()} for _ in range(ROUNDS)]
        rates = {name: 1 / np.median([results[name][0] for results in rounds]) for name in contenders}
        for name, (_, outputs) in rounds[0].items():
            fuel, soc = np.abs(outputs - truth).max(axis=0).T
            errors = f"{(fuel / truth[-1, :, 0]).max():.1e} | {soc.max():.1e}"
            print(
                f"| {cycle} | {name} | {rates[name]:,.0f} | {rates[name] / rates['FMPy by hand']:.1f} | {errors} |"
            )
    print(
        f"\nResident memory of this process and its workers, with {ENVS} envs: {max(resident) / 1e6:.0f} MB"
    )


if __name__ == "__main__":
    main()
