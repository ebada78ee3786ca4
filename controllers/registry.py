"""The agents by name. Listing them imports none."""

from importlib import import_module
from typing import TYPE_CHECKING

from fmu_env.controllers import adp, classical, rl
from fmu_env.errors import TaskError, suggest

if TYPE_CHECKING:
    from fmu_env.controllers.agent import Agent

DEFAULT_AGENT = "ppo"
AGENTS = {
    name: f"{family.__name__}.{place}"
    for family in (rl, adp, classical)
    for name, place in family.AGENTS.items()
}


def check_name(name: str) -> None:
    if name not in AGENTS:
        hint = suggest(name, AGENTS) or f" The agents are: {', '.join(AGENTS)}."
        raise TaskError(f"There is no agent '{name}'.{hint}")


def agent_type(name: str) -> type[Agent]:
    check_name(name)
    module, class_name = AGENTS[name].split(":")
    found: type[Agent] = getattr(import_module(module), class_name)
    return found
