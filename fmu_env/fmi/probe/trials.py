"""Scripted runs of a plant in a worker, from which the probe learns how to handle it."""

import math
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from fmu_env.fmi.batch import Batch, with_staged_files
from fmu_env.fmi.exchange import ENDED, RUNNING, allocate
from fmu_env.fmi.failure import Failure
from fmu_env.fmi.load.unpacked import Unpacked
from fmu_env.fmi.setup import Binary, SteppingPlan, Wiring
from fmu_env.workers.pulse import PATIENCE, PULSE
from fmu_env.workers.remote import WorkerDied
from fmu_env.workers.supervised import Supervised

type Trial = Literal["alone", "scouting", "after_another", "beside_another", "among_others"]

# A run that is out of time stops, but not before so many ticks.
FEWEST_TICKS = 4
REPLAY_TICKS, REPLAY_SECONDS = 20, 0.5
# Each leaves its libraries loaded.
TRIALS_IN_A_PROCESS = 100
# A scout gives up before the timeout, at a tick that takes so many times as long as all before it.
SCOUT_PATIENCE, SCOUT_SECONDS = 1000, 2.0


class Episode(NamedTuple):
    parameters: np.ndarray
    inputs: np.ndarray
    """A row for each tick. The first row is for initialisation."""
    first_tick: int = 0

    @property
    def ticks(self) -> int:
        return len(self.inputs) - 1

    def first(self, ticks: int) -> Episode:
        return self._replace(inputs=self.inputs[: ticks + 1])


class Script(NamedTuple):
    """The episode that is compared, and a different one that might leave traces in it."""

    episode: Episode
    disturbance: Episode
    pace: float = 1.0
    """The length of its ticks, as a share of the task's step."""
    holds_inputs: bool = False
    """Whether even the inputs that have waveforms change only at ticks."""

    def first(self, ticks: int) -> Script:
        return self._replace(episode=self.episode.first(ticks), disturbance=self.disturbance.first(ticks))

    def scaled(self, factor: float) -> Script:
        return self._replace(episode=self.episode._replace(inputs=self.episode.inputs * factor))


@dataclass(frozen=True)
class Trajectory:
    outputs: np.ndarray
    """A row for the start and one for each tick. Empty if the process died."""
    ticks: int
    failure: Failure | None = None
    died: bool = False
    seconds: float = 0.0
    ended: bool = False
    calls: int = 0
    """Of FMI functions: a cost that, unlike the seconds, is the same in every run."""
    has_time_events: bool = False

    @property
    def stopped(self) -> bool:
        """Whether the plant cut the run short."""
        return self.ended or self.failure is not None

    @property
    def moves(self) -> bool:
        """Whether any output changed, as far as is known."""
        return self.died or bool((self.outputs != self.outputs[:1]).any())


class Player:
    """Plays scripts, in a worker. Each trial loads the library afresh."""

    def __init__(self, wiring: Wiring, exchange_file: Path, timeout: float) -> None:
        self._wiring, self._timeout = with_staged_files(wiring), timeout
        self._exchange = allocate(2, wiring.widths, exchange_file)
        # Instances hold pointers into their batch, and freeing them might crash the process.
        self._batches: list[Batch] = []

    def run(
        self, trial: Trial, binary: Binary, plan: SteppingPlan, script: Script, seconds: float
    ) -> Trajectory:
        """Each episode may take so many seconds."""
        waveforms = None if script.holds_inputs else self._wiring.waveforms
        wiring = replace(self._wiring, step=self._wiring.step * script.pace, waveforms=waveforms)
        self._batches.append(Batch(binary, wiring, plan, self._exchange, self._exchange.active))
        self._seconds = seconds
        if trial == "after_another":
            return self._replay(script)
        if trial == "among_others":
            self._play(script.disturbance)
        has_neighbour = trial == "beside_another" or (trial == "among_others" and plan.isolation != "process")
        return self._play(script.episode, trial, script.disturbance if has_neighbour else None)

    def close(self) -> None:
        """The instances end with the process."""

    def _replay(self, script: Script) -> Trajectory:
        """The episode after others. Traces can depend on how those end, so they end at many ticks."""
        first = self._play(script.episode)
        self._play(script.disturbance)
        whole = self._play(script.episode)
        deadline, short = time.perf_counter() + REPLAY_SECONDS, script.first(REPLAY_TICKS)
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
        batch, started, seconds = self._batches[-1], time.perf_counter(), 0.0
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
            seconds = time.perf_counter() - started
            if (seconds > self._seconds and tick >= FEWEST_TICKS) or exchange.status[0] == ENDED:
                break
            if trial == "scouting":
                PULSE[PATIENCE] = min(1, max(SCOUT_SECONDS, SCOUT_PATIENCE * seconds) / self._timeout)
        table = np.array(outputs).reshape(len(outputs), len(self._wiring.outputs))
        ticks, ended = int(exchange.ticks[0]) - episode.first_tick, exchange.status[0] == ENDED
        return Trajectory(table, ticks, failure, False, seconds, ended, batch.calls, batch.has_time_events)

    def _start(self, row: int, episode: Episode) -> Failure | None:
        exchange = self._exchange
        exchange.active[:] = row == 0, row == 1
        exchange.parameters[row], exchange.inputs[row] = episode.parameters, episode.inputs[0]
        exchange.ticks[row] = episode.first_tick
        return self._batches[-1].reset().get(row)

    def _step(self, row: int, episode: Episode) -> Failure | None:
        exchange = self._exchange
        exchange.active[:] = row == 0, row == 1
        exchange.inputs[row] = episode.inputs[
            min(exchange.ticks[row] - episode.first_tick + 1, episode.ticks)
        ]
        return self._batches[-1].step().get(row)


class Trials:
    """Runs a player's trials from the calling process, and survives their crashes."""

    def __init__(self, plant: Unpacked, wiring: Wiring, timeout: float) -> None:
        self._plant, self._wiring = plant, wiring
        self._file = Path(tempfile.mkdtemp(dir=plant.scratch.path), "exchange")
        self._exchange = allocate(2, wiring.widths, self._file)
        self._worker = Supervised(plant.scratch.path, timeout, Player, wiring, self._file, timeout)
        self.start, self.restart = self._worker.start, self._worker.close
        self.process_for_each, self._count = False, 0

    def run(self, trial: Trial, plan: SteppingPlan, script: Script, seconds: float = math.inf) -> Trajectory:
        binary = self._plant.binary(plan)
        self._count += 1
        if self.process_for_each or self._count % TRIALS_IN_A_PROCESS == 0:
            self.restart()
        try:
            trajectory: Trajectory = self._worker.call("run", trial, binary, plan, script, seconds)
        except WorkerDied as death:
            failure = Failure.at(0, self._exchange, self._wiring, death.cause, death.output)
            nothing = np.empty((0, len(self._wiring.outputs)))
            return Trajectory(
                nothing, int(self._exchange.ticks[0]) - script.episode.first_tick, failure, died=True
            )
        if trajectory.failure:
            return replace(trajectory, failure=trajectory.failure.or_log(self.start().last_output))
        return trajectory
