"""The tabular agents reach value iteration's table on the grid of the example."""

import itertools
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fmu_env

from support.control import REGULATOR, cost_over_optimum, train_on

EXAMPLE = Path(__file__).parents[2] / "examples" / "grid_world"
DISCOUNT = 0.9


@pytest.fixture(scope="module")
def lesson(tmp_path_factory):
    """Its folder and what it prints."""
    folder = tmp_path_factory.mktemp("grid")
    return folder, subprocess.check_output([sys.executable, EXAMPLE / "lesson.py", folder], text=True)


def value_iteration(epsilon):
    """By row, column, bonus and move, for a walker whose later moves are random with the chance `epsilon`."""
    plant = runpy.run_path(EXAMPLE / "plant.py")
    table = np.zeros((3, 3, 2, 4))
    for _, row, column, bonus, move in itertools.product(range(200), *map(range, table.shape)):
        down, right = list(plant["MOVES"].values())[move]
        cell = min(max(row + down, 0), 2), min(max(column + right, 0), 2)
        pay = plant["CELLS"][cell[0]][cell[1]]
        following = table[cell][int(bonus or pay == 5)].tolist()
        future = (1 - epsilon) * max(following) + epsilon * sum(following) / 4
        table[row, column, bonus, move] = (-1 if bonus and pay == 5 else pay) + DISCOUNT * future * (
            pay != 20
        )
    return table


def learned(lesson, agent, steps, epsilon):
    bins = {"row": [0.5, 1.5], "column": [0.5, 1.5], "has_bonus": [0.5]}
    settings = {
        "epsilon_start": epsilon,
        "epsilon_end": epsilon,
        "discount": DISCOUNT,
        "num_envs": 32,
        "bins": bins,
    }
    # Longer walks reach the far cells more often, and the table does not depend on the time limit.
    folder, task = lesson[0], lesson[0] / "longer.toml"
    task.write_text((folder / "task.toml").read_text().replace("duration = 10", "duration = 100"))
    run = fmu_env.train(task, agent, steps=steps, out=folder / agent, settings=settings, progress=False)
    actor = run.policy().actor
    return actor.values.numpy().reshape(3, 3, 2, 4), actor.tried.numpy().reshape(3, 3, 2, 4)


def test_the_greedy_learner_misses_the_best_path(lesson):
    exploring, greedy = lesson[1].splitlines()
    assert exploring.startswith("The exploring learner earns 23:")
    assert greedy == "The greedy learner earns 19: right, right."


@pytest.mark.parametrize(("agent", "steps"), [("q-learning", 30_000), ("dyna-q", 10_000)])
def test_off_policy_tables_are_the_optimal_one(lesson, agent, steps):
    table, tried = learned(lesson, agent, steps, epsilon=1)
    # Nobody stands on the flag, or on the bonus without having it.
    assert tried.sum() == 4 * (18 - 3)
    np.testing.assert_allclose(table[tried], value_iteration(0)[tried], atol=0.05)


def test_sarsa_values_the_policy_that_explores(lesson):
    table, _ = learned(lesson, "sarsa", 40_000, epsilon=0.6)
    near_the_start = np.s_[:2, :2, 0]
    assert (value_iteration(0) - value_iteration(0.6))[near_the_start].mean() > 5
    np.testing.assert_allclose(table[near_the_start], value_iteration(0.6)[near_the_start], atol=1.5)


def test_bins_are_chosen_for_the_observations_that_matter(tmp_path, caplog):
    idle = "".join(f"idle_{n} = 'sin({n + 1} * 1e3 * (y + time))'\n" for n in range(6))
    body = REGULATOR.replace("[observations]\n", f"[observations]\n{idle}")
    run = train_on(
        tmp_path, "lag", body, "q-learning", steps=5_000, settings={"warm_up": 4_000, "num_envs": 32}
    )
    assert run.policy().actor.bins.names[0] == "y" and "The table sees only y, " in caplog.text


def test_default_bins_and_grid_come_near_the_riccati_cost(tmp_path):
    settings = {"num_envs": 256, "discount": DISCOUNT, "epsilon_end": 0.3}
    assert (
        cost_over_optimum(
            train_on(tmp_path, "lag", REGULATOR, "q-learning", steps=150_000, settings=settings)
        )
        < 1.06
    )


@pytest.mark.parametrize(
    ("bins", "message"),
    [({"yy": 3}, "no observation 'yy'. Did you mean 'y'"), ({"y": 10_000, "t": 1_000}, "10,000,000 cells")],
)
def test_bad_bins_are_refused(tmp_path, bins, message):
    body = REGULATOR.replace("[observations]", "[observations]\nt = 'time'")
    with pytest.raises(fmu_env.TaskError, match=message):
        train_on(tmp_path, "lag", body, "sarsa", settings={"bins": bins})
