"""When a training checks one of its own episodes against finer stepping."""

import logging
import time

from fmu_env.fmi.plants import Plants
from fmu_env.fmi.probe.audit import UnsettledError
from fmu_env.workers.cores import usable_cores

SHARE_OF_TIME = 0.05
# An audit's cost before it is known: a worker's start, and so many times the episode's own steps.
START_SECONDS, FINER_COST = 0.5, 4


class AuditSchedule:
    def __init__(self, steps: int) -> None:
        self._plants: Plants | None = None
        self._first_steps, self._started = steps, time.monotonic()
        self._spent = self._last_cost = 0.0

    def watch(self, plants: Plants) -> None:
        self._plants = plants
        plants.start_audit()

    def tick(self, steps: int) -> None:
        """Audit now, if all audits then stay within their share of the time."""
        if not (self._plants and self._plants.audit and steps > self._first_steps):
            return
        started = time.monotonic()
        seconds = started - self._started
        step_cost = usable_cores() * seconds / (steps - self._first_steps)
        cost = max(self._last_cost, START_SECONDS + FINER_COST * step_cost * self._plants.audit.ticks)
        if self._spent + cost > SHARE_OF_TIME * seconds:
            return
        try:
            self._plants.refine()
        except UnsettledError as error:  # Exploration may go where the finished controller never does.
            logging.getLogger("fmu_env").warning("In an episode of the training: %s", error)
            self._plants = None
        self._last_cost = time.monotonic() - started
        self._spent += max(cost, self._last_cost)
