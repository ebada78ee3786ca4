"""Keeping a probe's verdict in the cache, and its solver and steps with a run."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from fmu_env.fmi.description import Description
from fmu_env.fmi.probe import Experiment, Probe
from fmu_env.fmi.setup import SteppingPlan
from fmu_env.fmi.unpacked import Unpacked
from fmu_env.jit import sources_digest
from fmu_env.storage import cache_folder, replacing

PROBES = "probes"
# These decide a run's results. The rest of a plan belongs to the binary of one platform.
KEPT_WITH_A_RUN = ("interface", "substeps", "tolerance", "implicit", "fixed_step")


def find_plan(plant: Unpacked, experiment: Experiment) -> SteppingPlan:
    kept, verdict = _kept(experiment), verdict_file(plant.description, experiment)
    # Environments that start together must get one verdict.
    with FileLock(verdict.with_suffix(".lock")):
        if not verdict.exists():
            _write(verdict, asdict(Probe(plant, experiment, kept).find_plan()))
        return replace(SteppingPlan(**json.loads(verdict.read_bytes())), **kept)


def keep_plan(description: Description, experiment: Experiment, plan: SteppingPlan) -> None:
    """For all later environments of the task, and of its run if that can be written to."""
    _write(verdict_file(description, experiment), asdict(plan))
    if experiment.kept_plan:
        with suppress(OSError):
            keep_with_run(experiment.kept_plan, plan, experiment.wiring.step)


def keep_with_run(path: Path, plan: SteppingPlan, step: float) -> None:
    _write(path, {"step": step} | {name: getattr(plan, name) for name in KEPT_WITH_A_RUN})


def verdict_file(description: Description, experiment: Experiment) -> Path:
    """It holds for as long as the FMU, the task and this code stay the same."""
    here, script = Path(__file__).parent, experiment.scripts[0]
    code = sources_digest(here), sources_digest(here / "kernel")
    key = hashlib.sha256(repr((description.digest, experiment.wiring, experiment.choices, code)).encode())
    for episode in (script.episode, script.disturbance):
        key.update(episode.parameters.tobytes() + episode.inputs.tobytes())
    searched = cache_folder(PROBES) / f"{key.hexdigest()}.json"
    if not (kept := _kept(experiment)):
        return searched
    with suppress(OSError):
        if json.loads(searched.read_bytes())["interface"] == kept["interface"]:
            return searched
    return searched.with_stem(f"{searched.stem}-{kept['interface']}")


def _kept(experiment: Experiment) -> dict[str, Any]:
    path = experiment.kept_plan
    kept = json.loads(path.read_bytes()) if path and path.exists() else {}
    return (
        {name: kept[name] for name in KEPT_WITH_A_RUN} if kept.get("step") == experiment.wiring.step else {}
    )


def _write(path: Path, content: dict[str, Any]) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
