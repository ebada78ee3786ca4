"""From an agent's action to the plant's commands."""
