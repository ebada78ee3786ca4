"""Keeping a probe's plan in the cache, and its solver and steps with a run."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from fmu_env.cache import Entry
from fmu_env.errors import RunError
from fmu_env.fmi.load.description import Description
from fmu_env.fmi.load.unpacked import Unpacked
from fmu_env.fmi.probe.search import Experiment, Probe
from fmu_env.fmi.setup import SteppingPlan
from fmu_env.storage import replacing

# These decide a run's results. The rest of a plan belongs to the binary of one platform.
KEPT_WITH_A_RUN = ("interface", "substeps", "tolerance", "implicit", "fixed_step")


def find_plan(plant: Unpacked, experiment: Experiment) -> SteppingPlan:
    kept, entry = _kept(experiment), _entry(plant.description, experiment)
    return replace(entry.get(lambda: Probe(plant, experiment, kept).find_plan()), **kept)


def keep_plan(description: Description, experiment: Experiment, plan: SteppingPlan) -> None:
    """For all later environments of the task, and of its run if that can be written to."""
    _entry(description, experiment).write(plan)
    if experiment.kept_plan:
        with suppress(OSError):
            keep_with_run(experiment.kept_plan, plan, experiment.wiring.step)


def keep_with_run(path: Path, plan: SteppingPlan, step: float) -> None:
    content = {"step": step} | {name: getattr(plan, name) for name in KEPT_WITH_A_RUN}
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def _entry(description: Description, experiment: Experiment) -> Entry:
    """A run shares the entry of its task, unless it has kept another interface than was found here."""
    script, interface = experiment.scripts[0], _kept(experiment).get("interface")
    key = description.digest, experiment.wiring, experiment.choices, *script.episode, *script.disturbance
    searched = Entry("plan", *key)
    if interface is None or ((found := searched.read()) and found.interface == interface):
        return searched
    return Entry("plan", *key, interface)


def _kept(experiment: Experiment) -> dict[str, Any]:
    path = experiment.kept_plan
    try:
        kept = json.loads(path.read_bytes()) if path and path.exists() else {}
    except ValueError:
        raise RunError(f"{path} is damaged. Delete it to have the plant probed again.") from None
    return (
        {name: kept[name] for name in KEPT_WITH_A_RUN} if kept.get("step") == experiment.wiring.step else {}
    )
