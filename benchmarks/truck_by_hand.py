"""The task `series-truck` written by hand on FMPy, as a user of Stable-Baselines3 would write it."""

from typing import Any

import gymnasium
import numpy as np
from fmpy_env import FmpyEnv

from fmu_env.envs.problem import Problem

TRUCK = Problem.load("series-truck")
OUTPUTS = [
    "soc",
    "distance",
    "speed",
    "power_demand",
    "fuel_used",
    "generator_energy",
    "battery_heat",
    "shaft_speed",
]
WINDOW = 300


def clip(value: float, bound: float) -> float:
    return max(-bound, min(bound, value))


class TruckEnv(FmpyEnv):
    """Its training episodes are those of the task. `whole_trip` drives the task's ten HWFETs instead."""

    def __init__(self, whole_trip: bool = False) -> None:
        super().__init__(
            TRUCK.plant.path,
            step=1.0,
            ticks=WINDOW,
            action_size=3,
            real_inputs=["v_ref", "a_ref", "grade", "engine_speed", "engine_torque"],
            boolean_inputs=["engine_on"],
            outputs=OUTPUTS,
            inputs=self._commands,
            reward=lambda outputs: 0.0,
        )
        self._whole_trip, self._cycles = whole_trip, TRUCK.task(training=not whole_trip).trip.cycles
        self.observation_space = gymnasium.spaces.Box(-1.0, 1.0, (11,), np.float32)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        gymnasium.Env.reset(self, seed=seed)
        random = self.np_random
        lap, laps = (
            self._cycles[random.integers(len(self._cycles))].columns,
            10 if self._whole_trip else random.integers(4, 13),
        )
        speeds = np.append(np.tile(lap["speed"][:-1], laps), [0, 0])
        self._duration, self._distance = len(speeds) - 2, speeds.sum()
        self._start = 0 if self._whole_trip else int(random.integers(self._duration - WINDOW))
        self._ticks = self._duration if self._whole_trip else WINDOW
        window = slice(self._start, self._start + self._ticks + 2)
        self._speeds, self._grades = (
            speeds[window].tolist(),
            np.tile(lap["grade"][:-1], laps)[window].tolist(),
        )
        covered = speeds[: self._start].sum()
        left = 1 - covered / self._distance
        scatter = (0.006 + 0.1 * left) * random.uniform(0.2, 1.3) * random.uniform(-1.3, 1.3, 2).sum()
        soc = min(0.161 + 0.689 * left - 1.05e-5 * self._speeds[0] ** 2 + scatter, 0.9)
        self.parameters = {
            "v0": self._speeds[0],
            "distance0": covered,
            "soc0": 0.85 if self._whole_trip else soc,
        }
        super().reset()
        self._running, self._past_speeds = False, [self._speeds[0]] * 9
        self._accelerations = [self._speeds[1] - self._speeds[0]] * 5
        return self._observation(), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        *_, old_demand, old_fuel, old_energy, old_heat, old_shaft = self.outputs
        truncated = super().step(action)[3]
        soc, _, speed, demand, fuel, energy, heat, shaft = self.outputs
        self._past_speeds = [*self._past_speeds[1:], speed]
        observation = self._observation()
        price = 5.6e-5 * (1 - 0.02 * self._urgency - 0.015 * self._urgency**3)
        stored = energy - old_energy - 1.12 * (heat - old_heat) + 1.75 * (shaft**2 - old_shaft**2)
        usual = price * 1e-7 * (0.6 * demand**2 + 0.4 * old_demand**2) - 141e3 * max(price - 5.66e-5, 0)
        broke = not 0.05 <= soc <= 0.98
        return (
            observation,
            price * stored - 1000 * (fuel - old_fuel) + usual - 100 * broke,
            broke,
            truncated,
            {},
        )

    def _commands(self, action: np.ndarray, tick: int) -> list[float]:
        on, speed, torque = action.tolist()
        self._running, now = on >= 0, self._speeds[tick]
        return [
            now,
            self._speeds[tick + 1] - now,
            self._grades[tick],
            140 + 50 * speed,
            1050 + 450 * torque,
            on >= 0,
        ]

    def _observation(self) -> np.ndarray:
        (soc, distance, speed, demand, *_), tick = self.outputs, self._tick
        left = max(min(1 - distance / self._distance, 1.15 * (1 - (self._start + tick) / self._duration)), 0)
        self._urgency = clip((soc + 1.05e-5 * speed**2 - 0.161 - 0.689 * left) / (0.006 + 0.1 * left), 3)
        acceleration, lag = self._speeds[tick + 1] - self._speeds[tick], self._speeds[tick] - speed
        past = self._accelerations = [acceleration, *self._accelerations[:4]]
        roughness = sum(abs(past[age] - 2 * past[age + 1] + past[age + 2]) for age in range(3))
        coming = (37287 * max(-5, min(1.25 * acceleration + lag / 2, 3)) + 2741 + 4.2 * speed**2) * speed
        values = [
            self._urgency / 3,
            2 * left - 1,
            demand / 4.5e5,
            speed / 20 - 1,
            acceleration,
            (acceleration - past[1]) / 0.6,
            lag / 4,
            coming / 4.5e5,
            (speed - self._past_speeds[0]) / 6,
            roughness / 1.25 - 1,
            2 * self._running - 1,
        ]
        return np.array([clip(each, 1) for each in values], np.float32)
