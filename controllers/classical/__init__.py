"""Controllers that are calibrated or solved, not learned."""

AGENTS = {
    "rule": "rule:Rule",
    "ecms": "references:Ecms",
    "mpc": "references:Mpc",
    "dp": "references:Dp",
}
