"""The report of `evaluate`."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from fmu_env.chart import REFERENCE, Chart, Mark, colour
from fmu_env.columns import figure_tables, invalid_runs
from fmu_env.report.episode_charts import episode_charts
from fmu_env.report.figures import Figures
from fmu_env.report.page import PageTable, Section, write_page
from fmu_env.report.training_curves import CLOCKS, Metrics, curve, main_curves, read_metrics
from fmu_env.runs.closed_loop import Trace
from fmu_env.runs.plotted import OPTIMUM, PlottedEpisode
from fmu_env.runs.run import Run

OPEN_TRIPS = 3
GAP_NOTE = (
    "The gap to DP is taken at the controller's own final state of charge. The raw gap compares the two trips"
    " as they were driven. An invalid run gets no gap."
)


def write_report(
    path: Path, run: Run, episodes: Sequence[tuple[str, Trace]], results: Sequence[Figures], stamp: str = ""
) -> None:
    """`episodes` and `results` pair up, the run's own first. DP's episodes have the name "dp"."""
    drives = list(_drives(episodes))
    results = [result | {"controller": drive.name} for drive, result in zip(drives, results, strict=True)]
    trips: dict[str | None, list[PlottedEpisode]] = {}
    for drive in drives:
        trips.setdefault(drive.trace.cycle, []).append(drive)
    metrics = read_metrics(run.folder)
    main = main_curves(metrics)
    others = [("steps", name) for name in metrics if name not in CLOCKS and name not in dict(main).values()]
    sections = [
        _comparison(results),
        *(_trip(run, each, folded=index >= OPEN_TRIPS) for index, each in enumerate(trips.values())),
        Section("Learning", charts=_curves(run, metrics, main, wide=True)),
        Section("Training figures", charts=_curves(run, metrics, others), folded=True),
        Section("Settings", [_settings(run)], folded=True),
    ]
    write_page(path, f"{run.record.agent} on {run.record.task}", _facts(run, metrics), sections, stamp)


def _drives(episodes: Sequence[tuple[str, Trace]]) -> Iterator[PlottedEpisode]:
    """A controller has one colour on all trips. A name that comes again on a trip is numbered."""
    seen: Counter[tuple[str, str | None]] = Counter()
    colours: dict[str, str] = {}
    for name, trace in episodes:
        seen[name, trace.cycle] += 1
        label = name if seen[name, trace.cycle] == 1 else f"{name} ({seen[name, trace.cycle]})"
        shade = REFERENCE if label == OPTIMUM else colours.setdefault(label, colour(len(colours)))
        yield PlottedEpisode(label, shade, trace)


def _comparison(results: Sequence[Figures]) -> Section:
    invalid = [index for index, result in enumerate(results) if result.get("valid") is False]
    tables = [PageTable.of(columns, results, invalid) for columns in figure_tables(results, width=130)]
    has_gap = any("gap_to_dp_percent" in result for result in results)
    return Section("Comparison", tables, invalid_runs(results), GAP_NOTE if has_gap else "")


def _trip(run: Run, drives: Sequence[PlottedEpisode], folded: bool) -> Section:
    own = drives[0].trace
    title = f"{own.task.repeat} \N{MULTIPLICATION SIGN} {own.cycle}" if own.task.repeat > 1 else own.cycle
    return Section(title or "Episode", charts=episode_charts(run, drives), folded=folded)


def _curves(run: Run, metrics: Metrics, pairs: Sequence[tuple[str, str]], wide: bool = False) -> list[Chart]:
    """A single point makes no curve."""
    marks = {(x, y): Mark(run.record.agent, *curve(metrics, x, y), colour(0)) for x, y in pairs}
    return [Chart(y, CLOCKS[x], [mark], wide=wide) for (x, y), mark in marks.items() if len(mark.x) > 1]


def _facts(run: Run, metrics: Metrics) -> dict[str, str]:
    facts = {"Run": run.folder.resolve().name, "Plant": run.problem.plant.path.name}
    facts["Seed"] = str(run.record.seed)
    steps, seconds = curve(metrics, "steps", "seconds")
    if steps.size and steps[-1]:
        unfinished = "" if run.record.finished else ", unfinished"
        facts["Training"] = f"{steps[-1]:,.0f} steps in {seconds[-1]:,.0f} s{unfinished}"
    return facts


def _settings(run: Run) -> PageTable:
    rows = [[name, json.dumps(value, ensure_ascii=False)] for name, value in run.record.settings.items()]
    rows += [["plant SHA-256", run.record.plant_sha256], ["trained with fmu-env", run.record.version]]
    return PageTable([("Setting", ""), ("Value", "")], rows, text_columns=2)
