"""A study's figures: a row for each trial and cycle, their spread over seeds, and Pareto fronts."""

import csv
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fmu_env.report.figures import Figures
from fmu_env.report.training_curves import Metrics
from fmu_env.storage import as_text, replacing
from fmu_env.studies.plan import Trial

type Row = dict[str, Any]

ALL_CYCLES = "all cycles"
TRAINING = "training."
HIGHER_IS_BETTER = {"return", f"{TRAINING}return", "mpg", "mpge"}
QUANTILES = {"min": 0, "q25": 0.25, "median": 0.5, "q75": 0.75, "max": 1}


def trial_rows(trial: Trial, results: Sequence[Figures], metrics: Metrics, error: str | None) -> list[Row]:
    """A failed trial has one row, without figures."""
    row: Row = {"variant": trial.variant.name}
    row |= {f"sweep.{axis}": label for axis, label in trial.variant.labels.items()}
    row |= {"seed": trial.seed, "run": trial.folder and str(trial.folder), "error": error}
    if error:
        return [row]
    logged = {TRAINING + name: values[np.isfinite(values)] for name, values in metrics.items()}
    final = {name: float(values[-1]) for name, values in logged.items() if values.size}
    return [row | _judged(result) | final for result in results]


def _judged(result: Figures) -> Figures:
    """An episode that a limit cut short is invalid on any plant. JSON has no word for NaN."""
    reason = "it breaks a limit." if result["limit_violations"] else None
    finite = {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in result.items()}
    return finite if "valid" in result else finite | {"valid": not reason, "invalid_reason": reason}


def _figures(row: Row) -> dict[str, float]:
    return {name: value for name, value in row.items() if type(value) in (int, float) and name != "seed"}


def by_variant(rows: Sequence[Row]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row["variant"], []).append(row)
    return groups


def by_cycle(rows: Sequence[Row]) -> dict[str | None, list[Row]]:
    """The rows of one variant's finished trials. With several cycles, also each trial's mean over them."""
    cycles: dict[str | None, list[Row]] = {}
    seeds: dict[int, list[Row]] = {}
    for row in rows:
        if not row["error"]:
            cycles.setdefault(row["cycle"], []).append(row)
            seeds.setdefault(row["seed"], []).append(row)
    if any(len(each) > 1 for each in seeds.values()):
        return {ALL_CYCLES: [_mean_row(each) for each in seeds.values()]} | (
            cycles if len(cycles) > 1 else {}
        )
    return cycles


def _mean_row(rows: Sequence[Row]) -> Row:
    figures = [_figures(row) for row in rows]
    shared = [name for name in figures[0] if all(name in each for each in figures)]
    means = {name: float(np.mean([each[name] for each in figures])) for name in shared}
    return {"seed": rows[0]["seed"], "valid": all(row["valid"] for row in rows)} | means


def summarise(rows: Sequence[Row]) -> list[Row]:
    """For each variant and cycle: the count of each outcome, and each figure's spread over the valid runs."""
    summary = []
    for variant, own in by_variant(rows).items():
        failed = sum(bool(row["error"]) for row in own)
        for cycle, runs in (by_cycle(own) or {None: []}).items():
            valid = [_figures(row) for row in runs if row["valid"]]
            names = dict.fromkeys(name for each in valid for name in each)
            counts = {"valid": len(valid), "invalid": len(runs) - len(valid), "failed": failed}
            figures = {name: _spread([each[name] for each in valid if name in each]) for name in names}
            summary.append({"variant": variant, "cycle": cycle, **counts, "figures": figures})
    return summary


def _spread(values: Sequence[float]) -> dict[str, float]:
    quantiles = np.quantile(values, list(QUANTILES.values())).tolist()
    return {"count": len(values), "mean": float(np.mean(values))} | dict(
        zip(QUANTILES, quantiles, strict=True)
    )


def pareto_fronts(summary: Sequence[Row], pairs: Sequence[tuple[str, str]]) -> list[Row]:
    """For each pair of figures and each cycle: the variants' means, and those that no other beats in both."""
    fronts = []
    for x, y in pairs:
        for cycle in dict.fromkeys(row["cycle"] for row in summary):
            points = {
                row["variant"]: [row["figures"][name]["mean"] for name in (x, y)]
                for row in summary
                if row["cycle"] == cycle and {x, y} <= row["figures"].keys()
            }
            if points:
                signs = [-1 if name in HIGHER_IS_BETTER else 1 for name in (x, y)]
                fronts.append(
                    {"x": x, "y": y, "cycle": cycle, "points": points, "front": _front(points, signs)}
                )
    return fronts


def _front(points: Mapping[str, Sequence[float]], signs: Sequence[int]) -> list[str]:
    costs = np.array(list(points.values())) * signs
    beaten = [((costs <= each).all(1) & (costs < each).any(1)).any() for each in costs]
    front = [name for name, is_beaten in zip(points, beaten, strict=True) if not is_beaten]
    return sorted(front, key=lambda name: points[name][0])


def write_rows(rows: Sequence[Row], path: Path) -> None:
    names = list(dict.fromkeys(name for row in rows for name in row))
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(as_text, names))
        for row in rows:
            writer.writerow(as_text(cell) if isinstance(cell, str) else cell for cell in map(row.get, names))


def flat_summary(summary: Sequence[Row]) -> list[Row]:
    return [
        {key: value for key, value in row.items() if key != "figures"}
        | {
            f"{name}.{part}": value
            for name, spread in row["figures"].items()
            for part, value in spread.items()
        }
        for row in summary
    ]
