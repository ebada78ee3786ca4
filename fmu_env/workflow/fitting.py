"""Giving an agent the task with a conversion that it can act through."""

import logging
from dataclasses import replace

from fmu_env.controllers.registry import agent_type
from fmu_env.envs.problem import Problem

logger = logging.getLogger("fmu_env")


def fitted(problem: Problem, agent: str) -> Problem:
    """The task as this agent gets it. A warning says which conversion it gains."""
    origin, task = problem.origin, problem.task()
    with task.at("conversion"):
        conversion = agent_type(agent).conversion_for(task)
    if conversion == origin.file.conversion:
        return problem
    if conversion:
        keys = ", ".join(
            f"{key} = {value}" for key, value in conversion.model_dump(exclude_none=True).items()
        )
        logger.warning("%s cannot take this task's actions, so it gets a [conversion]: %s.", agent, keys)
    return replace(
        problem, origin=replace(origin, file=origin.file.model_copy(update={"conversion": conversion}))
    )
