"""What several reinforcement-learning agents share."""
