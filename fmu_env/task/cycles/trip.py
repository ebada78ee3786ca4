"""The trip of an episode: which cycle, how often, from where, and what it says at each time."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fmu_env.clock import period, whole_steps
from fmu_env.errors import TaskError, suggest
from fmu_env.task.cycles import Cycle
from fmu_env.task.expressions.tree import Node, Signal, Source, apply, node, slot

TICK = slot("tick")
TIME = Signal(Source.TIME, "time")
TRIP_DURATION = Signal(Source.TRIP, "trip_duration")
TRIP_DISTANCE = Signal(Source.TRIP, "trip_distance")
# Drawn at each reset.
CYCLE, REPEAT, SPEED_SCALE, PLAYBACK = map(slot, ("cycle", "repeat", "speed scale", "playback"))
TRIP_TICKS, LAST_TICK = slot("ticks of the trip"), slot("last tick of the episode")


class CycleTable(NamedTuple):
    """All cycles of a task end to end. Cycle `c` has the samples `starts[c]` to `starts[c + 1]`."""

    starts: np.ndarray
    times: np.ndarray
    columns: np.ndarray
    distances: np.ndarray


class Trip:
    def __init__(self, cycles: Sequence[Cycle], step: float, duration: float | None) -> None:
        self.cycles, self._step, self._duration = cycles, step, duration
        names = [cycle.columns.keys() - cycle.skipped.keys() for cycle in cycles]
        # Speed comes first: the distance is its integral.
        self._columns = sorted(set.intersection(*names), key=lambda n: (n != "speed", n)) if cycles else []
        if duration is None and not cycles:
            raise TaskError("give the episode's length in seconds, or a cycle under [scenario].")
        if duration is not None and not whole_steps(duration, step):
            raise TaskError(f"{duration:g} s is not a whole number of steps of {step:g} s.")

    def check_length(self, repeat: int) -> None:
        for cycle in self.cycles:
            length, needed = repeat * cycle.time[-1], self._duration or self._step
            if length < needed * (1 - 1e-9):
                raise TaskError(
                    f"the cycle '{cycle.name}' lasts {length:g} s, but an episode needs {needed:g} s."
                    " Shorten plant.duration, or raise scenario.repeat."
                )

    @property
    def signal_names(self) -> list[str]:
        derived = ["acceleration", "distance"] if "speed" in self._columns else []
        return list(dict.fromkeys(self._columns + derived))

    def table(self) -> CycleTable:
        def joined(arrays: list[np.ndarray]) -> np.ndarray:
            return np.concatenate([np.zeros(0), *arrays])

        def distance(cycle: Cycle) -> np.ndarray:
            speed = cycle.columns.get("speed", np.zeros_like(cycle.time))
            return np.append(0.0, np.cumsum(np.diff(cycle.time) * (speed[1:] + speed[:-1]) / 2))

        times = joined([cycle.time for cycle in self.cycles])
        columns = [joined([cycle.columns[name] for cycle in self.cycles]) for name in self._columns]
        return CycleTable(
            starts=np.cumsum([0, *(len(cycle.time) for cycle in self.cycles)]),
            times=times,
            columns=np.array(columns).reshape(len(columns), len(times)),
            distances=joined([distance(cycle) for cycle in self.cycles]),
        )

    def time(self, tick: Node) -> Node:
        numerator, denominator = period(self._step).as_integer_ratio()
        return tick * numerator / denominator

    def ticks(self) -> Node:
        """The length of the whole trip."""
        if self._duration is not None:
            return node(round(self._duration / self._step))
        return apply("floor", apply("cycle_length", CYCLE) * REPEAT / PLAYBACK / self._step + 1e-6)

    def longest_ticks(self, repeat: int) -> int:
        seconds = self._duration or repeat * max(cycle.time[-1] for cycle in self.cycles)
        return math.floor(seconds / self._step + 1e-6)

    def sample(self, name: str, time: Node, between_ticks: bool = False) -> Node:
        """A signal of the cycle, interpolated linearly. Past the trip's end it keeps its last value.

        At a tick, the acceleration is the mean over the coming step. Between ticks, it is that of the row.
        """
        if name not in self.signal_names:
            lacking = [cycle for cycle in self.cycles if name not in cycle.columns or name in cycle.skipped]
            if not lacking:
                raise TaskError(f"'cycle.{name}' needs a cycle under [scenario].")
            if name in lacking[0].skipped:
                raise TaskError(lacking[0].skipped[name])
            raise TaskError(
                f"the cycle '{lacking[0].name}' has no '{name}'.{suggest(name, self.signal_names)}"
            )
        if name == "acceleration" and "speed" in self._columns and not between_ticks:
            return (self.sample("speed", time + self._step) - self.sample("speed", time)) / self._step
        length = apply("cycle_length", CYCLE)
        played = apply("min", time * PLAYBACK, length * REPEAT)
        laps = apply("min", apply("floor", played / length), REPEAT - 1)
        within = played - laps * length
        if name == "acceleration" and "speed" in self._columns:
            return (
                apply("cycle_slope", CYCLE, within, 0) * SPEED_SCALE * PLAYBACK * (played < length * REPEAT)
            )
        if name == "distance" and "speed" in self._columns:
            covered = laps * apply("cycle_distance", CYCLE, length) + apply("cycle_distance", CYCLE, within)
            return covered * SPEED_SCALE / PLAYBACK
        value = apply("cycle_value", CYCLE, within, self._columns.index(name))
        return value * SPEED_SCALE if name == "speed" else value
