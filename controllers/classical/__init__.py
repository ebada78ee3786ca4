"""Controllers whose constants are calibrated, not learned."""

AGENTS = {"rule": "rule:Rule", "a-ecms": "adaptive_ecms:AdaptiveEcms"}
