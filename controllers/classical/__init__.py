"""Controllers that are calibrated, not learned."""

AGENTS = {
    "rule": "rule:Rule",
}
