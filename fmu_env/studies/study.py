"""Training and evaluating every variant of a study with every seed, and comparing them."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import filelock
from rich.console import Console

from fmu_env.errors import RunError
from fmu_env.report.page import PageTable
from fmu_env.report.training_curves import Metrics, read_metrics
from fmu_env.runs.folders import RUNS, STUDY_MARKER, STUDY_RESULTS
from fmu_env.studies.cluster import ClusterSlot
from fmu_env.studies.plan import Trial, trials, variants
from fmu_env.studies.pool import default_jobs, local_slots, run_trials
from fmu_env.studies.report import summary_table, unknown_names, write_study_report
from fmu_env.studies.results import Row, flat_summary, pareto_fronts, summarise, trial_rows, write_rows
from fmu_env.studies.schema import StudyFile
from fmu_env.studies.trial import stored_results
from fmu_env.workers.ray_connection import connected
from fmu_env.workers.ray_hosts import Cluster

REPORT, SUMMARY = "report.html", "summary.csv"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Study:
    folder: Path
    results: list[Row]
    """A row for each trial and cycle, or one with an "error" for a trial that failed."""
    summary: list[Row]
    """A row for each variant and cycle, with the spread of each figure over the valid runs."""
    fronts: list[Row]
    table: PageTable
    """The summary's main figures, as text."""

    @property
    def report(self) -> Path:
        return self.folder / REPORT

    @property
    def failures(self) -> list[Row]:
        return [row for row in self.results if row["error"]]


def study(
    file: str | PathLike[str],
    *,
    out: str | PathLike[str] | None = None,
    jobs: int | None = None,
    ray: str | None = None,
    progress: bool = True,
) -> Study:
    """Run the trials of a study file that are not finished yet, and write its report.

    A trial that fails is listed in `Study.failures`, and is tried again by the next call.

    Args:
        out: the study's folder. By default `runs/NAME-study`, for a file `NAME.toml`.
        jobs: how many trials run at once. By default one for each core, as far as memory allows.
        ray: the address of a Ray cluster that runs the trials, by default one on each of its CPUs.
    """
    if jobs is not None and jobs < 1:
        raise RunError("A study needs at least one job.")
    given = StudyFile(Path(file))
    planned = variants(given)
    folder = Path(out) if out else RUNS / f"{given.path.stem}-study"
    for variant in planned:
        if variant.error:
            logger.warning("%s cannot run: %s", variant.name, variant.error)

    with nullcontext() if ray is None else connected(ray) as cluster, _claimed(folder):
        all_trials = list(trials(planned, given.seeds, folder.resolve()))
        for trial in all_trials:
            if trial.error and not trial.variant.error:
                logger.warning("%s, seed %d, cannot run: %s", trial.variant.name, trial.seed, trial.error)
        jobs = jobs or (max(cluster.cpus(), 1) if cluster else default_jobs())
        errors = _finish(all_trials, jobs, cluster, progress)
        rows: list[Row] = []
        logs: dict[str, list[Metrics]] = {variant.name: [] for variant in planned}
        for trial in all_trials:
            recipe, run = trial.variant.recipe, trial.folder
            if recipe and run and (results := stored_results(recipe, run)):
                logs[trial.variant.name].append(metrics := read_metrics(run))
                rows += trial_rows(trial, results, metrics, None)
            else:
                rows += trial_rows(trial, [], {}, trial.error or errors.get(run, "Its results are gone."))

        summary = summarise(rows)
        fronts = pareto_fronts(summary, given.report.pareto)
        write_rows(rows, folder / STUDY_RESULTS)
        write_rows(flat_summary(summary), folder / SUMMARY)
        write_study_report(folder / REPORT, given, rows, summary, fronts, logs)
    for mistake in unknown_names(given, rows):
        logger.warning("%s", mistake)
    return Study(folder, rows, summary, fronts, summary_table(summary, given.report.figures))


def _finish(
    all_trials: Sequence[Trial], jobs: int, cluster: Cluster | None, progress: bool
) -> dict[Path | None, str]:
    """Runs what is left, seed by seed. Returns the errors by run folder."""
    left = {
        trial.folder: trial
        for trial in sorted(all_trials, key=lambda trial: trial.seed)
        if trial.variant.recipe and trial.folder and not stored_results(trial.variant.recipe, trial.folder)
    }
    console = Console(
        stderr=True, quiet=not progress, markup=False, highlight=False, emoji=False, soft_wrap=True
    )
    console.print(f"{len(left)} of {len(all_trials)} trials to run, up to {jobs} at a time.")
    errors, warned = {}, set()
    jobs = min(jobs, len(left))
    places = nullcontext([ClusterSlot(cluster) for _ in range(jobs)]) if cluster else local_slots(jobs)
    with places as slots, closing(run_trials(list(left.values()), slots)) as outcomes:
        for count, (trial, error, warnings) in enumerate(outcomes, 1):
            for warning in warnings:
                if warning not in warned:
                    warned.add(warning)
                    logger.warning("%s: %s", trial.variant.name, warning)
            if error:
                errors[trial.folder] = error
            verdict = f"failed. {error}" if error else "done"
            console.print(f"[{count}/{len(left)}] {trial.variant.name}, seed {trial.seed}: {verdict}")
    return errors


@contextmanager
def _claimed(folder: Path) -> Iterator[None]:
    is_ours = (folder / STUDY_MARKER).is_dir()
    if folder.exists() and not is_ours and (folder.is_file() or any(folder.iterdir())):
        raise RunError(f"{folder} holds other files. A study needs a new or an empty folder.")
    (folder / STUDY_MARKER).mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / STUDY_MARKER / "lock", timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise RunError(f"Another study is using {folder}.") from None
    try:
        yield
    finally:
        lock.release()
