"""Finding the run that a trial starts from."""

import csv
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath

from fmu_env.errors import RunError
from fmu_env.runs.folders import STUDY_MARKER, STUDY_RESULTS
from fmu_env.runs.run import RECORD, Run
from fmu_env.storage import as_text


def find_start(pattern: str, folder: Path, agent: str, seed: int, labels: Mapping[str, str]) -> Run:
    """`pattern` names a run or another study's folder, relative to `folder`."""
    path = folder / pattern.replace("{seed}", str(seed)).replace("{agent}", agent)
    if not (path / STUDY_MARKER).is_dir():
        return Run(path)
    if not (path / STUDY_RESULTS).is_file():
        raise RunError(f"the study in {path} has not ended yet.")
    with (path / STUDY_RESULTS).open(newline="", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["seed"] == str(seed) and not row["error"]]
    # The study may have been moved, even from another system.
    trials = {path.joinpath(*PureWindowsPath(row["run"]).parts[-3:]): row for row in rows}
    alike = [run for run in trials if (run / RECORD).is_file() and Run(run).record.agent == agent]
    own = {f"sweep.{axis}": as_text(label) for axis, label in labels.items()}
    same_labels = [run for run in alike if all(trials[run].get(axis, own[axis]) == own[axis] for axis in own)]
    if not alike:
        raise RunError(f"{path} has no finished trial of {agent} with seed {seed}.")
    if len(alike) > 1 and len(same_labels) != 1:
        names = "; ".join(trials[run]["variant"] for run in alike)
        raise RunError(
            f"{path} has several trials of {agent} with seed {seed}: {names}."
            " Sweep the same axes with the same labels, or name one, as trials/VARIANT/seed-{seed}."
        )
    return Run((same_labels or alike)[0])
