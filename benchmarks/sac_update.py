"""One SAC update, ours against Stable-Baselines3's: two layers of 128, a batch of 64, one thread.

Each update samples a batch, and steps two critics, the actor, the temperature and the target critics. Both
sides get the truck with three continuous actions, and take turns so that a busy machine slows them alike.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from contextlib import closing

import torch
from measure import row, table
from stable_baselines3 import SAC

import fmu_env
from fmu_env.controllers.rl.sac import Sac, SacSettings
from fmu_env.envs.problem import Problem

TASK, HIDDEN, BATCH, WARM_UP = "series-truck", (128, 128), 64, 2_000

type Updates = Callable[[int], None]


def ours() -> Updates:
    agent = Sac(Problem.load(TASK).task(flat=True), SacSettings(hidden=HIDDEN, batch=BATCH, warm_up=WARM_UP))
    with closing(fmu_env.make_vec(TASK, flat=True, workers=0, autoreset_mode="SameStep")) as envs:
        agent.connect(lambda *arguments, **options: envs, seed=0)
        agent.improve(0)

    def update(count: int) -> None:
        for _ in range(count):
            agent.update(agent.settings.learning_rate)

    return update


def theirs() -> Updates:
    with closing(fmu_env.make(TASK, flat=True)) as env:
        model = SAC(
            "MlpPolicy", env, learning_starts=WARM_UP, policy_kwargs={"net_arch": [*HIDDEN]}, device="cpu"
        )
        model.learn(WARM_UP + 1)
    return lambda count: model.train(count, BATCH)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--updates", type=int, default=500, help="in each round")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    sides = {"fmu-env": ours(), "Stable-Baselines3": theirs()}
    seconds: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(arguments.rounds):
        for name, update in sides.items():
            started = time.perf_counter()
            update(arguments.updates)
            seconds[name].append((time.perf_counter() - started) / arguments.updates)
    own, other = map(statistics.median, seconds.values())
    table("Learner", "ms an update", "Ratio")
    for name, median in zip(sides, (own, other), strict=True):
        row(name, 1000 * median, other / median)


if __name__ == "__main__":
    main()
