"""Choosing and claiming the folder of a run, so that nothing of the user's is overwritten."""

import itertools
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from fmu_env.errors import RunError
from fmu_env.runs.run import CHECKPOINT
from fmu_env.runs.task_copy import CYCLE_FOLDER, FILE_FOLDER, PLANT_FOLDER
from fmu_env.task.migrations import CODE, RECORD, STEPPING, TASK_FILE

RUNS = Path("runs")
LOCK, UNFINISHED_COPY = ".lock", ".starting"
STUDY_MARKER, STUDY_RESULTS = ".study", "results.csv"


def _numbered(stem: str) -> Iterator[Path]:
    return (RUNS / (stem if number == 1 else f"{stem}-{number}") for number in itertools.count(1))


def unused_folder(stem: str) -> Path:
    return next(folder for folder in _numbered(stem) if not folder.exists())


def latest_run(stem: str) -> Path:
    """The last of the runs that `unused_folder` named."""
    return [RUNS / stem, *itertools.takewhile(Path.exists, _numbered(stem))][-1]


@contextmanager
def claimed(folder: Path, resume: bool) -> Iterator[None]:
    """Hold a folder against other trainings. If the run never gets its record, no trace of it stays."""
    if (folder / RECORD).exists() and not resume:
        raise RunError(f"{folder} already holds a run. Go on with --resume, or choose another --out.")
    is_ours = (folder / RECORD).exists() or (folder / UNFINISHED_COPY).exists()
    if folder.exists() and not is_ours and (folder.is_file() or set(folder.iterdir()) - {folder / LOCK}):
        raise RunError(f"{folder} holds other files. A run needs a new or an empty folder.")
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / LOCK, timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise RunError(f"Another training is using {folder}.") from None
    try:
        if not (folder / RECORD).exists():
            _clear(folder)
            (folder / UNFINISHED_COPY).touch()
        yield
    finally:
        never_began = not (folder / RECORD).exists()
        if never_began:
            _clear(folder)
        (folder / UNFINISHED_COPY).unlink(missing_ok=True)
        lock.release()
        with suppress(OSError):
            for path in [folder / LOCK, *created] if never_began else []:
                path.rmdir() if path.is_dir() else path.unlink(missing_ok=True)


def _clear(folder: Path) -> None:
    """Remove a half-written copy of a task."""
    for name in (TASK_FILE, STEPPING, CHECKPOINT):
        (folder / name).unlink(missing_ok=True)
    for name in (PLANT_FOLDER, CYCLE_FOLDER, FILE_FOLDER, CODE):
        shutil.rmtree(folder / name, ignore_errors=True)
