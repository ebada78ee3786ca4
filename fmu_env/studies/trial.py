"""One trial: a training and its evaluation, whose figures stay in the run folder."""

import json
import logging
import os
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import psutil

from fmu_env.errors import FmuEnvError
from fmu_env.report.figures import Figures
from fmu_env.runs.run import RECORD
from fmu_env.storage import replacing
from fmu_env.studies.plan import Recipe
from fmu_env.workflow.evaluate import evaluate, trips
from fmu_env.workflow.train import train

RESULT = "trial.json"


def stored_results(recipe: Recipe, folder: Path) -> list[Figures] | None:
    """The figures of a finished trial, if they are from the evaluation that the recipe asks for."""
    try:
        stored = json.loads((folder / RESULT).read_text(encoding="utf-8"))
        is_current = stored["evaluation"] == recipe.evaluation_digest and (folder / RECORD).exists()
        return stored["results"] if is_current else None
    except OSError, ValueError, KeyError, TypeError:
        return None


class TrialRunner:
    """Lives in a worker process, and runs one trial after another."""

    def __init__(self, working_folder: Path, cores: list[int]) -> None:
        os.chdir(working_folder)
        if cores:
            # A training starts a plant worker for each core that it may use.
            psutil.Process().cpu_affinity(cores)
        self._log = BufferingHandler(capacity=1000)
        logging.getLogger("fmu_env").addHandler(self._log)

    def run(self, recipe: Recipe, seed: int, folder: Path, start_from: Path | None) -> list[str]:
        """Returns the warnings."""
        self._log.flush()
        try:
            _run(recipe, seed, folder, start_from)
        except OSError as error:
            raise FmuEnvError(str(error)) from None
        return [record.getMessage() for record in self._log.buffer]

    def close(self) -> None:
        logging.getLogger("fmu_env").removeHandler(self._log)
        self._log.close()


def training_options(recipe: Recipe, seed: int, folder: Path, start_from: Path | None) -> dict[str, Any]:
    own = {"seed": seed, "out": folder, "resume": True, "start_from": start_from}
    return recipe.training.model_dump(exclude={"task"}) | own


def _run(recipe: Recipe, seed: int, folder: Path, start_from: Path | None) -> None:
    asked = recipe.evaluation
    run = train(recipe.problem, progress=False, **training_options(recipe, seed, folder, start_from))
    against = ["dp"] if asked.dp and recipe.problem.file.vehicle else []
    results = evaluate(run, asked.cycles, repeat=asked.repeat, against=against, seed=asked.seed, report=False)
    own = results[: len(trips(run.problem, asked.cycles, asked.repeat))]
    with replacing(folder / RESULT) as draft:
        stored = {"evaluation": recipe.evaluation_digest, "results": own}
        draft.write_text(json.dumps(stored, indent=2) + "\n", encoding="utf-8")
