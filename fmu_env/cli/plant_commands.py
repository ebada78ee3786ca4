"""The commands for a first contact with a plant. Each imports its work only when it runs."""

import os
import shlex
import subprocess
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

commands = typer.Typer()

PlantName = Annotated[
    str, Argument(metavar="PLANT.fmu", help="An FMU, zipped or unpacked, or a built-in plant.")
]
GROUPS = {"input": "Inputs", "output": "Outputs", "parameter": "Parameters"}
MAX_ROWS, MAX_ALIASES = 60, 2


@commands.command()
def inspect(
    plant: PlantName,
    everything: Annotated[bool, Option("--all", help="List every variable, however many.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON alone.")] = False,
) -> None:
    """Show an FMU's variables, units, platforms and capabilities. Runs none of its code."""
    from fmu_env.cli.output import print_json, print_table
    from fmu_env.workflow.inspect_plant import inspect_plant, one_line

    facts = inspect_plant(plant)
    if as_json:
        return print_json(facts)
    for line in _summary(facts):
        print(one_line(line))
    variables = {each["name"]: each | {"aliases": []} for each in facts["variables"] if not each["alias_of"]}
    for each in facts["variables"]:
        if each["alias_of"]:
            variables[each["alias_of"]]["aliases"].append(each["name"])
    for title in (*GROUPS.values(), "Other variables"):
        members = [v for v in variables.values() if GROUPS.get(v["causality"], "Other variables") == title]
        shown = members if everything else members[:MAX_ROWS]
        print(f"\n{title}: {len(members)}")
        if shown:
            headings = ["Name", "Type", "Unit", "Start", "Min", "Max", "Description"]
            rows = [[one_line(cell) for cell in _cells(each, everything)] for each in shown]
            (print_table if len(rows) <= MAX_ROWS else _print_aligned)(headings, rows)
        if len(shown) < len(members):
            print(f"...and {len(members) - len(shown)} more, which --all lists.")


@commands.command()
def init(
    plant: PlantName,
    out: Annotated[Path | None, Option(help="The task file; by default ./PLANT.toml.")] = None,
) -> None:
    """Write a commented task file to start from. Never overwrites one."""
    from fmu_env.workflow.init_task import init_task

    path = init_task(plant, out)
    print(f"Task: {path}")
    quoted = subprocess.list2cmdline([path]) if os.name == "nt" else shlex.quote(str(path))
    print(f"Review its guesses, then run: fmu-env check {quoted}")


@commands.command()
def check(
    task: Annotated[str, Argument(metavar="TASK", help="A task file, a built-in task or a run folder.")],
) -> None:
    """Test a plant and its task before training, and say what to change."""
    from fmu_env.workflow.check import check
    from fmu_env.workflow.inspect_plant import one_line

    faults = 0
    for verdict, topic, text in check(task):
        faults += verdict == "fault"
        first, *rest = map(one_line, f"{topic}: {text}".splitlines())
        print(f"{verdict:8}{first}", *(f"{'':8}{line}" for line in rest), sep="\n", flush=True)
    if faults:
        raise SystemExit(f"{task} has {faults} {'fault' if faults == 1 else 'faults'}.")


def _print_aligned(headings: list[str], rows: list[list[str]]) -> None:
    """Without folding long cells, which takes rich a millisecond for each row."""
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    print(
        "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in (headings, *rows))
    )


def _summary(facts: dict[str, Any]) -> list[str]:
    lines = [f"{facts['model']}: FMI {facts['fmi_version']}, from {facts['tool'] or 'an unnamed tool'}"]
    lines += [facts["description"]] if facts["description"] else []
    platforms = [*facts["platforms"], *(["C sources"] if facts["has_sources"] else [])]
    lines.append(f"Platforms: {', '.join(platforms) or 'none'}")
    lines += [
        f"{name}: {', '.join(flags) or 'no optional capability'}"
        for name, flags in facts["interfaces"].items()
    ]
    lines.append(f"Continuous states: {facts['continuous_states']}")
    times = {
        "fixed_step": "Fixed step",
        "default_step": "Default step",
        "default_start_time": "Default start time",
        "default_stop_time": "Default stop time",
    }
    return lines + [f"{title}: {facts[key]:.10g} s" for key, title in times.items() if facts[key]]


def _cells(variable: dict[str, Any], everything: bool) -> list[str]:
    aliases = variable["aliases"][: None if everything else MAX_ALIASES]
    more = len(variable["aliases"]) - len(aliases)
    also = f"(also {', '.join(aliases)}{f' and {more} more' if more else ''})" if aliases else ""
    numbers = ("" if variable[key] is None else f"{variable[key]:g}" for key in ("start", "min", "max"))
    items = ", ".join(f"{name} = {value}" for name, value in variable["items"].items())
    return [
        variable["name"],
        variable["type"],
        variable["unit"],
        *numbers,
        f"{variable['description']} {items} {also}",
    ]
