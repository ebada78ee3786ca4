"""The ADP laws with their default settings: wall time to converge, weight error, and the policy's cost.

    python benchmarks/adp.py
    python benchmarks/adp.py --tasks adp-f16 --laws spi aci --seeds 5

The time is that of a whole `fmu-env train` command, from the start of Python to the written policy. With
several seeds, the worst of each figure counts. Exits with status 1 if a law on adp-nonlinear takes 30 s, or
on it or adp-f16 ends 0.01 from the exact weights.
"""

import argparse
import csv
import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import row, table

import fmu_env
from fmu_env.controllers.adp import AGENTS

MOST_SECONDS = {"adp-nonlinear": 30.0}
LARGEST_ERROR = {"adp-nonlinear": 0.01, "adp-f16": 0.01}
COLUMNS = ("Wall, s", "Learning, s", "Simulated, s", "Weight error", "Cost")


def measure(task: str, law: str, seed: int) -> tuple[float, ...]:
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder, "run")
        command = [sys.executable, "-m", "fmu_env", "train", task, "--agent", law, "--seed", str(seed)]
        started = time.perf_counter()
        result = subprocess.run([*command, "--out", run], capture_output=True, text=True)
        wall = time.perf_counter() - started
        if result.returncode:
            sys.exit(f"{law} on {task} with seed {seed}:\n{result.stderr}")
        with (run / "metrics.csv").open() as file:
            *_, last = csv.DictReader(file)
        logged = (float(last.get(name, "nan")) for name in ("seconds", "simulated_seconds", "weight_error"))
        return wall, *logged, -fmu_env.evaluate(run)[0]["return"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tasks", nargs="+", default=["adp-nonlinear"])
    parser.add_argument("--laws", nargs="+", default=[*AGENTS], choices=AGENTS)
    parser.add_argument("--seeds", type=int, default=1)
    arguments, missed = parser.parse_args(), False
    table("Task", "Law", *COLUMNS, text=2)
    for task in arguments.tasks:
        for law in arguments.laws:
            runs = [measure(task, law, seed) for seed in range(arguments.seeds)]
            wall, learning, simulated, error, cost = map(max, zip(*runs, strict=True))
            row(task, f"`{law}`", wall, learning, simulated, error, f"{cost:.7g}")
            missed |= wall >= MOST_SECONDS.get(task, math.inf) or error >= LARGEST_ERROR.get(task, math.inf)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
