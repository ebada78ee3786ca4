"""The run folder, and a run's controller on its plant."""
