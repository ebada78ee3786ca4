"""g as a polynomial of the states, for tasks that give no expressions for it."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fmu_env.controllers.adp.features import Columns, Region
from fmu_env.task.expressions.tree import Node, clip, node, total
from fmu_env.task.regulator import Regulator

REACH = 3.0
"""How many ranges from the operating point a fit holds. Beyond, it keeps its value at the edge."""
MAX_TERMS, MAX_DEGREE = 150, 20
POINTS, POINTS_FOR_DEPENDENCE = 600, 8
TOLERANCE = 1e-4


@dataclass(frozen=True)
class GainFit:
    """Both arrays have a row for each term. The coefficients are g's entries, column by column."""

    exponents: np.ndarray
    coefficients: np.ndarray

    @property
    def depends_on(self) -> np.ndarray:
        return np.asarray(self.exponents.any(axis=0))

    def columns(self, regulator: Regulator) -> Columns:
        powers = []
        for deviation, size in zip(regulator.deviations, regulator.ranges.tolist(), strict=True):
            share = clip(deviation / (REACH * size), -1, 1)
            powers.append([*itertools.accumulate([share] * MAX_DEGREE, Node.__mul__, initial=node(1))])
        terms = [
            math.prod((each[power] for each, power in zip(powers, row, strict=True) if power), start=node(1))
            for row in self.exponents.astype(int).tolist()
        ]
        entries = [
            total(term * factor for term, factor in zip(terms, factors, strict=True) if factor)
            for factors in self.coefficients.T.tolist()
        ]
        size = len(regulator.states)
        return [entries[start : start + size] for start in range(0, len(entries), size)]


def fit_gain(region: Region, measure: Callable[[np.ndarray], np.ndarray]) -> GainFit | None:
    """The polynomial of least degree that matches `measure`, which gives g with a row for each input."""
    random, ranges = np.random.default_rng(0), region.regulator.ranges

    def shares(states: np.ndarray) -> np.ndarray:
        """g over the states' ranges, so that its entries compare."""
        return np.array([measure(state) / ranges for state in states])

    states, others = (region.draw(random, POINTS_FOR_DEPENDENCE, REACH) for _ in range(2))
    values = shares(states)
    sizes = np.abs(values).max(axis=(0, 2), keepdims=True)
    changes = [shares(np.where(moved, others, states)) - values for moved in np.eye(len(ranges))]
    used = [
        index for index, change in enumerate(changes) if (np.abs(change) > 1e-2 * TOLERANCE * sizes).any()
    ]
    if used:
        states = region.draw(random, POINTS, REACH)
        values = shares(states)

    scaled = (states - region.point) / (REACH * ranges)
    exponents: list[np.ndarray] = []
    for degree in range(MAX_DEGREE + 1):
        products = itertools.combinations_with_replacement(used, degree)
        exponents += [np.bincount(np.array(each, int), minlength=len(ranges)) for each in products]
        if len(exponents) > MAX_TERMS:
            break
        terms = np.prod(scaled[:, None] ** np.array(exponents), axis=2)
        coefficients = np.linalg.lstsq(terms, values.reshape(len(states), -1))[0]
        if (np.abs((terms @ coefficients).reshape(values.shape) - values) <= TOLERANCE * sizes).all():
            return GainFit(np.array(exponents, float), coefficients * np.tile(ranges, len(region.trim)))
    return None
