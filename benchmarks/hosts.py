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
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import fmu_env
from fmu_env.envs.problem import Problem

EXAMPLES = Path(__file__).parents[1] / "examples"


class Row(NamedTuple):
    host: str
    step: str
    delay: float
    fuel_g: float
    soc: float


def with_delay(problem: Problem, ticks: int) -> Problem:
    file = problem.file
    plant = file.plant.model_copy(update={"delay": ticks})
    return problem.changed(plant=plant)


def in_host(script: str, *arguments: object) -> tuple[float, float]:
    printed = subprocess.check_output([sys.executable, EXAMPLES / script, *map(str, arguments)], text=True)
    fuel, soc = re.findall(r"Fuel (\S+) g, final SOC (\S+)", printed)[-1]
    return float(fuel), float(soc)


def rows(run: fmu_env.Run, folder: Path) -> Iterator[Row]:
    """First the env as the run was trained. Hosts that are not installed are left out."""
    delay = run.problem.file.plant.delay
    (result,) = fmu_env.evaluate(run, report=False)
    yield Row("The env", "1", delay, result["fuel_g"], result["soc_final"])
    fmu = fmu_env.export_controller(run, "native", out=folder, platforms=["host"])["native"]
    if not delay and shutil.which("omc"):
        yield Row(
            "omc", "Model Exchange", 0, *in_host("openmodelica/simulate.py", fmu, "--out", folder / "omc")
        )
    for substeps in (1,) if delay else (10, 1):
        step, arguments = 1 / substeps, (fmu, "--substeps", substeps)
        if not delay:
            yield Row("FMPy", f"{step:g}", 0, *in_host("cosimulate_with_fmpy.py", *arguments))
        if shutil.which("OMSimulator"):
            outcome = in_host("omsimulator/simulate.py", *arguments, "--out", folder / "oms")
            yield Row("OMSimulator", f"{step:g}", step, *outcome)
        if find_spec("libcosimpy"):
            yield Row("libcosim", f"{step:g}", step, *in_host("libcosim/simulate.py", *arguments))


def print_table(run: fmu_env.Run) -> None:
    file = run.problem.file
    with tempfile.TemporaryDirectory() as folder:
        table = list(rows(run, Path(folder)))
    print(f"\nTrained with `delay = {file.plant.delay}`:\n")
    print("| Host | Step, s | Delay, s | Fuel, g | Off by | Final SOC | Off by | Corrected fuel, g |")
    print("|---" + "|--:" * 7 + "|")
    for row in table:
        off_by = f"{100 * (row.fuel_g / table[0].fuel_g - 1):+.2f} %" if table[0].fuel_g else ""
        fuel = f"{row.fuel_g:,.1f} | {off_by}"
        soc = f"{row.soc:.4f} | {row.soc - table[0].soc:+.4f}"
        corrected = file.vehicle.corrected_cost(row.fuel_g, file.parameters["soc0"].value, row.soc)
        print(f"| {row.host} | {row.step} | {row.delay:g} | {fuel} | {soc} | {corrected:,.1f} |")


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
