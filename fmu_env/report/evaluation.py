"""The report of `evaluate`."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fmu_env.chart import REFERENCE, Chart, Mark, colour
from fmu_env.columns import case_label, column_of, figure_tables, invalid_runs
from fmu_env.envs.problem import Problem
from fmu_env.report.episode_charts import episode_charts
from fmu_env.report.figures import Figures
from fmu_env.report.page import PageTable, Section, write_page
from fmu_env.report.training_curves import CLOCKS, Metrics, curve, main_curves, read_metrics
from fmu_env.runs.closed_loop import Trace
from fmu_env.runs.plotted import OPTIMUM, PlottedEpisode
from fmu_env.runs.run import Run

OPEN_TRIPS, MOST_TRIPS = 3, 24
SWEPT_FIGURES = ("fuel_corrected_g", "energy_corrected_j", "return")
WORST_NOTE = (
    "For each controller and cycle: a run that is invalid or breaks a limit, or else the one with the largest"
    " gap to DP, the largest corrected cost, or the least return."
)
GAP_NOTE = (
    "The gap to DP is taken at the controller's own final state of charge. The raw gap compares the two trips"
    " as they were driven. An invalid run gets no gap."
)


def write_report(
    path: Path,
    run: Run | None,
    episodes: Sequence[tuple[str, Trace]],
    results: Sequence[Figures],
    maps: Sequence[Chart] = (),
    stamp: str = "",
) -> None:
    """`episodes` and `results` pair up, the evaluated controller's first. DP's have the name "dp"."""
    titles = [_title(trace, result) for (_, trace), result in zip(episodes, results, strict=True)]
    drives = list(_drives(episodes, titles))
    results = [result | {"controller": drive.name} for drive, result in zip(drives, results, strict=True)]
    trips: dict[str, list[PlottedEpisode]] = {}
    for title, drive in zip(titles, drives, strict=True):
        trips.setdefault(title, []).append(drive)
    name, problem = episodes[0][0], Problem(episodes[0][1].task.written)
    worst = {title for title, each in zip(titles, results, strict=True) if each.get("worst_case")}
    drawn = sorted(trips, key=lambda title: title not in worst)[:MOST_TRIPS]
    metrics = read_metrics(run.folder) if run else {}
    sections = [
        _comparison("Comparison", results),
        *_cases(results, drives),
        Section(f"What {name} does, on {titles[0]}", charts=maps),
        *(
            Section(title, charts=episode_charts(problem, trips[title]), folded=index >= OPEN_TRIPS)
            for index, title in enumerate(drawn)
        ),
        *(_training(run, metrics) if run else ()),
    ]
    facts = {"Plant": problem.plant.path.name}
    title = f"{run.record.agent if run else name} on {problem.file.name}"
    write_page(path, title, _facts(run, metrics) | facts if run else facts, sections, stamp)


def _title(trace: Trace, result: Figures) -> str:
    trip = (
        f"{trace.task.repeat} \N{MULTIPLICATION SIGN} {trace.cycle}" if trace.task.repeat > 1 else trace.cycle
    )
    return ", ".join(filter(None, (trip or "Episode", case_label(result.get("case", {})))))


def _drives(episodes: Sequence[tuple[str, Trace]], titles: Sequence[str]) -> Iterator[PlottedEpisode]:
    """A controller has one colour on all trips. A name that comes again on a trip is numbered."""
    seen: Counter[tuple[str, str]] = Counter()
    colours: dict[str, str] = {}
    for (name, trace), title in zip(episodes, titles, strict=True):
        seen[name, title] += 1
        label = name if seen[name, title] == 1 else f"{name} ({seen[name, title]})"
        shade = REFERENCE if label == OPTIMUM else colours.setdefault(label, colour(len(colours)))
        yield PlottedEpisode(label, shade, trace)


def _comparison(title: str, results: Sequence[Figures]) -> Section:
    invalid = [index for index, result in enumerate(results) if result.get("valid") is False]
    tables = [PageTable.of(columns, results, invalid) for columns in figure_tables(results, width=130)]
    has_gap = any("gap_to_dp_percent" in result for result in results)
    return Section(title, tables, invalid_runs(results), GAP_NOTE if has_gap else "")


def _cases(results: Sequence[Figures], drives: Sequence[PlottedEpisode]) -> Iterator[Section]:
    """The worst case of each controller, and the main figure over a sweep of one number."""
    if not (worst := [each for each in results if each.get("worst_case")]):
        return
    section = _comparison("The worst cases", [each | {"worst_case": None} for each in worst])
    swept = [key for key, first in worst[0]["case"].items() if any(x["case"][key] != first for x in results)]
    column = next(
        (x for x in map(column_of, SWEPT_FIGURES) if all(each.get(x.key) is not None for each in results)),
        None,
    )
    charts = []
    if (
        column
        and len(swept) == 1
        and all(isinstance(each["case"][swept[0]], int | float) for each in results)
    ):
        for cycle in dict.fromkeys(each["cycle"] for each in results):
            marks = []
            for name, shade in {each.name: each.colour for each in drives}.items():
                own = (each for each in results if (each["controller"], each["cycle"]) == (name, cycle))
                x, y = np.array(sorted((each["case"][swept[0]], each[column.key]) for each in own), float).T
                marks.append(Mark(name, x, y * column.scale, shade))
            charts.append(Chart(" on ".join(filter(None, (column.title, cycle))), swept[0], marks))
    yield replace(section, faults=(), note=WORST_NOTE, charts=charts)


def _training(run: Run, metrics: Metrics) -> list[Section]:
    main = main_curves(metrics)
    others = [("steps", name) for name in metrics if name not in CLOCKS and name not in dict(main).values()]
    return [
        Section("Learning", charts=_curves(run, metrics, main, wide=True)),
        Section("Training figures", charts=_curves(run, metrics, others), folded=True),
        Section("Settings", [_settings(run)], folded=True),
    ]


def _curves(run: Run, metrics: Metrics, pairs: Sequence[tuple[str, str]], wide: bool = False) -> list[Chart]:
    """A single point makes no curve."""
    marks = {(x, y): Mark(run.record.agent, *curve(metrics, x, y), colour(0)) for x, y in pairs}
    return [Chart(y, CLOCKS[x], [mark], wide=wide) for (x, y), mark in marks.items() if len(mark.x) > 1]


def _facts(run: Run, metrics: Metrics) -> dict[str, str]:
    facts = {"Run": run.folder.resolve().name, "Seed": str(run.record.seed)}
    steps, seconds = curve(metrics, "steps", "seconds")
    if steps.size and steps[-1]:
        unfinished = "" if run.record.finished else ", unfinished"
        facts["Training"] = f"{steps[-1]:,.0f} steps in {seconds[-1]:,.0f} s{unfinished}"
    return facts


def _settings(run: Run) -> PageTable:
    rows = [[name, json.dumps(value, ensure_ascii=False)] for name, value in run.record.settings.items()]
    rows += [["plant SHA-256", run.record.plant_sha256], ["trained with fmu-env", run.record.version]]
    return PageTable([("Setting", ""), ("Value", "")], rows, text_columns=2)
