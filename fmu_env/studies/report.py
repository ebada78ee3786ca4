"""The report of a study."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from fmu_env.chart import COLOURS, MAX_POINTS, NEUTRAL, Chart, Mark, band, colour
from fmu_env.columns import RESERVED_FIGURES, column_of
from fmu_env.errors import suggest
from fmu_env.report.page import PageTable, Section, write_page
from fmu_env.report.training_curves import CLOCKS, Metrics, curve, main_curves
from fmu_env.studies.results import TRAINING, Row, by_cycle, by_variant
from fmu_env.studies.schema import Curve, StudyFile

Logs = Mapping[str, Sequence[Metrics]]
"""The metrics of each variant's finished trials."""

GAP = "gap_to_dp_percent"
VEHICLE_FIGURES = (GAP, "fuel_corrected_g", "energy_corrected_j", "soc_final")
OTHER_FIGURES = ("return", f"{TRAINING}return", f"{TRAINING}weight_error")
SPREAD = {"mean": "Mean", "min": "Best", "q25": "25 %", "median": "Median", "q75": "75 %", "max": "Worst"}
SUMMARY_NOTE = (
    "The mean over seeds, with the 25th to 75th percentile in brackets. Invalid runs and failed trials are"
    " counted, and enter no figure."
)
CURVES_NOTE = (
    "The mean over all finished trials, with the 25th to 75th percentile as a band. Returns of different"
    " rewards cannot be compared."
)
PARETO_NOTE = "Large dots are means of valid runs, and small ones single seeds. The line joins the front."


def write_study_report(
    path: Path,
    study: StudyFile,
    rows: Sequence[Row],
    summary: Sequence[Row],
    fronts: Sequence[Row],
    logs: Logs,
) -> None:
    shades = {name: colour(index) for index, name in enumerate(logs)}
    failures = [f"{row['variant']}, seed {row['seed']}: {row['error']}" for row in rows if row["error"]]
    table = summary_table(summary, study.report.figures)
    sections = [
        Section("Results", [table], unknown_names(study, rows), SUMMARY_NOTE),
        Section("Gap to DP, in %", _gap_tables(summary)),
        Section("Learning", note=CURVES_NOTE, charts=list(_learning_charts(study, logs, shades))),
        Section(
            "Pareto fronts", note=PARETO_NOTE, charts=[_pareto_chart(each, rows, shades) for each in fronts]
        ),
        Section("Failed trials", faults=failures),
        Section("Every run", [_runs_table(rows, _shown(summary, study.report.figures))], folded=True),
    ]
    facts = {"Variants": str(len(logs)), "Seeds": ", ".join(map(str, study.seeds))}
    facts |= {key.title(): str(study.base[key]) for key in ("task", "steps", "minutes") if key in study.base}
    write_page(path, f"Study: {study.path.stem}", facts, sections)


def summary_table(summary: Sequence[Row], figures: Sequence[str] | None) -> PageTable:
    def cell(row: Row, name: str) -> str:
        if not (spread := row["figures"].get(name)):
            return "-"
        mean, low, high = (column_of(name).text({name: spread[part]}) for part in ("mean", "q25", "q75"))
        return f"{mean} ({low} to {high})" if spread["count"] > 1 else mean

    names = _shown(summary, figures)
    headings = [(column.heading, column.unit) for column in map(column_of, names)]
    return _with_counts(summary, headings, [[cell(row, name) for name in names] for row in summary])


def unknown_names(study: StudyFile, rows: Sequence[Row]) -> list[str]:
    """What [report] asks for and no trial gave. Which figures exist is known only after the runs."""
    known = {name for row in rows for name, value in row.items() if type(value) in (int, float)}
    logged = {name.removeprefix(TRAINING) for name in known if name.startswith(TRAINING)}
    asked = {
        "figures": (study.report.figures or [], known),
        "pareto": ([name for pair in study.report.pareto for name in pair], known),
        "curves": ([name for each in study.report.curves or () for name in (each.x, each.y)], logged),
    }
    return [
        f"{study.path}: report.{key}: no trial gave '{name}'.{suggest(name, given)}"
        for key, (names, given) in asked.items()
        for name in dict.fromkeys(names)
        if name not in given
    ]


def _shown(summary: Sequence[Row], figures: Sequence[str] | None) -> list[str]:
    given = {name for row in summary for name in row["figures"]}
    usual = VEHICLE_FIGURES if "soc_final" in given else OTHER_FIGURES
    metrics = dict.fromkeys(
        name for row in summary for name in row["figures"] if name not in RESERVED_FIGURES
    )
    return [name for name in figures or (*usual, *filter(str.isidentifier, metrics)) if name in given]


def _with_counts(
    summary: Sequence[Row], headings: Sequence[tuple[str, str]], cells: Sequence[Sequence[str]]
) -> PageTable:
    names = ["variant", "cycle"] if any(row["cycle"] for row in summary) else ["variant"]
    keys = [*names, "valid", "invalid", "failed"]
    rows = [
        [*("-" if row[key] is None else str(row[key]) for key in keys), *more]
        for row, more in zip(summary, cells, strict=True)
    ]
    flagged = [index for index, row in enumerate(summary) if not row["valid"]]
    return PageTable([*((key.title(), "") for key in keys), *headings], rows, len(names), flagged)


def _gap_tables(summary: Sequence[Row]) -> list[PageTable]:
    spreads = [row["figures"].get(GAP, {}) for row in summary]
    cells = [[column_of(GAP).text({GAP: spread.get(part)}) for part in SPREAD] for spread in spreads]
    return [_with_counts(summary, [(name, "") for name in SPREAD.values()], cells)] if any(spreads) else []


def _runs_table(rows: Sequence[Row], figures: Sequence[str]) -> PageTable:
    finished = [row for row in rows if not row["error"]]
    columns = [column_of(name) for name in figures]
    cells = [
        [row["variant"], row["cycle"] or "-", str(row["seed"]), row.get("invalid_reason") or "valid"]
        + [column.text(row) for column in columns]
        for row in finished
    ]
    headings = [(name, "") for name in ("Variant", "Cycle", "Seed", "Verdict")]
    headings += [(column.heading, column.unit) for column in columns]
    return PageTable(headings, cells, 4, [index for index, row in enumerate(finished) if not row["valid"]])


def _learning_charts(study: StudyFile, logs: Logs, shades: Mapping[str, str]) -> Iterator[Chart]:
    usual = dict.fromkeys(pair for runs in logs.values() for metrics in runs for pair in main_curves(metrics))
    for wanted in study.report.curves or [Curve(x=x, y=y, log=y == "weight_error") for x, y in usual]:
        bands, lines = [], []
        for index, (name, runs) in enumerate(logs.items()):
            x, values = mean_and_quartiles([curve(metrics, wanted.x, wanted.y) for metrics in runs])
            if x.size:
                mean, low, high = np.log10(np.where(values > 0, values, np.nan)) if wanted.log else values
                known = np.isfinite(low)
                bands.append(band(name, x[known], low[known], high[known], shades[name]))
                lines.append(Mark(name, x, mean, shades[name], "dashed" if index >= len(COLOURS) else "line"))
        if lines:
            title = f"log\N{SUBSCRIPT ONE}\N{SUBSCRIPT ZERO} {wanted.y}" if wanted.log else wanted.y
            yield Chart(title, CLOCKS.get(wanted.x, wanted.x), bands + lines, wide=True, tall=True)


def mean_and_quartiles(curves: Sequence[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """Over the curves, from where all have begun. One that ends early keeps its last value."""
    curves = [(x[order], y[order]) for x, y in curves if (order := np.argsort(x, kind="stable")).size]
    if not curves:
        return np.empty(0), np.empty((3, 0))
    grid = np.unique(np.concatenate([x for x, _ in curves]))
    grid = grid[grid >= max(x[0] for x, _ in curves)]
    grid = grid[np.linspace(0, len(grid) - 1, min(len(grid), MAX_POINTS // 4)).round().astype(int)]
    values = np.array([np.interp(grid, x, y) for x, y in curves])
    return grid, np.vstack([values.mean(0), np.quantile(values, [0.25, 0.75], axis=0)])


def _pareto_chart(front: Row, rows: Sequence[Row], shades: Mapping[str, str]) -> Chart:
    across, up = column_of(front["x"]), column_of(front["y"])
    scale, variants = np.array([across.scale, up.scale]), by_variant(rows)
    x, y = (scale * [front["points"][name] for name in front["front"]]).T
    marks = [Mark("", x, y, NEUTRAL)]
    for name, mean in front["points"].items():
        runs = [
            row
            for row in by_cycle(variants[name])[front["cycle"]]
            if row["valid"] and None not in (row.get(across.key), row.get(up.key))
        ]
        x, y = (scale * [*([row[across.key], row[up.key]] for row in runs), mean]).T
        labels = [*(f"{name}, seed {row['seed']}" for row in runs), f"{name}: {x[-1]:.5g}, {y[-1]:.5g}"]
        marks.append(Mark(name, x, y, shades[name], "dots", False, 0.85, [5] * len(runs) + [13], labels))
    title = ", ".join(filter(None, [f"{front['y']} against {front['x']}", front["cycle"]]))
    return Chart(title, across.title, marks, up.title, f"On the front: {'; '.join(front['front'])}")
