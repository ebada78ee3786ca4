"""Online adaptive dynamic programming in continuous time."""

AGENTS: dict[str, str] = {}
