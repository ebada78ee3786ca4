"""Reinforcement-learning agents."""

AGENTS = {
    "ppo": "ppo:Ppo",
    "sac": "sac:Sac",
}
