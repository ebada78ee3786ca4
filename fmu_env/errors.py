"""The errors that users can mend. The command line prints them without a traceback."""

import difflib
from collections.abc import Iterable


class FmuEnvError(Exception):
    """A problem with the user's files, settings or plant. The message names the cause."""


class TaskError(FmuEnvError, ValueError):
    """A task file, an expression or a cycle file is wrong."""


class PlantError(FmuEnvError, RuntimeError):
    """An FMU cannot be opened, cannot be trusted, or failed while it ran."""


class RunError(FmuEnvError):
    """A run folder is missing, in use, or not what was asked for."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, with a leading space, or nothing."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    return f" Did you mean '{by_lower_case[nearest[0]]}'?" if nearest else ""
