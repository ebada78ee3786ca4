"""Reward presets, and terms written in Python."""
