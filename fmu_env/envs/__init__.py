"""Gymnasium environments that join a task to its plant."""
