"""From a policy to controller FMUs, each checked against a recorded episode before it is put in place."""

import json
import logging
import re
import shutil
import sys
import zipfile
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from fmu_env.controllers.energy.completion import completed
from fmu_env.envs.problem import Problem, TaskLike
from fmu_env.errors import FmuEnvError, TaskError
from fmu_env.export.archive import ORIGIN_FILE, model_identifier
from fmu_env.export.foreign.conversion import Foreign, convert, require_sb3
from fmu_env.export.foreign.onnx_policy import OnnxPolicy
from fmu_env.export.graphs.graph import Graph
from fmu_env.export.native_fmu import chosen_platforms, is_first_windows_build, write_native_fmu
from fmu_env.export.plain_c import write_plain_c
from fmu_env.export.python_fmu import write_python_fmu
from fmu_env.export.recording import Recording, record
from fmu_env.export.replay import verify
from fmu_env.fmi.load.archive import read_description
from fmu_env.runs.closed_loop import GraphController, drive, first_signals
from fmu_env.runs.outputs import Output
from fmu_env.runs.run import POLICY, Run, RunLike
from fmu_env.storage import replacing
from fmu_env.task.signals import hidden_signals
from fmu_env.workers.scratch import Scratch

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm
    from stable_baselines3.common.vec_env import VecNormalize

RUNTIMES = ("pythonfmu", "native")
SLOW_BUILD = (
    "The first build for win64 takes a few minutes, as the compiler builds and caches Windows' C runtime.\n"
    "If you need no Windows binary, `--platform host` leaves it out."
)

logger = logging.getLogger("fmu_env")


@dataclass(frozen=True)
class _Source:
    """A policy's graph, an episode of the policy itself, and the default place and name of its FMUs."""

    problem: Problem
    graph: Graph
    recording: Recording
    folder: Path
    name: str
    origin: str


def export_controller(
    policy: RunLike | BaseAlgorithm,
    runtime: str | None = None,
    *,
    task: TaskLike | None = None,
    vec_normalize: VecNormalize | str | PathLike[str] | Literal[False] | None = None,
    out: str | PathLike[str] | None = None,
    fmi_version: int = 2,
    platforms: Sequence[str] | None = None,
    progress: bool = False,
) -> dict[str, Path]:
    """Write a policy as a controller FMU, and return the files by runtime.

    Args:
        policy: a run, a Stable-Baselines3 model or its .zip file, or an .onnx file.
            Stable-Baselines3's files are pickles, which run code when they are loaded.
        runtime: "pythonfmu" or "native", by default both. "c" gives a C source with its header beside it.
        task: the task that the policy was trained on, unless it is a run.
        vec_normalize: the VecNormalize that it was trained with, or its file. By default, a live model's own.
            False says that observations were not normalised.
        out: the folder for the files. By default, the run's or the file's, or else the current one.
        fmi_version: 2 or 3, for the native FMU.
        platforms: the native FMU's binaries. By default, this machine's and win64.
        progress: say on standard error what is being done.
    """
    if runtime not in (None, *RUNTIMES, "c"):
        raise FmuEnvError(f"The runtime is {', '.join(RUNTIMES)} or c, not '{runtime}'.")
    if runtime == "pythonfmu" and (fmi_version != 2 or platforms):
        raise FmuEnvError("A pythonfmu FMU is always FMI 2, with pythonfmu's own binaries.")
    platforms = [] if runtime == "pythonfmu" else chosen_platforms(platforms)

    def say(text: str) -> None:
        if progress:
            print(text, file=sys.stderr, flush=True)

    with closing(Scratch()) as scratch:
        if isinstance(policy, str | PathLike | Run):
            policy = Path(policy)
        if isinstance(policy, Path) and not _is_policy_file(policy):
            run = Run(policy)
            if task is not None or vec_normalize:
                raise FmuEnvError(f"{policy} is a run, which has its own task and normalisation.")
            source = _from_run(run, scratch.path)
        else:
            source = _from_elsewhere(policy, task, vec_normalize, scratch.path)
        problem, graph, recording = source.problem, source.graph, source.recording

        folder = source.folder if out is None else Path(out)
        name = re.sub(r"\W", "_", source.name, flags=re.ASCII)
        folder.mkdir(parents=True, exist_ok=True)
        if runtime == "c":
            path = _export_c(source, folder / f"{model_identifier(Path(name))}.c", scratch.path)
            say(f"Checked {path.name}: it gives the policy's commands at {len(recording.signals):,} samples.")
            return {"c": path}
        paths = {kind: folder / f"{name}_{kind}.fmu" for kind in ([runtime] if runtime else RUNTIMES)}
        outputs = {
            kind: _checked_output(path, fmi_version if kind == "native" else 2, source)
            for kind, path in paths.items()
        }
        for kind, path in paths.items():
            candidate, plant = scratch.path / path.name, problem.plant.path
            if kind == "native":
                say(f"Compiling {path.name} for {', '.join(platforms) or 'no platform'}.")
                if is_first_windows_build(platforms):
                    say(SLOW_BUILD)
                write_native_fmu(graph, candidate, fmi_version=fmi_version, platforms=platforms, plant=plant)
            else:
                write_python_fmu(graph, candidate, plant=plant)
            verify(candidate, graph, recording.signals, recording.commands)
            say(f"Checked {path.name}: it gives the policy's commands at {len(recording.signals):,} samples.")
            with replacing(path) as draft:
                outputs[kind].stamp_archive(candidate)
                shutil.copyfile(candidate, draft)
    if hidden := hidden_signals(problem.task()):
        logger.warning(
            "The controller needs %s. Simulators connect only outputs, so make each an output of the plant.",
            ", ".join(f"'{name}'" for name in hidden),
        )
    return paths


def _export_c(source: _Source, path: Path, scratch: Path) -> Path:
    outputs = [Output(path.with_suffix(each), "a C controller", source.origin) for each in (".c", ".h")]
    for output in outputs:
        output.check(source.problem.sources, lambda old: False)
    library = write_plain_c(source.graph, scratch / path.name)
    verify(library, source.graph, source.recording.signals, source.recording.commands)
    for output in outputs:
        with replacing(output.path) as draft:
            draft.write_bytes(
                (scratch / output.path.name).read_bytes() + f"\n/* {output.stamp} */\n".encode()
            )
    return path


def _checked_output(path: Path, fmi_version: int, source: _Source) -> Output:
    def is_alike(old: Path) -> bool:
        with zipfile.ZipFile(old) as archive:
            same_policy = json.loads(archive.read(ORIGIN_FILE)) == source.graph.interface.origin
        return same_policy and read_description(old).fmiMajorVersion == fmi_version

    output = Output(path, f"an FMI {fmi_version} controller", source.origin)
    output.check(source.problem.sources, is_alike)
    return output


def _is_policy_file(path: Path) -> bool:
    return not path.is_dir() and path.suffix.lower() in (".zip", ".onnx")


def _can_load_agent(run: Run) -> bool:
    """A class from a script or a notebook exists only in the process that trained it."""
    with suppress(TaskError):
        return bool(run.agent_type)
    return False


def _from_run(run: Run, scratch: Path) -> _Source:
    if run.record.finished and not _can_load_agent(run):
        graph = run.graph()
        trace = drive(run.problem.each_cycle()[0], GraphController(graph))
        recording = Recording(trace.signals[:-1], trace.commands, [])
    else:
        policy = run.policy()
        recording, graph = record(run.problem, policy.task, policy.act), run.graph()
    if (
        run.record.format == 1
    ):  # Its own graph has random start values, and a clock that passes the trip's end.
        run.write_policy(scratch / POLICY)
        graph = Graph(scratch / POLICY)
    return _Source(run.problem, graph, recording, run.folder, run.folder.resolve().name, run.identity)


def _from_elsewhere(
    policy: Path | BaseAlgorithm, task: TaskLike | None, vec_normalize: Any, scratch: Path
) -> _Source:
    if isinstance(policy, Path) and not policy.is_file():
        raise FmuEnvError(f"There is no file {policy}.")
    if not isinstance(policy, Path) and not hasattr(policy, "get_vec_normalize_env"):
        raise FmuEnvError(f"A {type(policy).__name__} is not a run, a Stable-Baselines3 model or a file.")
    if task is None:
        raise FmuEnvError("Name the task that this policy is for, with --task TASK (task= in Python).")
    problem = completed(Problem.load(task))
    foreign = _foreign(policy, problem)
    if isinstance(policy, Path):
        folder, name = policy.parent, policy.stem
    else:
        folder, name = Path(), f"{problem.file.name}_{foreign.name.lower()}"
        vec_normalize = policy.get_vec_normalize_env() if vec_normalize is None else vec_normalize
    graph, recording = convert(
        foreign, problem, vec_normalize, first_signals(problem), scratch / "policy.onnx"
    )
    return _Source(problem, graph, recording, folder, name, repr((name, graph.interface.origin)))


def _foreign(policy: Path | BaseAlgorithm, problem: Problem) -> Foreign:
    if isinstance(policy, Path) and policy.suffix.lower() == ".onnx":
        return OnnxPolicy(policy, problem)
    require_sb3()
    from fmu_env.export.foreign.sb3_policy import Sb3Policy

    return Sb3Policy(policy, problem)
