"""What every law offers to the learner."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from fmu_env.controllers.adp.features import Features
from fmu_env.controllers.adp.kernel import Loop
from fmu_env.task.expressions.tree import Node
from fmu_env.task.tables import Positive, Table

NonNegative = Annotated[float, Field(ge=0)]


class Gains(Table):
    """Rates and frequencies are per `regulation.time_scale`."""

    step: Positive | None = None
    """In seconds. By default, the task's."""
    window: Positive | None = None
    """In seconds. By default, a tenth of the time scale."""
    windows: Annotated[int, Field(ge=10, le=10_000)] | None = None
    """How many windows a least-squares problem has. By default 100, or five for each weight."""
    probe: NonNegative = 1.0
    """The amplitude of each sine. An input of 1 costs as much as a state at the edge of its range."""
    frequencies: Annotated[list[Positive], Field(min_length=1, max_length=100)] = [0.3, 0.7, 1.3, 2.9, 5.3]
    probe_for: Positive | None = None
    """How many time scales the probe lasts. By default, it goes on."""
    restart: bool = False
    """Go to a random state after every ten windows."""
    tolerance: Annotated[float, Field(gt=0, le=0.1)] = 0.002
    """The estimated error, as a share of the largest weight, at which the law has converged."""

    @property
    def stored_windows(self) -> int:
        """How many windows the law keeps for itself."""
        return 0


class Law(ABC):
    """Moves the weights of a `Loop`. Laws run in a worker, and import no torch."""

    needs_f: ClassVar[bool] = False
    needs_g: ClassVar[bool] = True
    """A law that needs g applies its own actor. One that does not keeps applying the first policy."""
    longest_step: ClassVar[float] = math.inf
    """In time scales, where no step is given."""

    def __init__(self, gains: Any, loop: Loop, random: np.random.Generator) -> None:
        self.gains, self.loop, self.random = gains, loop, random

    def watch(self, features: Features) -> list[Node]:
        """What it needs at each step beside the loop's record."""
        return []

    @abstractmethod
    def bind(self, state: np.ndarray, watched: np.ndarray) -> Callable[[], object]:
        """The update of one step. The arrays always hold the present values."""

    def after_round(self, new: np.ndarray, recent: np.ndarray | None) -> None:  # noqa: B027
        """Gets the windows of the last round, and the recent ones once there are enough."""
