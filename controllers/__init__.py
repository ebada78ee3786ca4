"""The policy interface and the agents. They see environments, never FMUs."""
