"""Controllers that are calibrated or solved, not learned."""

AGENTS = {
    "rule": "rule:Rule",
    "ecms": "references:Ecms",
    "a-ecms": "adaptive_ecms:AdaptiveEcms",
    "mpc": "references:Mpc",
    "dp": "references:Dp",
}
