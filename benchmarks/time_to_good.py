"""How soon a controller of the truck is within 3 % of DP over ten HWFETs: ours, and Stable-Baselines3's.

Theirs learn on a hand-written FMPy env, with normalised observations and rewards and the task's discount.
They are judged along the way, which is not timed. Our learning rate depends on the budget, so each of our
budgets is a new training, timed from the call to its return: with the start of workers, the run folder
and the ONNX policy. The second figure is its learning alone. Imports are not timed for either.
"""

import argparse
import math
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from truck_by_hand import TRUCK, TruckEnv

import fmu_env
from fmu_env.report.training_curves import read_metrics
from fmu_env.task.cycles.synthesis import synthesised
from fmu_env.vehicles.dp_gap import verdict

GOOD = 3.0
DISCOUNT = TRUCK.file.agents["ppo"]["discount"]
PEERS = {"PPO": (sb3.PPO, 4_096), "SAC": (sb3.SAC, 1_000)}

type Attempt = tuple[int, float, float, float | None]
"""Steps, seconds in all, seconds of learning, and the gap."""


def check_the_peers_env() -> None:
    """Its observations and rewards must be those of the task."""
    ours, theirs = fmu_env.make(TRUCK, flat=True), TruckEnv(whole_trip=True)
    ours.reset(), theirs.reset()
    for action in np.random.default_rng(0).uniform(-1, 1, (30, 3)).astype(np.float32).repeat(10, axis=0):
        expected, found = (np.append(*env.step(action)[:2]) for env in (ours, theirs))
        np.testing.assert_allclose(found, expected, atol=0.02)
    ours.close(), theirs.close()


def ours(seed: int, folder: Path) -> Iterator[Attempt]:
    for power in range(20):
        synthesised.cache_clear()
        steps, started = round(2_500 * 2 ** (power / 2)), time.perf_counter()
        run = fmu_env.train(
            TRUCK, "ppo", seed=seed, steps=steps, out=folder / f"{seed}-{steps}", progress=False
        )
        seconds = time.perf_counter() - started
        gap = fmu_env.evaluate(run, against="dp", report=False)[0]["gap_to_dp_percent"]
        yield steps, seconds, read_metrics(run.folder)["seconds"][-1], gap


def theirs(name: str, seed: int, folder: Path) -> Iterator[Attempt]:
    dp = fmu_env.train(TRUCK, "dp", out=folder / "dp", resume=True, progress=False)
    optimum, vehicle = dp.agent().optimum(TRUCK, 0), TRUCK.file.vehicle  # type: ignore[attr-defined]
    assert vehicle
    synthesised.cache_clear()
    (algorithm, interval), judged, started = PEERS[name], TruckEnv(whole_trip=True), time.perf_counter()
    envs = VecNormalize(DummyVecEnv([TruckEnv]), gamma=DISCOUNT)
    model = algorithm("MlpPolicy", envs, gamma=DISCOUNT, seed=seed, device="cpu")
    setup, seconds = time.perf_counter() - started, 0.0
    while True:
        started = time.perf_counter()
        model.learn(max(interval, model.num_timesteps // 5), reset_num_timesteps=False)
        seconds += time.perf_counter() - started
        observation, broke, over = judged.reset()[0], False, False
        while not (broke or over):
            action = model.predict(envs.normalize_obs(observation), deterministic=True)[0]
            observation, _, broke, over, _ = judged.step(action)
        soc, distance, _, _, fuel, *_ = judged.outputs
        figures = {"fuel_g": 1000 * fuel, "soc_final": soc, "distance_m": distance, "duration_s": 0}
        judgement = verdict(vehicle, figures | {"limit_violations": broke}, 0.85, optimum)
        yield model.num_timesteps, setup + seconds, seconds, judgement["gap_to_dp_percent"]


def first_good(attempts: Iterator[Attempt], patience: float) -> tuple[float, str]:
    for steps, seconds, learning, gap in attempts:
        if gap is not None and gap <= GOOD:
            return seconds, f"{seconds:.2f} s ({learning:.2f} s for {steps:,} steps)"
        if seconds > patience:
            break
    return math.inf, f"not in {seconds:.0f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--patience", type=float, default=120, help="seconds of training before giving up")
    arguments = parser.parse_args()
    torch.set_num_threads(1)  # Faster than two for networks of this size.
    check_the_peers_env()

    print("| Learner | Median, s | Each seed |\n|---|--:|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        fmu_env.train(TRUCK, "ppo", steps=1, out=folder / "warm-up", progress=False)
        learners = {"fmu-env `ppo`": lambda seed: ours(seed, folder)}
        learners |= {f"Stable-Baselines3 {n}": lambda seed, n=n: theirs(n, seed, folder) for n in PEERS}
        for label, attempts in learners.items():
            results = [first_good(attempts(seed), arguments.patience) for seed in range(arguments.seeds)]
            seconds, texts = zip(*results, strict=True)
            print(f"| {label} | {np.median(seconds):.1f} | {', '.join(texts)} |", flush=True)


if __name__ == "__main__":
    main()
