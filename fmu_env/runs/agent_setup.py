"""Matching an agent to a task: its conversion, its settings, and its partner in a split."""

import logging
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from fmu_env.controllers.energy.completion import completed
from fmu_env.controllers.energy.observed import PREFIX
from fmu_env.controllers.registry import DEFAULT_AGENT, agent_type, check_name
from fmu_env.envs.problem import Problem
from fmu_env.task.tables import validate

if TYPE_CHECKING:
    from fmu_env.controllers.agent import Agent, Settings

logger = logging.getLogger("fmu_env")


def fitted(problem: Problem, agent: str) -> Problem:
    """The task with the tables that this agent needs. A warning names a new conversion."""
    if unused := problem.file.unused_observations:
        problem = problem.changed(observations=unused, unused_observations={})
    kind = agent_type(agent, problem.file.folders)
    if kind.needs_reward(problem.task()):
        # What is left of another agent's run is what that agent observed.
        has_own = any(not name.startswith(PREFIX) for name in problem.file.observations)
        problem = completed(problem if has_own else problem.changed(observations={}))
    task = problem.task()
    with task.at("conversion"):
        conversion = kind.conversion_for(task)
    if conversion and conversion != problem.file.conversion:
        points = f", with {conversion.points} points" if isinstance(conversion.points, int) else ""
        kinds = " + ".join(conversion.kind)
        logger.warning(
            "%s cannot take the task's actions, so it gets the conversion %s%s.", agent, kinds, points
        )
    own, seen = task.written.observations, kind.observations_for(task)
    unused = {} if own.keys() <= seen.keys() else own
    return problem.changed(conversion=conversion, observations=seen, unused_observations=unused)


def agent_settings(problem: Problem, agent: str, given: Mapping[str, Any]) -> Settings:
    """The settings of one agent. Those of the others are checked for their names."""
    file, kind, task = problem.file, agent_type(agent, problem.file.folders), problem.task()
    tables = file.agents
    for name in tables:
        with task.at(f"agents.{name}"):
            check_name(name)
    inherited = {
        key: value for key, value in tables.get(DEFAULT_AGENT, {}).items() if key in kind.inherited_settings
    }
    for name in (kind.variant_of, agent):
        validate(kind.settings_type, tables.get(name, {}), f"{file.path}: agents.{name}.")
    in_file = inherited | tables.get(kind.variant_of, {}) | tables.get(agent, {})
    validate(kind.settings_type, in_file, f"{file.path}: agents.{DEFAULT_AGENT}.")
    return validate(kind.settings_type, {**in_file, **given}, f"Settings of {agent}: ")


def new_agent(problem: Problem, agent: str, settings: Settings) -> Agent:
    """An untrained agent on a task that is fitted to it."""
    task, kind = problem.task(), agent_type(agent, problem.file.folders)
    if not (second := task.file.conversion and task.file.conversion.second_agent):
        return kind(task, settings)
    from fmu_env.controllers.rl.common.split import Split

    with task.at("conversion.agent"):
        partner = agent_type(second)
    return Split(task, (kind, settings), (partner, agent_settings(problem, second, {})))
