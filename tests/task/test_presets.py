"""Each reward preset against its formula, on each vehicle under random commands."""

import tomllib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tomli_w

from fmu_env.catalog import builtin_tasks
from fmu_env.envs.problem import Problem
from fmu_env.errors import TaskError
from fmu_env.runs.closed_loop import ClosedLoopController, drive
from fmu_env.task.rewards.presets import PRESETS
from fmu_env.vehicles.figures import vehicle_series

from support.vehicles import TASKS

DT, DURATION = 0.5, 60
NEEDS = {"drivability": "engine_starts", "fuel-nox": "nox_g"}


def problem_with(folder, task, reward, **vehicle):
    """A keyword of None takes a key out of [vehicle]."""
    table = tomllib.loads(builtin_tasks()[task].read_text(encoding="utf-8")) | {"reward": reward}
    table["plant"] |= {"step": DT, "duration": DURATION}
    table["scenario"] = {"cycle": "us06"}
    table["vehicle"] = {key: each for key, each in (table["vehicle"] | vehicle).items() if each is not None}
    (folder / "task.toml").write_text(tomli_w.dumps(table), encoding="utf-8")
    return Problem.load(folder / "task.toml")


class RandomCommands(ClosedLoopController):
    def connect(self, task):
        self._actions, self._random = task.file.actions.values(), np.random.default_rng(0)
        return []

    def command(self, signals, time):
        draw = self._random
        return np.array(
            [
                draw.choice(each.values) if each.values else draw.uniform(each.min, each.max)
                for each in self._actions
            ],
            float,
        )


def quantities(trace):
    """The symbols of docs/rewards.md, for each step."""
    vehicle, series = trace.task.file.vehicle, vehicle_series(trace)
    now = SimpleNamespace(**{name: values[1:] for name, values in series.items()})
    step = {name: np.diff(values) for name, values in series.items()}
    return SimpleNamespace(
        now=now,
        step=step,
        vehicle=vehicle,
        soc=now.soc,
        m=step["fuel_g"] if vehicle.fuel_g else step["energy_j"] / 1000,
        per_joule=1000 / vehicle.heating_value if vehicle.fuel_g else 1e-3,
        drawn=step["drawn_j"] if vehicle.drawn_j else now.battery_power * DT,
        peak=vehicle.max_fuel_rate_g or vehicle.max_power / 1000,
        price=vehicle.fuel_g_per_soc or vehicle.energy_j_per_soc / 1000,
        progress=trace.time[1:] / DURATION,
        last=trace.time[1:] == DURATION,
    )


def sa_sac(q, bonus, w):
    """As published, in percent, for a start at 85 %."""
    p, reference = 100 * q.soc, 85 - 70 * q.progress
    reward = -5 * 0.85**2 * q.m / DT / q.peak - 15 * np.maximum(15 - p, 0) + bonus * ((p >= 15) & (p <= 18))
    reward -= 10 * np.maximum(p - 85, 0) + w * abs(p - reference)
    worst = -(5 * 0.85**2 + 225 + 70 * w)
    return 2 * (reward - worst) / (bonus - worst) - 1


def bill(q):
    return 2 * q.step.get("fuel_g", 0) / 1000 + 0.3 * (q.drawn + q.step.get("energy_j", 0)) / 3.6e6


CHARGE = {"weight": 7, "target": "0.55 + 0.3 * trip.progress"}
PRICES = {"weight": 1, "fuel_price": 2, "electricity_price": 0.3}
STUDY = {"low": 0.15, "high": 0.18, "soc0": 0.85}


def error(q):
    return q.soc - 0.55 - 0.3 * q.progress


FORMS = {
    "fuel": ({"weight": 3}, lambda q: -3 * q.m),
    "equivalent-fuel": ({"factor": 2.5}, lambda q: -q.m - 2.5 * q.per_joule * q.drawn),
    "soc-rate": ({"price": 400}, lambda q: -q.m + 400 * q.step["soc"]),
    "fuel-saved": (
        {"efficiency": 0.25, "terminal": 90, "target": 0.5},
        lambda q: (
            q.per_joule * np.maximum(q.now.demand_power, 0) * DT / 0.25
            - q.m
            - 90 * q.last * (q.soc - 0.5) ** 2
        ),
    ),
    "tanh": (
        {"fuel": 0.02, "charge": 2, "target": 0.7},
        lambda q: -np.tanh(0.02 * q.m / DT + 2 * abs(q.soc - 0.7)),
    ),
    "soc-absolute": (CHARGE, lambda q: -7 * DT * abs(error(q))),
    "soc-quadratic": (CHARGE, lambda q: -7 * DT * error(q) ** 2),
    "soc-deficit": (
        CHARGE | {"target": "0.1 + trip.progress"},
        lambda q: -7 * DT * np.minimum(q.soc - 0.1 - q.progress, 0) ** 2,
    ),
    "soc-band": (
        CHARGE | {"low": "2 * trip.progress - 0.8", "high": "3 * trip.progress"},
        lambda q: -7 * DT * error(q) ** 2 * ((q.soc < 2 * q.progress - 0.8) | (q.soc > 3 * q.progress)),
    ),
    "sa-sac-paper": (STUDY, lambda q: sa_sac(q, 2.5, 0)),
    "sa-sac-code": (STUDY, lambda q: sa_sac(q, 50, 3)),
    "drivability": (
        {"start": 2},
        lambda q: -2 * q.step["engine_starts"] - 0.02 * q.peak * q.step.get("shifts", 0),
    ),
    "power": ({}, lambda q: -(q.m / q.per_joule + q.drawn) / 1000),
    "losses": ({}, lambda q: -q.now.loss_power * DT / 1000),
    "money": (PRICES, lambda q: -bill(q)),
    "money-wear": (PRICES | {"battery_price": 900}, lambda q: -bill(q) - 900 * q.step["battery_wear"]),
    "tracking-absolute": ({}, lambda q: -DT * abs(q.now.speed - q.now.trace)),
    "tracking-quadratic": (
        {"comfort": 0.1},
        lambda q: -DT * ((q.now.speed - q.now.trace) ** 2 + 0.1 * (q.step["speed"] / DT) ** 2),
    ),
    "fuel-nox": ({"kappa": 0.8, "scale": 50}, lambda q: -0.8 * q.m - 0.2 * 50 * q.step["nox_g"]),
    "fuel-wear": ({"kappa": 0.3, "scale": 1e6}, lambda q: -0.3 * q.m - 0.7e6 * q.step["battery_wear"]),
    "fuel-thermal": (
        {"kappa": 0.6, "scale": 2, "limit": 297},
        lambda q: -0.6 * q.m - 0.4 * 2 * DT * np.maximum(q.now.battery_temperature - 297, 0) ** 2,
    ),
}


def total(trace, key):
    return sum(values for name, values in trace.terms.items() if name.partition(".")[0] == key)


@pytest.mark.parametrize("task", TASKS.values())
def test_presets_follow_their_formulas(task, tmp_path):
    vehicle = Problem.load(task).file.vehicle
    names = [name for name in FORMS if getattr(vehicle, NEEDS.get(name, "soc"))]
    reward = {name: {"preset": name, **FORMS[name][0]} for name in names}
    reward |= {f"default {name}": {"preset": name} for name in names}
    trace = drive(problem_with(tmp_path, task, reward), RandomCommands())
    q = quantities(trace)
    assert q.last.any()
    for name in names:
        expected = FORMS[name][1](q)
        assert np.ptp(expected) > 0, name
        assert total(trace, name) == pytest.approx(expected, rel=1e-9, abs=1e-12), name
        assert np.isfinite(total(trace, f"default {name}")).all(), name

    low, high = vehicle.soc_window
    target = q.now.soc_reference if vehicle.soc_reference else (low + high) / 2
    weight = q.price / (25 * (high - low))
    assert total(trace, "default soc-quadratic") == pytest.approx(-weight * DT * (q.soc - target) ** 2)
    assert total(trace, "default soc-rate") == pytest.approx(q.price * q.step["soc"] - q.m)


@pytest.mark.parametrize("soc0", [0.1, 0.165, 0.9])
def test_the_truck_has_the_published_sa_sac_reward_by_default(soc0, tmp_path):
    reward = {name: {"preset": name, "soc0": 0.85} for name in ("sa-sac-paper", "sa-sac-code")}
    path = problem_with(tmp_path, "series-truck", reward).file.path
    table = tomllib.loads(path.read_text())
    path.write_text(tomli_w.dumps(table | {"parameters": {"soc0": soc0}}))
    trace = drive(Problem.load(path), RandomCommands())
    for name in reward:
        assert total(trace, name) == pytest.approx(FORMS[name][1](quantities(trace)))


@pytest.mark.parametrize("task", TASKS.values())
def test_the_constraint_ends_the_episode_with_its_penalty(task, tmp_path):
    start, margin = (0.85, 2e-4) if task == "series-truck" else (0.6, 0.01)
    reward = {"preset": "soc-limit", "low": start - margin, "high": start + margin}
    trace = drive(problem_with(tmp_path, task, reward), RandomCommands())
    q = quantities(trace)
    outside = abs(q.soc - start) > margin
    assert outside.tolist() == [False] * (len(outside) - 1) + [True]
    assert trace.terms["fuel"] + trace.terms["breach"] == pytest.approx(-q.m - 100 * q.peak * outside)


def test_a_charge_term_alone_comes_with_the_fuel(tmp_path):
    assert list(problem_with(tmp_path, "fuel-cell", "soc-deficit").file.reward) == ["fuel", "charge"]
    mixed = {"mine": "-speed", "keep": {"preset": "soc-deficit"}, "cost": {"preset": "money"}}
    terms = problem_with(tmp_path, "power-split", mixed).file.reward
    assert list(terms) == ["mine", "keep", "cost.fuel", "cost.electricity", "lag"]


def test_every_preset_is_tested_and_documented():
    assert {*FORMS, "soc-limit"} == {*PRESETS}
    page = (Path(__file__).parents[2] / "docs/rewards.md").read_text(encoding="utf-8")
    for name, preset in PRESETS.items():
        assert all(f"`{word}`" in page for word in (name, *preset.weights)), name


@pytest.mark.parametrize(
    ("reward", "vehicle", "message"),
    [
        ("soc-qadratic", {}, "reward: there is no preset 'soc-qadratic'. Did you mean 'soc-quadratic'"),
        (
            {"a": {"preset": "fuel-wear", "kapa": 1}},
            {},
            "reward.a: .* no weight 'kapa'. Did you mean 'kappa'",
        ),
        ({"preset": "fuel-wear", "kappa": 2}, {}, "reward.kappa: .* from 0 to 1"),
        ({"preset": "fuel", "weight": [1]}, {}, "reward.weight: a weight is a finite number"),
        ({"preset": "soc-limit", "low": 0.7, "high": 0.5}, {}, "low must be less than high"),
        ("fuel-nox", {}, r"needs nox_g under \[vehicle\]"),
        ({"preset": "drivability", "shift": 1}, {}, r"needs shifts under \[vehicle\]"),
        ("equivalent-fuel", {"heating_value": None}, r"needs heating_value under \[vehicle\]"),
    ],
)
def test_a_mistake_names_the_file_and_the_key(reward, vehicle, message, tmp_path):
    with pytest.raises(TaskError, match=f"task.toml: .*{message}"):
        problem_with(tmp_path, "power-split", reward, **vehicle)
