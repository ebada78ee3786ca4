"""The cost of fmu-env itself: steps a second on a plant that does almost nothing, beside FMPy by hand.

    python benchmarks/trivial_plant.py

Both sides co-simulate the same first-order lag, with new actions at each step and resets included. They
take turns, and the median round counts. Exits with status 1 if a target is missed.
"""

import argparse
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import gymnasium
import numpy as np
from fmpy_env import FmpyEnv

import fmu_env

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.plants import plant
from support.tasks import write_task

STEP, TICKS, NUM_ENVS = 0.1, 500, 256
PEER, SINGLE, VECTOR = "FMPy by hand", "make", f"make_vec, {NUM_ENVS} envs"
TARGETS = {SINGLE: 1.0, VECTOR: 10.0}


def episode(env: gymnasium.Env | gymnasium.vector.VectorEnv, actions: list[np.ndarray]) -> np.ndarray:
    env.reset()
    for action in actions:
        observation = env.step(action)[0]
    return observation


def measure(rounds: int) -> dict[str, float]:
    fmu = plant("lag", "cs")
    batches = np.random.default_rng(0).uniform(-1, 1, (TICKS, NUM_ENVS, 1)).astype(np.float32)
    with ExitStack() as stack:
        task = write_task(stack.enter_context(tempfile.TemporaryDirectory()), fmu, duration=STEP * TICKS)
        peer = FmpyEnv(
            fmu,
            step=STEP,
            ticks=TICKS,
            action_size=1,
            real_inputs=["u"],
            outputs=["y"],
            reward=lambda outputs: -((outputs[0] - 0.5) ** 2),
        )
        sides = {
            PEER: (peer, list(batches[:, 0]), 10),
            SINGLE: (fmu_env.make(task), list(batches[:, 0]), 10),
            VECTOR: (fmu_env.make_vec(task, NUM_ENVS), list(batches), 1),
        }
        ends = [
            episode(stack.enter_context(closing(env)), actions).flat[0] for env, actions, _ in sides.values()
        ]
        np.testing.assert_allclose(ends, ends[0], rtol=1e-5, err_msg="The sides do not do the same work")

        speeds: dict[str, list[float]] = {name: [] for name in sides}
        for _ in range(rounds):
            for name, (env, actions, episodes) in sides.items():
                started = time.perf_counter()
                for _ in range(episodes):
                    episode(env, actions)
                speeds[name].append(episodes * np.size(actions) / (time.perf_counter() - started))
    return {name: statistics.median(each) for name, each in speeds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=31)
    speeds = measure(parser.parse_args().rounds)
    for name, speed in speeds.items():
        target = f"  (target {TARGETS[name]:g}x)" if name in TARGETS else ""
        print(f"{name:20} {speed:12,.0f} steps/s {speed / speeds[PEER]:7.2f}x{target}")
    sys.exit(any(speeds[name] < target * speeds[PEER] for name, target in TARGETS.items()))


if __name__ == "__main__":
    main()
