"""Every baseline on every built-in vehicle and cycle, as the table of docs/baselines.md.

python benchmarks/baselines.py [TASK...]
"""

import sys
from pathlib import Path

import fmu_env
from fmu_env.report.figures import Figures
from fmu_env.task.cycles import builtin_cycles

VEHICLES = ("series-truck", "parallel-hev", "power-split", "fuel-cell", "battery-ultracap")
RIVALS = ("ecms", "mpc", "a-ecms", "rule")


def cell(result: Figures) -> str:
    gap = "invalid" if result["gap_to_dp_percent"] is None else f"{result['gap_to_dp_percent']:z.2f}"
    return f"{gap} ({result['soc_final']:.3f})"


def main(tasks: list[str]) -> None:
    print(
        "| Vehicle | Cycle | `dp` | Its model's error, % | "
        + " | ".join(f"`{name}`" for name in RIVALS)
        + " |"
    )
    print("|---|---|" + "--:|" * (2 + len(RIVALS)))
    for task in tasks:
        run = fmu_env.train(task, "dp", out=Path("runs", "baselines", task), resume=True, progress=False)
        for cycle in builtin_cycles():
            dp, *rivals = fmu_env.evaluate(run, cycle, against=RIVALS, report=False)
            error = dp["dp_model_error_percent"]
            cost = f"{dp['fuel_g']:,.1f} g" if "fuel_g" in dp else f"{dp['energy_j'] / 3600:,.1f} Wh"
            row = [f"`{task}`", cycle, f"{cost} ({dp['soc_final']:.3f})", f"{error:z.2f}", *map(cell, rivals)]
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(VEHICLES))
