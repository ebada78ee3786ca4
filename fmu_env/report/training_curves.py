"""The figures that a training logged, read back."""

import csv
from pathlib import Path

import numpy as np

from fmu_env.errors import RunError
from fmu_env.runs.run import METRICS

type Metrics = dict[str, np.ndarray]
CLOCKS = {"steps": "Environment steps", "seconds": "Training time (s)", "simulated_seconds": "Plant time (s)"}


def read_metrics(folder: Path) -> Metrics:
    """A column for each figure, with NaN where it was not logged. Empty if there is no log."""
    path = folder / METRICS
    if not path.is_file():
        return {}
    try:
        with path.open(newline="", encoding="utf-8") as file:
            names, *rows = list(csv.reader(file)) or [[]]
        table = np.array([[float(cell or "nan") for cell in row] for row in rows])
        return dict(zip(names, table.T, strict=True)) if rows else {}
    except ValueError as error:
        raise RunError(f"{path} is damaged: {error}") from None


def curve(metrics: Metrics, x: str, y: str) -> tuple[np.ndarray, np.ndarray]:
    """The rows that have both figures."""
    if x not in metrics or y not in metrics:
        return np.empty(0), np.empty(0)
    logged = np.isfinite(metrics[x]) & np.isfinite(metrics[y])
    return metrics[x][logged], metrics[y][logged]


def main_curves(metrics: Metrics) -> list[tuple[str, str]]:
    """The pairs of figures that show best how an agent learns."""
    pairs = [("steps", "return"), ("simulated_seconds", "weight_error")]
    return [pair for pair in pairs if curve(metrics, *pair)[0].size]
