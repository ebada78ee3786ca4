"""Starting a training from what another run has learned."""

import hashlib
import logging
from typing import Any

from fmu_env.controllers.agent import Agent
from fmu_env.errors import RunError
from fmu_env.runs.run import CHECKPOINT, Run, Start

logger = logging.getLogger("fmu_env")


def start_of(source: Run) -> Start:
    """What a run records about the one that it starts from."""
    if not (path := source.folder / CHECKPOINT).is_file():
        raise RunError(f"{source.folder} has no checkpoint yet, so nothing can start from it.")
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return Start(folder=str(source.folder.resolve()), checkpoint_sha256=digest)


def take_over(source: Run, agent: Agent, name: str) -> None:
    """Give an untrained agent the source's networks, or say why they do not fit."""
    refusal = f"A run of {name} cannot start from {source.folder}:"
    if source.record.agent != name:
        raise RunError(f"{refusal} that is a run of {source.record.agent}.")
    theirs, ours = source.problem.file, agent.task.written
    for section in ("observations", "actions"):
        old, new = (", ".join(getattr(file, section)) for file in (theirs, ours))
        if old != new:
            raise RunError(f"{refusal} its {section} are {old}, and the task's are {new}.")
    if _kinds(theirs.conversion) != _kinds(ours.conversion):
        raise RunError(f"{refusal} it has another conversion of the actions.")
    checkpoint = source.checkpoint()
    assert checkpoint
    try:
        agent.start_from(checkpoint["agent"])
    except NotImplementedError:
        raise RunError(f"{refusal} only a reinforcement-learning agent can start from a run.") from None
    except KeyError, RuntimeError:
        before, now = source.record.settings, agent.settings.model_dump(mode="json")
        changed = [
            f"{key} = {before[key]}"
            for key in now
            if before.get(key, now[key]) != now[key] and now[key] is not None
        ]
        hint = f" Its settings differ in: {'; '.join(changed)}." if changed else ""
        raise RunError(f"{refusal} its networks have other shapes.{hint}") from None

    if not source.record.finished:
        logger.warning("%s is unfinished: the training starts from its last checkpoint.", source.folder)
    for section in ("observations", "actions"):
        for key, definition in getattr(ours, section).items():
            if definition != getattr(theirs, section)[key]:
                logger.warning("%s.%s is defined otherwise than in %s.", section, key, source.folder)


def _kinds(conversion: Any) -> tuple[list[str], str | None]:
    if not conversion:
        return [], None
    return [kind for kind in conversion.kind if kind != "none"], conversion.second_agent
