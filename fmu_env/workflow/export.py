"""From a run to controller FMUs, each checked against a recorded episode before it is put in place."""

import logging
import re
import shutil
from collections.abc import Sequence
from contextlib import closing
from os import PathLike
from pathlib import Path

from fmu_env.errors import FmuEnvError
from fmu_env.export.graph import Graph
from fmu_env.export.native_fmu import write_native_fmu
from fmu_env.export.python_fmu import write_python_fmu
from fmu_env.export.replay import verify
from fmu_env.fmi.scratch import Scratch
from fmu_env.storage import replacing
from fmu_env.task.signals import hidden_signals
from fmu_env.workflow.closed_loop import GraphController, Trace, drive
from fmu_env.workflow.run import Run, RunLike

RUNTIMES = ("pythonfmu", "native")

logger = logging.getLogger("fmu_env")


def export_controller(
    run: RunLike,
    runtime: str | None = None,
    *,
    out: str | PathLike[str] | None = None,
    fmi_version: int = 2,
    platforms: Sequence[str] | None = None,
) -> dict[str, Path]:
    """Write a run's controller as an FMU, and return the files by runtime.

    Args:
        runtime: "pythonfmu" or "native". Both, unless one is named.
        out: the folder for the files. By default, the run's.
        fmi_version: 2 or 3, for the native FMU.
        platforms: the native FMU's binaries. By default, this machine's and win64.
    """
    if runtime not in (None, *RUNTIMES):
        raise FmuEnvError(f"The runtime is {' or '.join(RUNTIMES)}, not '{runtime}'.")
    if runtime == "pythonfmu" and (fmi_version != 2 or platforms):
        raise FmuEnvError("A pythonfmu FMU is always FMI 2, with pythonfmu's own binaries.")
    run = Run(run)
    graph = run.graph()
    trace = drive(run.problem.each_cycle()[0], GraphController(graph))
    folder = run.folder if out is None else Path(out)
    name = re.sub(r"\W", "_", run.folder.resolve().name, flags=re.ASCII)
    paths = {kind: folder / f"{name}_{kind}.fmu" for kind in ([runtime] if runtime else RUNTIMES)}
    write_checked(graph, trace, run.problem.plant.path, paths, fmi_version, platforms)
    return paths


def write_checked(
    graph: Graph, trace: Trace, plant: Path, paths: dict[str, Path], fmi_version: int, platforms: Sequence[str] | None
) -> None:
    with closing(Scratch()) as scratch:
        for runtime, path in paths.items():
            candidate = scratch.path / path.name
            if runtime == "native":
                write_native_fmu(graph, candidate, fmi_version=fmi_version, platforms=platforms, plant=plant)
            else:
                write_python_fmu(graph, candidate, plant=plant)
            verify(candidate, graph, trace.signals[:-1], trace.commands)
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as draft:
                shutil.copyfile(candidate, draft)
    if hidden := hidden_signals(trace.task):
        logger.warning(
            "The controller needs %s. Simulators connect only outputs, so make each an output of the plant.",
            ", ".join(f"'{name}'" for name in hidden),
        )
