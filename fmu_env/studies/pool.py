"""Running trials side by side, in supervised workers that end with their caller."""

import math
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple, Protocol

import psutil

from fmu_env.errors import FmuEnvError
from fmu_env.studies.plan import Trial
from fmu_env.studies.trial import TrialRunner
from fmu_env.workers.cores import usable_cores
from fmu_env.workers.remote import WorkerDied
from fmu_env.workers.scratch import Scratch
from fmu_env.workers.supervised import Supervised

TRIAL_BYTES = 1e9


class TrialOutcome(NamedTuple):
    trial: Trial
    error: str | None = None
    warnings: Sequence[str] = ()


def default_jobs() -> int:
    return max(1, min(usable_cores(), int(psutil.virtual_memory().available / TRIAL_BYTES)))


class Slot(Protocol):
    """A place for one trial at a time. `finish` is called in a thread, and `close` ends its wait."""

    def start(self, trial: Trial) -> None: ...
    def finish(self, trial: Trial) -> TrialOutcome: ...
    def close(self) -> None: ...


def run_trials(trials: Sequence[Trial], slots: Sequence[Slot]) -> Generator[TrialOutcome]:
    """Yields each outcome as it comes. Closing the iterator ends all workers."""
    waiting, idle = deque(trials), deque(slots)
    running: dict[Future[TrialOutcome], Slot] = {}
    # Threads only wait for replies. Workers are started and ended here, where Ctrl-C arrives.
    with ThreadPoolExecutor(max(len(slots), 1)) as threads:
        try:
            while waiting or running:
                while waiting and idle:
                    try:
                        idle[0].start(trial := waiting.popleft())
                    except FmuEnvError as error:
                        yield TrialOutcome(trial, str(error))
                    else:
                        slot = idle.popleft()
                        running[threads.submit(slot.finish, trial)] = slot
                # On a cluster, another slot may be waiting for the CPU that an idle one holds.
                while idle:
                    idle.pop().close()
                # On Windows, a wait without a timeout cannot be interrupted.
                for future in wait(running, 1, FIRST_COMPLETED).done:
                    idle.append(running.pop(future))
                    yield future.result()
        finally:
            for slot in slots:
                slot.close()


@contextmanager
def local_slots(jobs: int) -> Iterator[Sequence[Slot]]:
    with closing(Scratch()) as scratch:
        yield [_LocalSlot(scratch.path, cores) for cores in _shares_of_cores(jobs)]


def stopped(death: WorkerDied) -> str:
    return "\n".join([f"The trial stopped: {death.cause}.", *death.output])


def _shares_of_cores(jobs: int) -> list[list[int]]:
    """Empty where the system cannot bind a process to cores."""
    process = psutil.Process()
    if not hasattr(process, "cpu_affinity"):
        return [[] for _ in range(jobs)]
    cores = process.cpu_affinity()
    return [cores[index % len(cores) :: jobs] for index in range(jobs)]


class _LocalSlot:
    """A worker is kept from trial to trial, since loading torch takes seconds."""

    def __init__(self, scratch: Path, cores: list[int]) -> None:
        self._worker = Supervised(scratch, math.inf, TrialRunner, Path.cwd(), cores)

    def start(self, trial: Trial) -> None:
        self._worker.start()

    def finish(self, trial: Trial) -> TrialOutcome:
        try:
            warnings = self._worker.call(
                "run", trial.variant.recipe, trial.seed, trial.folder, trial.start_from
            )
            return TrialOutcome(trial, None, warnings)
        except FmuEnvError as error:
            return TrialOutcome(trial, str(error))
        except WorkerDied as death:
            return TrialOutcome(trial, stopped(death))

    def close(self) -> None:
        self._worker.close()
