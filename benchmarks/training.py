"""Each agent's training on the truck for a moment, with Stable-Baselines3's beside those that it has.

All keep their default settings, which differ, so a step is not the same work on both sides: sac_update.py
compares equal work, and time_to_good.py results. Stable-Baselines3 learns on one `make` env. An agent's
first iteration, which may only fill a buffer, does not count. Overhead is the rest of the call to `train`:
starting workers, and writing the policy.
"""

import csv
import logging
import tempfile
import time
from contextlib import closing
from pathlib import Path

import gymnasium
import inputs
import numpy as np
import stable_baselines3
import torch
from measure import is_quick, row, seconds_of, table
from stable_baselines3.common.callbacks import ConvertCallback

import fmu_env
from fmu_env.controllers import rl

AGENTS = (*rl.AGENTS, "rule", "a-ecms")
QUICK_AGENTS = ("ppo",)
IN_SB3 = ("a2c", "ppo", "dqn", "ddpg", "td3", "sac")


def ours(agent: str, seconds: float) -> tuple[float, float]:
    """Steps a second, and the overhead."""
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder, "run")
        whole = seconds_of(fmu_env.train, inputs.TRUCK, agent, minutes=seconds / 60, out=run, progress=False)
        with (run / "metrics.csv").open() as file:
            logged = np.array([[each["steps"], each["seconds"]] for each in csv.DictReader(file)], float)
    steps, spent = logged[-1] - (logged[0] if len(logged) > 1 else 0)
    return steps / spent, whole - logged[-1, 1]


def theirs(agent: str, seconds: float) -> float:
    """From one start of a rollout to a later one, so that each step has had its updates."""
    env: gymnasium.Env = fmu_env.make(inputs.TRUCK, flat=True, training=True)
    if agent == "dqn":
        grid = np.linspace(-1, 1, 5, dtype=np.float32)
        choices = np.stack(np.meshgrid(grid, grid, grid[[0, -1]]), -1).reshape(-1, 3)
        env = gymnasium.wrappers.TransformAction(
            env, choices.__getitem__, gymnasium.spaces.Discrete(len(choices))
        )
    with closing(env):
        model = getattr(stable_baselines3, agent.upper())("MlpPolicy", env, device="cpu", seed=0)
        starts: list[tuple[int, float]] = []

        def note_start() -> None:
            if model.num_timesteps > getattr(model, "learning_starts", -1):
                starts.append((model.num_timesteps, time.perf_counter()))

        callback = ConvertCallback(lambda *_: not starts or starts[-1][1] - starts[0][1] < seconds)
        callback._on_rollout_start = note_start
        model.learn(10**9, callback)
    steps, spent = np.subtract(starts[-1], starts[0])
    return steps / spent


def main() -> None:
    quick = is_quick(__doc__)
    seconds = 0.1 if quick else 1.5
    torch.set_num_threads(1)
    logging.getLogger("fmu_env").setLevel(logging.ERROR)  # Its advice would break up the table.
    table("Agent", "Steps a second", "Overhead, s", "Stable-Baselines3, steps a second", "Ratio")
    if not quick:
        ours("ppo", 0.01)  # Takes the imports.
    for agent in QUICK_AGENTS if quick else AGENTS:
        rate, overhead = ours(agent, seconds)
        peer = theirs(agent, seconds) if agent in IN_SB3 else None
        row(f"`{agent}`", rate, overhead, peer, peer and rate / peer)


if __name__ == "__main__":
    main()
