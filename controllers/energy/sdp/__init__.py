"""Stochastic dynamic programming on an identified model of the vehicle."""
