"""The agents by name. Listing them imports none."""

from collections.abc import Sequence
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fmu_env.controllers import adp, classical, energy, rl
from fmu_env.errors import TaskError, suggest
from fmu_env.user_code import REFERENCE, Modules, needed_files

if TYPE_CHECKING:
    from fmu_env.controllers.agent import Agent
    from fmu_env.task.schema import TaskFile

DEFAULT_AGENT = "ppo"
AGENTS = {
    name: f"{family.__name__}.{place}"
    for family in (rl, adp, classical, energy)
    for name, place in family.AGENTS.items()
}


_given: dict[str, type[Agent]] = {}
"""The classes that this process has passed in place of a name."""


def default_agent(file: TaskFile) -> str:
    return "sdp" if file.vehicle else DEFAULT_AGENT


def agent_name(agent: str | type[Agent]) -> str:
    if isinstance(agent, str):
        return agent
    name = f"{agent.__module__}:{agent.__qualname__.replace('<locals>.', '')}"
    _given[name] = _checked(agent, name)
    return name


def short_name(name: str) -> str:
    """For tables and folders."""
    return name.rpartition(":")[2]


def check_name(name: str) -> None:
    if name not in AGENTS and not REFERENCE.fullmatch(name):
        hint = suggest(name, AGENTS) or f" The agents are: {', '.join(AGENTS)}, or module:Class for your own."
        raise TaskError(f"There is no agent '{name}'.{hint}")


def agent_type(name: str, folders: Sequence[Path] = ()) -> type[Agent]:
    """A user's module is looked for in the folders, in the working directory, and on Python's path."""
    check_name(name)
    if name in AGENTS:
        module, class_name = AGENTS[name].split(":")
        found: type[Agent] = getattr(import_module(module), class_name)
        return found
    if name in _given:
        return _given[name]
    places = (*folders, Path.cwd())
    contents = tuple(path.read_bytes() for path in needed_files([name], places).values())
    return _imported(name, places, contents)


@lru_cache
def _imported(name: str, places: tuple[Path, ...], contents: tuple[bytes, ...]) -> type[Agent]:
    """`contents` notices an edit."""
    try:
        return _checked(Modules([name], places).find(name), name)
    except (ImportError, AttributeError) as error:
        raise TaskError(f"The agent {name} cannot be loaded: {error}.") from None


def _checked(found: Any, name: str) -> type[Agent]:
    from fmu_env.controllers.agent import Agent

    if not (isinstance(found, type) and issubclass(found, Agent)):
        raise TaskError(f"{name} is no subclass of fmu_env.Agent.")
    if missing := sorted(found.__abstractmethods__):
        raise TaskError(f"The agent {name} lacks these methods: {', '.join(missing)}.")
    return found
