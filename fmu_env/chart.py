"""Charts as data for the template, which draws them in SVG. A page of them takes milliseconds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

SIZE = 10_000
"""The width and height of a drawing, in its own units."""
MAX_POINTS = 3_000
COLOURS = ("#1f6fd6", "#e8710a", "#1a9a62", "#c8377d", "#8657d6", "#0f9db0", "#b08a00", "#d23b32", "#7a5c44")
REFERENCE = "#2b3340"
NEUTRAL = "#9aa5b4"


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


@dataclass(frozen=True)
class Mark:
    """A line, dots, or an area. A point that is not finite breaks a line, or parts an area's outlines."""

    name: str
    x: np.ndarray
    y: np.ndarray
    colour: str
    kind: Literal["line", "dashed", "steps", "dots", "area"] = "line"
    hidden: bool = False
    """Until its name in the legend is clicked, which shows or hides all marks of that name."""
    opacity: float = 1.0
    diameters: Sequence[float] = ()
    labels: Sequence[str] = ()


def band(name: str, x: np.ndarray, low: np.ndarray, high: np.ndarray, shade: str) -> Mark:
    return Mark(name, np.append(x, x[::-1]), np.append(low, high[::-1]), shade, "area", opacity=0.16)


class Axis:
    def __init__(self, values: np.ndarray, margin: float) -> None:
        values = values[np.isfinite(values)]
        low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 1.0)
        if high - low <= 1e-9 * abs(high):
            low, high = low - (abs(low) / 20 or 1), high + (abs(high) / 20 or 1)
        self.low, self.high = low - margin * (high - low), high + margin * (high - low)

    def share(self, values: np.ndarray) -> np.ndarray:
        return (values - self.low) / (self.high - self.low)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Round values: how far along the axis each is, and its text."""
        least = (self.high - self.low) / 7
        if not 0 < least < math.inf:
            return []
        power = 10.0 ** math.floor(math.log10(least))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
        values = step * np.arange(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        unit, suffix = (1e6, "M") if 2e5 <= step < 1e9 else (1e3, "k") if 5e3 <= step < 1e9 else (1, "")
        texts = (f"{value / unit:z,.10g}{suffix if value else ''}" for value in values)
        return list(zip(self.share(values).tolist(), texts, strict=True))


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    marks: Sequence[Mark]
    y_label: str = ""
    note: str = ""
    wide: bool = False
    tall: bool = False

    @cached_property
    def is_scatter(self) -> bool:
        return any(mark.kind == "dots" for mark in self.marks)

    @cached_property
    def x(self) -> Axis:
        return Axis(np.concatenate([mark.x for mark in self.marks]), 0.05 if self.is_scatter else 0)

    @cached_property
    def y(self) -> Axis:
        return Axis(np.concatenate([mark.y for mark in self.marks]), 0.05)

    @property
    def legend(self) -> list[Mark]:
        return list({mark.name: mark for mark in self.marks if mark.name}.values())

    def path(self, mark: Mark) -> str:
        x, y = mark.x, mark.y
        if mark.kind == "steps":
            x, y = _as_steps(x, y)
        finite = np.isfinite(x) & np.isfinite(y)
        kept = np.flatnonzero(finite)
        if mark.kind != "area":
            kept = kept[thinned(y[kept])]
        starts = np.diff(np.cumsum(~finite)[kept], prepend=-1) > 0
        # A first point is also drawn to, so that it shows if it is alone.
        return "".join(
            f"M{across} {down}L{across} {down}" if start else f" {across} {down}"
            for start, (across, down) in zip(starts.tolist(), self._places(x[kept], y[kept]), strict=True)
        )

    def dots(self, mark: Mark) -> list[tuple[int, int, float, str]]:
        dots = zip(self._places(mark.x, mark.y), mark.diameters, mark.labels, strict=True)
        return [(x, y, round(diameter, 1), label) for (x, y), diameter, label in dots]

    def _places(self, x: np.ndarray, y: np.ndarray) -> list[list[int]]:
        shares = np.column_stack([self.x.share(x), 1 - self.y.share(y)])
        places: list[list[int]] = np.rint(SIZE * np.nan_to_num(shares)).astype(int).tolist()
        return places


def thinned(values: np.ndarray) -> np.ndarray:
    """The indices of about `MAX_POINTS` values: both ends, and the lowest and highest of each stretch."""
    count = len(values)
    if count <= MAX_POINTS:
        return np.arange(count)
    length = math.ceil(2 * count / MAX_POINTS)
    stretches = np.pad(values, (0, -count % length), mode="edge").reshape(-1, length)
    starts = length * np.arange(len(stretches))
    return np.unique([0, count - 1, *(starts + stretches.argmin(1)), *(starts + stretches.argmax(1))])


def _as_steps(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each value holds until the next."""
    changes = np.flatnonzero(np.diff(y, prepend=np.nan) != 0)
    return np.append(np.repeat(x[changes], 2)[1:], x[-1]), np.repeat(y[changes], 2)
