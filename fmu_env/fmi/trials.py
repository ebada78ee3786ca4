"""Scripted runs of a plant in a worker, from which the probe learns how to handle it."""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from fmu_env.fmi.batch import Batch
from fmu_env.fmi.exchange import ENDED, RUNNING, allocate
from fmu_env.fmi.failure import Failure
from fmu_env.fmi.pulse import PATIENCE, PULSE
from fmu_env.fmi.remote import Remote, WorkerDied
from fmu_env.fmi.setup import Binary, Handling, Wiring
from fmu_env.fmi.unpacked import Unpacked

type Trial = Literal["alone", "hurried", "scouting", "after_another", "beside_another"]

# A hurried or scouting run stops after this long, but not before so many ticks.
SECONDS_PER_RUN = 1.0
FEWEST_TICKS = 4
REPLAY_TICKS = 20
# A scout gives up before the timeout, at a tick that takes so many times as long as all before it.
SCOUT_PATIENCE, SCOUT_SECONDS = 1000, 2.0


class Episode(NamedTuple):
    parameters: np.ndarray
    inputs: np.ndarray
    """A row for each tick. The first row is for initialisation."""

    @property
    def ticks(self) -> int:
        return len(self.inputs) - 1

    def first(self, ticks: int) -> Episode:
        return Episode(self.parameters, self.inputs[: ticks + 1])


class Script(NamedTuple):
    """The episode that is compared, and a different one that might leave traces in it."""

    episode: Episode
    disturbance: Episode
    pace: float = 1.0
    """The length of its ticks, as a share of the task's step."""

    def first(self, ticks: int) -> Script:
        return self._replace(episode=self.episode.first(ticks), disturbance=self.disturbance.first(ticks))

    def scaled(self, factor: float) -> Script:
        return self._replace(episode=Episode(self.episode.parameters, self.episode.inputs * factor))


@dataclass(frozen=True)
class Trajectory:
    outputs: np.ndarray
    """A row for the start and one for each tick. Empty if the process died."""
    ticks: int
    failure: Failure | None = None
    died: bool = False
    seconds: float = 0.0
    ended: bool = False

    @property
    def stopped(self) -> bool:
        """Whether the plant cut the run short."""
        return self.ended or self.failure is not None

    @property
    def moves(self) -> bool:
        """Whether any output changed, as far as is known."""
        return self.died or bool((self.outputs != self.outputs[:1]).any())


class Rig:
    """Lives in the worker. Each trial loads the library afresh."""

    def __init__(self, wiring: Wiring, exchange_file: Path, timeout: float) -> None:
        self._wiring, self._timeout = wiring, timeout
        self._exchange = allocate(2, wiring.widths, exchange_file)
        # Instances hold pointers into their batch, and freeing them might crash the process.
        self._batches: list[Batch] = []

    def run(self, trial: Trial, binary: Binary, handling: Handling, script: Script) -> Trajectory:
        wiring = replace(self._wiring, step=self._wiring.step * script.pace)
        self._batches.append(Batch(binary, wiring, handling, self._exchange, self._exchange.active))
        if trial == "after_another":
            return self._replay(script)
        return self._play(script.episode, trial, script.disturbance if trial == "beside_another" else None)

    def close(self) -> None:
        """The instances end with the process."""

    def _replay(self, script: Script) -> Trajectory:
        """The episode after others. Traces can depend on how those end, so they end at many ticks."""
        first = self._play(script.episode)
        self._play(script.disturbance)
        whole = self._play(script.episode)
        deadline, short = time.perf_counter() + SECONDS_PER_RUN, script.first(REPLAY_TICKS)
        for ticks in range(max(short.episode.ticks, short.disturbance.ticks) + 1):
            for earlier in (short.episode, short.disturbance):
                if time.perf_counter() > deadline:
                    return whole
                self._play(earlier.first(ticks))
                again = self._play(short.episode)
                if not np.array_equal(again.outputs, first.outputs[: REPLAY_TICKS + 1]):
                    return again
        return whole

    def _play(self, episode: Episode, trial: Trial = "alone", neighbour: Episode | None = None) -> Trajectory:
        exchange = self._exchange
        failure = self._start(0, episode)
        outputs = [] if failure else [exchange.outputs[0].copy()]
        started, seconds, longest = time.perf_counter(), 0.0, 0.0
        for tick in range(0 if failure else episode.ticks):
            if neighbour is not None:
                over = exchange.status[1] != RUNNING or exchange.ticks[1] >= neighbour.ticks
                if over or tick in (0, episode.ticks // 2):
                    self._start(1, neighbour)
                if exchange.status[1] == RUNNING:
                    self._step(1, neighbour)
            if failure := self._step(0, episode):
                break
            outputs.append(exchange.outputs[0].copy())
            before, seconds = seconds, time.perf_counter() - started
            # The longest tick does not count, since one may wait for the stiff solver to be compiled.
            longest = max(longest, seconds - before)
            hurried = trial in ("hurried", "scouting") and tick >= FEWEST_TICKS
            late = hurried and seconds - longest > SECONDS_PER_RUN
            if late or exchange.status[0] == ENDED:
                break
            if trial == "scouting":
                PULSE[PATIENCE] = min(1, max(SCOUT_SECONDS, SCOUT_PATIENCE * seconds) / self._timeout)
        table = np.array(outputs).reshape(len(outputs), len(self._wiring.outputs))
        return Trajectory(table, int(exchange.ticks[0]), failure, False, seconds, exchange.status[0] == ENDED)

    def _start(self, row: int, episode: Episode) -> Failure | None:
        exchange = self._exchange
        exchange.active[:] = row == 0, row == 1
        exchange.parameters[row], exchange.inputs[row] = episode.parameters, episode.inputs[0]
        exchange.ticks[row] = 0
        return self._batches[-1].reset().get(row)

    def _step(self, row: int, episode: Episode) -> Failure | None:
        exchange = self._exchange
        exchange.active[:] = row == 0, row == 1
        exchange.inputs[row] = episode.inputs[min(exchange.ticks[row] + 1, episode.ticks)]
        return self._batches[-1].step().get(row)


class Trials:
    """Runs a rig's trials from the calling process, and survives their crashes."""

    def __init__(self, plant: Unpacked, wiring: Wiring, timeout: float) -> None:
        self._plant, self._wiring, self._timeout = plant, wiring, timeout
        self._file = plant.scratch.path / "trials"
        self._exchange = allocate(2, wiring.widths, self._file)
        self._remote: Remote | None = None
        self.process_for_each = False

    def run(self, trial: Trial, handling: Handling, script: Script) -> Trajectory:
        binary = self._plant.binary(handling.interface)
        if self.process_for_each:
            self.restart()
        try:
            if self._remote is None:
                rig = (Rig, self._wiring, self._file, self._timeout)
                self._remote = Remote(self._plant.scratch.path, self._timeout, *rig)
                self._remote.receive()
            trajectory: Trajectory = self._remote.call("run", trial, binary, handling, script)
        except WorkerDied as death:
            self._remote = None
            failure = Failure.at(0, self._exchange, self._wiring, death.cause, death.output)
            nothing = np.empty((0, len(self._wiring.outputs)))
            return Trajectory(nothing, int(self._exchange.ticks[0]), failure, died=True)
        if trajectory.failure:
            return replace(trajectory, failure=trajectory.failure.or_log(self._remote.last_output))
        return trajectory

    def restart(self) -> None:
        """Let the next trial have a new process."""
        if self._remote:
            self._remote.close()
        self._remote = None
