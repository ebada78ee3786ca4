"""The whole job on the built-in truck: train, export, co-simulate and compare."""

from dataclasses import dataclass
from pathlib import Path

from fmu_env.report.figures import Figures, figures
from fmu_env.report.plot import write_plot
from fmu_env.runs.closed_loop import GraphController, drive
from fmu_env.runs.folders import unused_folder
from fmu_env.workflow.cosim import co_simulate
from fmu_env.workflow.evaluate import baseline
from fmu_env.workflow.export import export_controller
from fmu_env.workflow.train import train

TASK, STEPS = "series-truck", 40_000


@dataclass(frozen=True)
class Demo:
    results: list[Figures]
    controllers: dict[str, Path]
    plot: Path


def demo(out: Path | None = None, seed: int = 0, steps: int | None = None, resume: bool = False) -> Demo:
    run = train(TASK, seed=seed, steps=steps or STEPS, out=out or unused_folder("demo"), resume=resume)
    rule = baseline(run, "rule", progress=True)
    controllers = export_controller(run, platforms=["host"])
    _, learned, _ = co_simulate(run.problem, controllers["pythonfmu"])
    traces = {run.record.agent: learned, "rule": drive(run.problem, GraphController(rule.graph()))}
    plot = run.folder / "demo.png"
    write_plot(traces, plot)
    return Demo([figures(name, trace) for name, trace in traces.items()], controllers, plot)
