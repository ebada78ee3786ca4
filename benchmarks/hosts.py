"""Fuel and final SOC of a run on the built-in truck, in the env and in each host, as a Markdown table.

python benchmarks/hosts.py RUN [--retrain FOLDER]
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import fmu_env
from fmu_env.envs.problem import Problem
from fmu_env.workflow.closed_loop import GraphController, drive
from fmu_env.workflow.figures import figures

ROOT = Path(__file__).parents[1]
Row = tuple[str, str, str, float, float]
"""The host, its step, the commands' delay, the fuel in grams and the final SOC."""


def with_delay(problem: Problem, ticks: int) -> Problem:
    file = problem.origin.file
    plant = file.plant.model_copy(update={"delay": ticks})
    return Problem(replace(problem.origin, file=file.model_copy(update={"plant": plant})))


def in_the_env(run: fmu_env.Run, delay: int) -> Row:
    result = figures("", drive(with_delay(Problem.load("series-truck"), delay), GraphController(run.graph())))
    return f"The env, `delay = {delay}`", "1", str(delay), result["fuel_g"], result["soc_final"]


def in_host(script: str, *arguments: object) -> tuple[float, float]:
    printed = subprocess.check_output([sys.executable, ROOT / script, *map(str, arguments)], text=True)
    fuel, soc = re.findall(r"Fuel (\S+) g, final SOC (\S+)", printed)[-1]
    return float(fuel), float(soc)


def rows(run: fmu_env.Run, folder: Path) -> Iterator[Row]:
    """First the env as the run was trained. Hosts that are not installed are left out."""
    trained = run.problem.origin.file.plant.delay
    yield in_the_env(run, trained)
    yield in_the_env(run, int(not trained))
    fmu = fmu_env.export_controller(run, "native", out=folder, platforms=["host"])["native"]
    if shutil.which("omc"):
        result = in_host("examples/openmodelica/simulate.py", fmu, "--out", folder / "omc")
        yield "omc, Model Exchange", "-", "0", *result
    for substeps in (10, 1):
        step, arguments = f"{1 / substeps:g}", (fmu, "--substeps", substeps)
        yield "FMPy, controller first", step, "0", *in_host("tests/export/hosts/in_fmpy.py", *arguments)
        if shutil.which("OMSimulator"):
            result = in_host("examples/omsimulator/simulate.py", *arguments, "--out", folder / "oms")
            yield "OMSimulator", step, step, *result
        if find_spec("libcosimpy"):
            yield "libcosim", step, step, *in_host("examples/libcosim/simulate.py", *arguments)


def print_table(run: fmu_env.Run) -> None:
    file = run.problem.origin.file
    with tempfile.TemporaryDirectory() as folder:
        table = list(rows(run, Path(folder)))
    print(f"\nTrained with `delay = {file.plant.delay}`:\n")
    print("| Host | Step, s | Delay, s | Fuel, g | Off by | Final SOC | Off by | Corrected fuel, g |")
    print("|---" + "|--:" * 7 + "|")
    *_, env_fuel, env_soc = table[0]
    for *labels, fuel, soc in table:
        numbers = [
            f"{fuel:,.1f}",
            f"{100 * (fuel / env_fuel - 1):+.2f} %",
            f"{soc:.4f}",
            f"{soc - env_soc:+.4f}",
        ]
        print(f"| {' | '.join([*labels, *numbers])} | {file.vehicle.corrected_fuel(fuel, soc):,.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run", type=fmu_env.Run, help="a run of the task series-truck")
    parser.add_argument("--retrain", type=Path, metavar="FOLDER", help="also train it with delay = 1, here")
    arguments = parser.parse_args()
    print_table(arguments.run)
    if arguments.retrain:
        record, problem = arguments.run.record, with_delay(arguments.run.problem, 1)
        options = {"seed": record.seed, "steps": record.steps, "settings": record.settings}
        print_table(fmu_env.train(problem, record.agent, out=arguments.retrain, resume=True, **options))


if __name__ == "__main__":
    main()
