"""A study's trials on a cluster. The caller begins each run, and a node finishes a copy of its folder."""

import logging
import pickle
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from fmu_env.envs.problem import Problem
from fmu_env.errors import FmuEnvError, RunError
from fmu_env.runs.folders import LOCK, claimed
from fmu_env.runs.run import CHECKPOINT, METRICS, RECORD, Run
from fmu_env.studies.plan import Recipe, Trial
from fmu_env.studies.pool import TRIAL_BYTES, TrialOutcome, stopped
from fmu_env.studies.schema import Evaluation, TrainingOptions
from fmu_env.studies.trial import RESULT, TrialRunner, training_options
from fmu_env.task.cycles import builtin_cycles
from fmu_env.workers.file_transfer import Files, listed, read_files, write_files
from fmu_env.workers.job_host import JobHost, JobStatus
from fmu_env.workers.ray_hosts import Cluster, Host, HostLost
from fmu_env.workers.remote import WorkerDied
from fmu_env.workflow.train import opened_run

RUN, CYCLES = "run", "cycles"
"""The folders of a job."""
FETCH_SECONDS = 60.0
MAX_ATTEMPTS = 3

logger = logging.getLogger(__name__)


class ClusterSlot:
    """Its host waits in Ray's queue until a CPU is free, and is kept from trial to trial."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._lock = cluster, threading.Lock()
        self._host: Host | None = None
        self._is_closed = False

    def start(self, trial: Trial) -> None:
        recipe = trial.variant.recipe
        assert recipe and trial.folder
        options = training_options(recipe, trial.seed, trial.folder, trial.start_from)
        with _held_warnings() as self._warnings, opened_run(recipe.problem, **options) as run:
            self._run, self._parcel = run, self._cluster.parcel("start", *_job(run, recipe))

    def finish(self, trial: Trial) -> TrialOutcome:
        """After a loss the job starts again as it was sent, which gives the result of an unbroken run."""
        for _ in range(MAX_ATTEMPTS):
            try:
                with claimed(self._run.folder, resume=True):
                    return self._outcome(trial, self._follow(self._built_host()))
            except HostLost:
                if self._is_closed:
                    break
                logger.warning("%s, seed %d: its node was lost.", trial.variant.name, trial.seed)
            except RunError as error:
                return TrialOutcome(trial, str(error))
        return TrialOutcome(trial, f"Its node was lost {MAX_ATTEMPTS} times. It may need more memory.")

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            if self._host:
                self._host.close()

    def _built_host(self) -> Host:
        with self._lock:
            if self._is_closed:
                raise HostLost
            if self._host and not self._host.is_closed:
                return self._host
            host = self._host = Host(self._cluster, TRIAL_BYTES)
        host.receive(host.build(self._cluster.parcel(JobHost)))
        return host

    def _follow(self, host: Host) -> JobStatus:
        """Checkpoints come back on the way, so that a stopped study can go on from them."""
        host.receive(host.send_parcel(self._parcel))
        fetched = time.monotonic()
        while True:
            is_due = time.monotonic() - fetched >= FETCH_SECONDS
            wanted = [f"{RUN}/{name}" for name in (CHECKPOINT, METRICS) if is_due]
            report: JobStatus = host.receive(host.send("poll", wanted))
            _store(report.files, self._run)
            if report.is_done:
                return report
            fetched = time.monotonic() if is_due else fetched

    def _outcome(self, trial: Trial, report: JobStatus) -> TrialOutcome:
        def with_own_paths(text: str) -> str:
            return text.replace(str(Path(report.folder, RUN)), str(self._run.folder))

        if isinstance(reply := report.reply, WorkerDied | FmuEnvError):
            return TrialOutcome(
                trial, with_own_paths(stopped(reply) if isinstance(reply, WorkerDied) else str(reply))
            )
        return TrialOutcome(trial, None, [*self._warnings, *map(with_own_paths, reply)])


@contextmanager
def _held_warnings() -> Iterator[list[str]]:
    """The study shows each warning once, and not for every seed."""
    messages: list[str] = []

    def hold(record: logging.LogRecord) -> bool:
        messages.append(record.getMessage())
        return False

    logging.getLogger("fmu_env").addFilter(hold)
    try:
        yield messages
    finally:
        logging.getLogger("fmu_env").removeFilter(hold)


def _job(run: Run, recipe: Recipe) -> tuple[bytes, Files]:
    paths = {name: path for name, path in listed(run.folder, RUN).items() if path != run.folder / LOCK}
    cycles = list(recipe.evaluation.cycles or ())
    for index, name in enumerate(cycles):
        if name.lower() not in builtin_cycles() and Path(name).is_file():
            cycles[index] = f"{CYCLES}/{index}/{Path(name).name}"
            paths[cycles[index]] = Path(name)
    evaluation = recipe.evaluation.model_copy(update={"cycles": cycles or None})
    work = partial(_finish_copy, run.record.seed, evaluation, recipe.evaluation_digest)
    return pickle.dumps(work), read_files(paths)


def _finish_copy(seed: int, evaluation: Evaluation, digest: str, folder: Path) -> Any:
    """Runs on the node, where the job's folder is the working directory."""
    run = folder / RUN
    recipe = Recipe(Problem.load(run), TrainingOptions(task=RUN), evaluation, "", digest, folder)
    with closing(TrialRunner(folder, [])) as runner:
        return runner.run(recipe, seed, run, None)


def _store(files: Files, run: Run) -> None:
    """Records and results say that other files are whole, so they are written last."""
    own = {name.removeprefix(f"{RUN}/"): file for name, file in files.items() if name.startswith(f"{RUN}/")}
    names = sorted(own, key=lambda name: (name == RESULT, _is_record(name)))
    write_files([(name, own[name]) for name in names if PurePosixPath(name).name != LOCK], run.folder)


def _is_record(name: str) -> bool:
    """Of the run, or of a baseline in it."""
    return name == RECORD or PurePosixPath("/", name).match(f"/baselines/*/{RECORD}")
