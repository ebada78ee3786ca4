"""The command that runs a study. It imports its work only when it runs."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from fmu_env.errors import FmuEnvError

commands = typer.Typer()


@commands.command()
def study(
    file: Annotated[Path, Argument(metavar="STUDY.toml", help="A study file.")],
    out: Annotated[Path | None, Option(help="The study's folder; by default runs/STUDY-study.")] = None,
    jobs: Annotated[int | None, Option(min=1, help="Trials at a time; by default one for each core.")] = None,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Run the trials on this Ray cluster.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON alone.")] = False,
) -> None:
    """Train and compare many variants of a task. A stopped study goes on where it was."""
    from fmu_env.cli.output import print_json, print_table
    from fmu_env.studies.study import study

    done = study(file, out=out, jobs=jobs, ray=ray)
    if as_json:
        print_json({"results": done.results, "summary": done.summary, "fronts": done.fronts})
    else:
        headings = [", ".join(filter(None, heading)) for heading in done.table.headings]
        print_table(headings, done.table.rows, done.table.text_columns)
        print(
            f"\nEach figure is the mean of the valid runs (25th to 75th percentile).\nReport: {done.report}"
        )
    if done.failures:
        raise FmuEnvError(f"{len(done.failures)} of the trials failed. {done.report} says why.")
