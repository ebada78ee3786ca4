"""Soft actor-critic over a history of steps."""
