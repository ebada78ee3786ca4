"""Long runs: memory over 20,000 episodes of an OpenModelica FMU, and a training through 100 crashes.

    python benchmarks/soak.py

Nothing here is timed, so the machine need not be quiet. Exits with status 1 if a target is missed.
"""

import argparse
import logging
import math
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from logging.handlers import BufferingHandler
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import psutil

import fmu_env

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.plant_runs import CRASH
from support.plants import plant
from support.tasks import LAG_BODY, write_task

TICKS, NUM_ENVS, MOST_GROWTH = 20, 100, 0.1
TRUCK = """
    [inputs]
    v_ref = "time"
    engine_on = 1
    [actions]
    engine_torque = { min = 500, max = 1500 }
    [observations]
    soc = "soc"
    fuel = "fuel_used"
"""
# An episode that starts in the top 3 % of its range segfaults half-way.
CRASHING_LAG = f"""{LAG_BODY}
    [inputs]
    fault = "where(x0 > 0.097 and time >= 1, {CRASH}, 0)"
    [training.parameters]
    x0 = {{ uniform = [0, 0.1] }}
"""
STEPS_PER_CRASH = 1000
LEAST_SHARE_OF_BEST = 0.95


def resident_megabytes() -> float:
    process = psutil.Process()
    return sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]) / 1e6


def memory_stays_flat(task: Path, episodes: int, vector: bool) -> bool:
    """Samples the process and its workers after each hundred episodes. The last repeats the first."""
    rounds, sizes, ends = max(2, episodes // NUM_ENVS), [], []
    with closing(fmu_env.make_vec(task, NUM_ENVS) if vector else fmu_env.make(task)) as env:
        for seed in [*range(rounds - 1), 0]:
            batch = np.random.default_rng(seed).uniform(-1, 1, (TICKS, NUM_ENVS, 1))
            for actions in [batch] if vector else batch.swapaxes(0, 1):
                env.reset()
                observation, *_ = [env.step(action) for action in actions][-1]
            ends.append(observation.tobytes())
            sizes.append(resident_megabytes())
    growth, exact = max(sizes) / sizes[0] - 1, ends[-1] == ends[0] != ends[-2]
    print(
        f"{'make_vec' if vector else 'make'}, {rounds * NUM_ENVS:,} episodes: {sizes[0]:.0f} MB at first,"
        f" {max(sizes):.0f} MB at most ({growth:+.1%}, target {MOST_GROWTH:.0%}), {sizes[-1]:.0f} MB at last."
        f" The last episode {'equals' if exact else 'differs from'} the first.",
        flush=True,
    )
    return growth <= MOST_GROWTH and exact


def training_survives(folder: Path, crashes: int) -> bool:
    warnings = BufferingHandler(capacity=sys.maxsize)
    logging.getLogger("fmu_env").addHandler(warnings)
    task = write_task(folder, plant("faulty", "cs"), CRASHING_LAG)
    budget = {"steps": crashes * STEPS_PER_CRASH, "settings": {"num_envs": 16}}
    run = fmu_env.train(task, out=folder / "run", progress=False, **budget)
    met = sum("SIGSEGV" in record.getMessage() for record in warnings.buffer)

    # The best policy holds u = 1 until y reaches 0.5, and the idle one leaves y at 0.
    best = -sum(max(0.0, math.exp(-tick / 10) - 0.5) ** 2 for tick in range(1, TICKS + 1))
    idle, reached = -0.25 * TICKS, fmu_env.evaluate(run)[0]["return"]
    print(
        f"Training finished through {met} crashes (target {crashes}). Its return is {reached:.3f},"
        f" where the optimum is {best:.3f} and doing nothing gives {idle:.3f}."
    )
    return met >= crashes and (reached - idle) / (best - idle) >= LEAST_SHARE_OF_BEST


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["memory", "crashes"])
    parser.add_argument("--episodes", type=int, default=20_000)
    parser.add_argument("--crashes", type=int, default=100)
    arguments, passed = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        if arguments.only != "crashes":
            task = write_task(folder, "SeriesTruck", TRUCK, name="truck", step=1, duration=TICKS)
            fmu_env.make(task).close()
            # New processes, so that neither compiling nor an earlier run pads the first sample.
            with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
                passed += pool.map(memory_stays_flat, [task] * 2, [arguments.episodes] * 2, [True, False])
        if arguments.only != "memory":
            passed.append(training_survives(Path(folder), arguments.crashes))
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
