"""The whole job on the built-in truck: train, export and co-simulate."""

from dataclasses import dataclass
from pathlib import Path

from fmu_env.report.figures import Figures, figures
from fmu_env.report.plot import write_plot
from fmu_env.runs.folders import unused_folder
from fmu_env.workflow.cosim import co_simulate
from fmu_env.workflow.export import export_controller
from fmu_env.workflow.train import train

TASK, STEPS = "series-truck", 60_000


@dataclass(frozen=True)
class Demo:
    run: Path
    results: list[Figures]
    controllers: dict[str, Path]
    plot: Path


def demo(out: Path | None = None, seed: int = 0, steps: int | None = None, resume: bool = False) -> Demo:
    run = train(TASK, seed=seed, steps=steps or STEPS, out=out or unused_folder("demo"), resume=resume)
    controllers = export_controller(run, platforms=["host"])
    name, trace = co_simulate(run.problem, controllers["native"])
    write_plot(name, trace, plot := run.folder / "demo.png")
    return Demo(run.folder, [figures(name, trace)], controllers, plot)
