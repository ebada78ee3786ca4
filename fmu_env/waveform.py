"""How a task hands the inputs that move within a tick to the stepping core.

A tick is cut into pieces at each jump and kink. A piece is a row of a table: where it ends, and the middle
and half the length of its polynomials' domain, all as shares of the tick; then each input's Chebyshev series.
The pieces of the selected instances follow each other, and each instance's last one ends at 1.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np

END, MIDDLE, RADIUS, SERIES = range(4)
TERMS = 8


class Waveforms(Protocol):
    """It travels to workers, and its `repr` tells it from every other."""

    @property
    def columns(self) -> tuple[int, ...]:
        """Which of the plant's inputs move."""

    @property
    def constant_count(self) -> int:
        """How many values of its episode follow the plant's inputs in each row."""

    def sampler(
        self, inputs: np.ndarray, ticks: np.ndarray, selected: np.ndarray
    ) -> Callable[[], np.ndarray]:
        """Each call gives the pieces of the coming tick. The table stays the same object until it grows."""
