"""Synthetic drive cycles, so that a controller can be trained without seeing those that it is judged on.

A cycle is a chain of runs between stops. In each, a driver heads for a series of speeds, as hard as their
temper and the vehicle's power allow. Runs differ in road, temper, smoothness and hills.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated

import numpy as np
from pydantic import Field

from fmu_env.task.cycles import Cycle
from fmu_env.task.tables import Positive, Table

SECONDS = 1_200
GRAVITY = 9.81
# The range of speeds on streets, main roads and motorways, as shares of the top speed.
ROADS = ((0.1, 0.42), (0.3, 0.7), (0.55, 1.0))
# Traces are published to a tenth of a mile or kilometre an hour, which shows in their accelerations.
RESOLUTIONS = (0.1 / 3.6, 0.1 * 0.44704, 1e-3)
# By what factor synthetic cycles may exceed a given one, and up to what value.
MARGINS = {"top_speed": (1.45, 38.0), "acceleration": (2.0, 3.5), "power": (2.0, 40.0)}


class Synthesis(Table):
    """The defaults suit a car."""

    cycles: Annotated[int, Field(ge=1, le=500)] = 48
    seed: Annotated[int, Field(ge=0)] = 0
    top_speed: Positive = 37.0
    acceleration: Positive = 3.0
    """The hardest, in m/s²."""
    power: Positive = 36.0
    """The most that is spent on accelerating and climbing, in W/kg."""
    grade: Annotated[float, Field(ge=0, le=0.2)] = 0.04
    """The steepest hills, which one run in five has."""
    roads: tuple[Positive, Positive, Positive] = (2.2, 0.8, 0.55)
    """How common runs on streets, main roads and motorways are. Small weights make the cycles differ more."""
    calm: Positive = 2.6
    """Calm drivers use little of the power and acceleration. At 1.3, fierce ones are as common."""
    unrest: Positive = 1.0
    """A factor on the drivers' wandering about their speed."""
    choppy: Annotated[float, Field(ge=0, le=1)] = 0.0
    """The share of runs in which that wandering turns from second to second, as in a raw recording."""


def scaled_from(cycles: Sequence[Cycle]) -> Synthesis:
    """Driving that goes beyond these cycles by a margin, but beyond a fast car's only where they do."""
    speed = np.concatenate([np.interp(np.arange(c.time[-1] + 1), c.time, c.columns["speed"]) for c in cycles])
    acceleration = np.diff(speed, append=speed[-1])
    own = {
        "top_speed": speed.max(),
        "acceleration": np.quantile(np.abs(acceleration), 0.998),
        "power": np.quantile(speed * acceleration, 0.998),
    }
    scaled = {
        name: round(float(max(min(margin * own[name], most), own[name], 0.1)), 2)
        for name, (margin, most) in MARGINS.items()
    }
    grades = [np.abs(each.columns["grade"]).max() for each in cycles if "grade" in each.columns]
    return Synthesis(grade=float(np.clip(max(grades, default=0), 0.02, 0.2)), **scaled)  # type: ignore[arg-type]


@lru_cache(maxsize=4)
def synthesised(settings: Synthesis) -> tuple[Cycle, ...]:
    return tuple(_cycle(settings, number) for number in range(settings.cycles))


def _cycle(settings: Synthesis, number: int) -> Cycle:
    random = np.random.default_rng([settings.seed, number])
    mix, rows = random.dirichlet(settings.roads), [(0.0, 0.0)]
    while len(rows) < SECONDS:
        rows += [(0.0, 0.0)] * int(2 + random.exponential(16))
        rows += _run(settings, random.choice(len(ROADS), p=mix), random)
    speed, grade = np.array(rows + [(0.0, 0.0)] * 5).T
    resolution = random.choice(RESOLUTIONS)
    columns = {"speed": np.round(speed / resolution) * resolution, "grade": grade.copy()}
    return Cycle(f"synthetic-{number}", np.arange(len(speed), dtype=float), columns)


def _run(settings: Synthesis, road: int, random: np.random.Generator) -> list[tuple[float, float]]:
    """Speed and grade for each second from a stop to the next."""
    temper = 0.2 + 0.8 * random.beta(1.3, settings.calm)
    is_test_driver = random.random() < 0.15
    restlessness = 0 if is_test_driver else random.uniform(0.03, 0.12) + 0.3 * temper * random.random()
    response, reaction = (
        (1, 1) if is_test_driver else (random.uniform(2.5, 7 + 7 * road), random.uniform(0.4, 0.9))
    )
    is_choppy = settings.choppy > 0 and random.random() < settings.choppy
    persistence = random.uniform(0, 0.5) if is_choppy else 0.75
    restlessness *= settings.unrest * (2 if is_choppy else 1)
    hills = settings.grade * random.random() if random.random() < 0.2 else 0
    phase, wavelength = random.uniform(0, 2 * np.pi), random.uniform(500, 4_000)

    usual = random.uniform(*ROADS[road]) * settings.top_speed
    aims = [
        min(usual * random.uniform(0.8, 1.15), settings.top_speed)
        for _ in range(1 + random.poisson(1 + 2 * road))
    ]
    aims = [
        aim * random.uniform(0.3, 0.8) if index and random.random() < 0.25 else aim
        for index, aim in enumerate(aims)
    ]
    rows, speed, acceleration, jitter, distance = [], 0.0, 0.0, 0.0, 0.0
    for aim in [*aims, -2.0]:
        hardest = settings.acceleration * temper * random.uniform(0.7, 1.1)
        braking = settings.acceleration * random.uniform(0.17, 0.25 + 0.7 * temper)
        hold = random.uniform(3, 18 + 17 * road)
        while (hold > 0 and aim > 0) or (speed > 0 and aim < 0):
            grade = hills * np.sin(phase + 2 * np.pi * distance / wavelength)
            powered = max(temper * settings.power / max(speed, 1) - GRAVITY * grade, 0.05)
            wanted = max(min((aim - speed) / response, hardest, powered), -braking)
            jitter = persistence * jitter + restlessness * random.normal() * 10 / max(speed, 8)
            acceleration += reaction * (wanted + jitter - acceleration)
            speed = max(speed + acceleration, 0.0)
            hold -= 1 if abs(aim - speed) < 1.5 else 0.05
            distance += speed
            rows.append((speed, grade))
    return rows
