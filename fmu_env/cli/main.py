"""The commands. Each parses, calls and prints, and imports its work only when it runs."""

import io
import logging
import sys
import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from fmu_env.cli import plant_commands, study_command
from fmu_env.errors import FmuEnvError

app = typer.Typer(
    description="Train a controller on an FMU through Gymnasium, and get it back as an FMU.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(plant_commands.commands)
app.add_typer(study_command.commands)

TaskName = Annotated[str, Argument(metavar="TASK", help="A task file, a built-in task or a run folder.")]
Cycles = Annotated[list[str] | None, Option(help="A built-in cycle or a file; may be repeated.")]
Repeat = Annotated[
    int | None, Option(min=1, help="How often the cycle is driven; by default as in the task.")
]
EpisodeSeed = Annotated[int, Option(min=0, help="Draws the task's random parameters and sensor noise.")]
Steps = Annotated[int | None, Option(min=1, help="The budget in environment steps.")]
Out = Annotated[Path | None, Option(help="The run folder; by default a new one under ./runs.")]
Resume = Annotated[bool, Option("--resume", help="Go on from the run's last checkpoint.")]
Json = Annotated[bool, Option("--json", help="Print JSON alone.")]


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"fmu-env {version('fmu-env')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


@app.command()
def demo(
    out: Out = None,
    seed: Annotated[int, Option(min=0, help="The training's seed.")] = 0,
    steps: Steps = None,
    resume: Resume = False,
) -> None:
    """Train on the built-in truck, export the controller, and co-simulate the two FMUs."""
    from fmu_env.cli.output import print_figures
    from fmu_env.workflow.demo import demo

    result = demo(out, seed, steps, resume)
    print_figures(result.results)
    print("\nCorrected fuel is the fuel at a final SOC in the middle of the task's window.")
    for runtime, path in result.controllers.items():
        print(f"Controller ({runtime}): {path}")
    print(f"Plot: {result.plot}")
    print(f"To compare it with a rule and the optimum: fmu-env evaluate {result.run} --against rule,dp")


@app.command("list")
def list_names(as_json: Json = False) -> None:
    """List the built-in tasks, agents, cycles and rewards."""
    from fmu_env.catalog import builtin_tasks
    from fmu_env.cli.output import print_json
    from fmu_env.controllers.registry import AGENTS
    from fmu_env.task.cycles import builtin_cycles
    from fmu_env.task.rewards.presets import PRESETS

    names = {
        "tasks": [*builtin_tasks()],
        "agents": [*AGENTS],
        "cycles": builtin_cycles(),
        "rewards": [*PRESETS],
    }
    if as_json:
        return print_json(names)
    for kind, members in names.items():
        print(f"{kind.capitalize()}: {', '.join(members)}")


@app.command()
def train(
    task: TaskName,
    agent: Annotated[
        str | None,
        Option(help="See `fmu-env list`, or module:Class; by default ppo, or sdp for a hybrid."),
    ] = None,
    seed: Annotated[int | None, Option(min=0, help="By default 0.")] = None,
    steps: Steps = None,
    minutes: Annotated[float | None, Option(help="The budget in minutes.")] = None,
    out: Out = None,
    resume: Resume = False,
    setting: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="A setting of the agent; may be repeated."),
    ] = None,
    start_from: Annotated[
        Path | None, Option(metavar="RUN", help="Begin with the networks of this run of the same agent.")
    ] = None,
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Spread the plant's instances over this Ray cluster.")
    ] = None,
) -> None:
    """Train or calibrate a controller into a run folder."""
    from fmu_env.workflow.train import train

    settings = dict(map(_setting, setting or ()))
    run = train(
        task,
        agent,
        seed=seed,
        steps=steps,
        minutes=minutes,
        out=out,
        resume=resume,
        settings=settings,
        start_from=start_from,
        ray=ray,
    )
    print(f"Run: {run.folder}")


@app.command()
def evaluate(
    run: Annotated[Path, Argument(metavar="RUN", help="A run folder, or any CONTROLLER.fmu.")],
    task: Annotated[str | None, Option(help="The task; by default the run's own.")] = None,
    cycle: Cycles = None,
    repeat: Repeat = None,
    against: Annotated[str, Option(help="Agents, run folders or FMUs to compare with, between commas.")] = "",
    change: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Such as parameters.mass=1900; may be repeated."),
    ] = None,
    sweep: Annotated[
        list[str] | None,
        Option(metavar="KEY=A,B", help="A case for each value; if repeated, for each combination."),
    ] = None,
    seed: EpisodeSeed = 0,
    report: Annotated[Path | None, Option(help="The HTML page; by default in the run folder.")] = None,
    signals: Annotated[Path | None, Option(help="Write all signals to this .csv, .mat or .mf4 file.")] = None,
    as_json: Json = False,
) -> None:
    """Drive the plant with a controller, print the figures, and write a report."""
    from fmu_env.cli.output import print_figures
    from fmu_env.workflow.evaluate import default_page, evaluate

    page = report or default_page(run)
    results = evaluate(
        run,
        cycle,
        task=task,
        repeat=repeat,
        against=against,
        changes=dict(map(_setting, change or ())),
        sweep=dict(map(_swept, sweep or ())),
        seed=seed,
        report=page,
        signals=signals,
        progress=True,
    )
    print_figures(results, as_json)
    print(f"\nReport: {page}", file=sys.stderr if as_json else sys.stdout)


@app.command()
def export(
    policy: Annotated[
        Path, Argument(metavar="RUN", help="A run folder, a Stable-Baselines3 MODEL.zip or a POLICY.onnx.")
    ],
    task: Annotated[str | None, Option(help="The task that a .zip or .onnx policy is for.")] = None,
    vec_normalize: Annotated[
        str | None, Option(metavar="FILE", help="The VecNormalize that it was trained with, or 'none'.")
    ] = None,
    runtime: Annotated[
        str | None, Option(help="pythonfmu or native, by default both; or c for plain C.")
    ] = None,
    out: Annotated[Path | None, Option(help="The folder for the FMUs; by default the policy's.")] = None,
    fmi: Annotated[int, Option(min=2, max=3, help="The FMI version of the native FMU.")] = 2,
    platform: Annotated[
        list[str] | None,
        Option(help="A binary of the native FMU; may be repeated. By default host and win64."),
    ] = None,
) -> None:
    """Write a controller as an FMU, and check it against its policy.

    Stable-Baselines3's files are pickles, which run code when loaded. Export only those that you trust.
    """
    from fmu_env.export.hosts import advice
    from fmu_env.workflow.export import export_controller

    paths = export_controller(
        policy,
        runtime,
        task=task,
        vec_normalize=False if vec_normalize == "none" else vec_normalize,
        out=out,
        fmi_version=fmi,
        platforms=platform or None,
        progress=True,
    )
    print(f"\n{advice(paths)}")


@app.command()
def cosim(
    task: TaskName,
    controller: Annotated[Path, Argument(metavar="CONTROLLER.fmu", help="A controller FMU.")],
    cycle: Cycles = None,
    repeat: Repeat = None,
    seed: EpisodeSeed = 0,
    csv: Annotated[Path | None, Option(help="Write the episode to this file.")] = None,
    as_json: Json = False,
) -> None:
    """Co-simulate a controller FMU with a task's plant, and print the figures."""
    from fmu_env.cli.output import print_figures
    from fmu_env.workflow.cosim import cosim

    print_figures(cosim(task, controller, cycle, repeat=repeat, seed=seed, csv=csv), as_json)


@app.command()
def build(
    model: Annotated[
        str | None, Argument(help="A built-in vehicle or a .mo file; by default all vehicles.")
    ] = None,
    out: Annotated[Path | None, Option(help="The folder for the FMUs.")] = None,
    library: Annotated[
        list[Path] | None,
        Option(metavar="PATH", help="A library that the model uses, or a folder of them; may be repeated."),
    ] = None,
) -> None:
    """Build Modelica into an FMU, with OpenModelica."""
    from fmu_env.workflow.build import build

    for path in build(model, out, library or ()):
        print(path)


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise FmuEnvError(f"--set takes NAME=VALUE, not '{text}'.")
    return name.strip(), _value(value)


def _swept(text: str) -> tuple[str, list[Any]]:
    name, equals, values = text.partition("=")
    if not equals:
        raise FmuEnvError(f"--sweep takes KEY=A,B, not '{text}'.")
    listed = _value(f"[{values}]")
    return name.strip(), listed if isinstance(listed, list) else [
        _value(x.strip()) for x in values.split(",")
    ]


def _value(text: str) -> Any:
    """TOML, or else plain text."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # On Windows, a pipe or a file may have no sign for an ohm.
        sys.stdout.reconfigure(errors="backslashreplace")
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("Warning: %(message)s"))
    logging.getLogger("fmu_env").handlers = [handler]
    progress = logging.getLogger("fmu_env.progress")
    progress.handlers = [logging.StreamHandler()]
    progress.setLevel(logging.INFO)
    progress.propagate = False
    try:
        app(prog_name="fmu-env")
    except (FmuEnvError, OSError) as error:
        sys.exit(f"Error: {error}")
