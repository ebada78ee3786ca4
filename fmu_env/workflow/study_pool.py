"""Running trials side by side, in supervised workers that end with their caller."""

import math
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import psutil

from fmu_env.errors import FmuEnvError
from fmu_env.fmi.pool import usable_cores
from fmu_env.fmi.remote import Remote, WorkerDied
from fmu_env.fmi.scratch import Scratch
from fmu_env.workflow.study_plan import Trial
from fmu_env.workflow.study_trial import TrialRunner

TRIAL_BYTES = 1e9


class Outcome(NamedTuple):
    trial: Trial
    error: str | None = None
    warnings: Sequence[str] = ()


def default_jobs() -> int:
    return max(1, min(usable_cores(), int(psutil.virtual_memory().available / TRIAL_BYTES)))


def run_trials(trials: Sequence[Trial], jobs: int) -> Generator[Outcome]:
    """Yields each outcome as it comes. Closing the iterator ends all workers."""
    waiting, jobs = deque(trials), min(jobs, len(trials))
    running: dict[Future[Outcome], _Slot] = {}
    # Threads only wait for replies. Workers are started and ended here, where Ctrl-C arrives.
    with closing(Scratch()) as scratch, ThreadPoolExecutor(max(jobs, 1)) as threads:
        slots = [_Slot(scratch.path, cores) for cores in _shares_of_cores(jobs)]
        try:
            while waiting or running:
                for slot in slots:
                    if waiting and slot not in running.values():
                        slot.start()
                        running[threads.submit(slot.run, waiting.popleft())] = slot
                # On Windows, a wait without a timeout cannot be interrupted.
                for future in wait(running, 1, FIRST_COMPLETED).done:
                    del running[future]
                    yield future.result()
        finally:
            for slot in slots:
                slot.close()


def _shares_of_cores(jobs: int) -> list[list[int]]:
    """Empty where the system cannot bind a process to cores."""
    process = psutil.Process()
    if not hasattr(process, "cpu_affinity"):
        return [[] for _ in range(jobs)]
    cores = process.cpu_affinity()
    return [cores[index % len(cores) :: jobs] for index in range(jobs)]


class _Slot:
    """A worker is kept from trial to trial, since loading torch takes seconds."""

    def __init__(self, scratch: Path, cores: list[int]) -> None:
        self._scratch, self._cores = scratch, cores
        self._worker: Remote | None = None

    def start(self) -> None:
        self._worker = self._worker or Remote(self._scratch, math.inf, TrialRunner, Path.cwd(), self._cores)

    def run(self, trial: Trial) -> Outcome:
        worker = self._worker
        assert worker
        try:
            if worker.waiting:
                worker.receive()
            return Outcome(
                trial,
                None,
                worker.call("run", trial.variant.recipe, trial.seed, trial.folder, trial.start_from),
            )
        except FmuEnvError as error:
            return Outcome(trial, str(error))
        except WorkerDied as death:
            self._worker = None
            return Outcome(trial, "\n".join([f"The trial stopped: {death.cause}.", *death.output]))

    def close(self) -> None:
        if worker := self._worker:
            worker.close()
