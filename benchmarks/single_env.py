"""`make`, reset and step, beside fmugym and a hand-written FMPy env, on small and large plants.

The plant alone is its own co-simulation, stepped from C. Errors are against the closed form.
"""

import shutil
import tempfile
from functools import partial
from pathlib import Path

from cases import CASES, QUICK_CASES, TRUCK, Case, case
from controller_fmu import build_host, step_time
from fmpy_env import without_chatter
from measure import is_quick, pace, row, table

import fmu_env


def microseconds_alone(plant: Case, host: Path) -> float:
    fmu = Path(shutil.copy(plant.wiring["fmu"], host.parent))
    return step_time(host, fmu, len(plant.actions), {}, plant.wiring["step"])


def main() -> None:
    quick = is_quick(__doc__)
    seconds = 0.02 if quick else 1.0
    headings = ("Make, ms", "Reset, µs", "Step, µs", "Resets, to fmugym", "Steps, to fmugym", "Error")
    table("Plant", "Path", *headings, text=2)
    with tempfile.TemporaryDirectory() as scratch:
        build_host(host := Path(scratch, "host"))
        for name in QUICK_CASES if quick else CASES:
            with without_chatter():
                title, plant = case(name, quick)
                ours = partial(fmu_env.make, plant.task, flat=True)
                sides = {
                    "fmugym": plant.on_fmugym(seconds),
                    "FMPy by hand": (
                        pace(plant.by_hand, [*plant.commands], seconds),
                        plant.outputs_by_hand(),
                    ),
                    "`make`": (pace(ours, [*plant.actions], seconds), plant.outputs),
                }
            peer, _ = sides["fmugym"]
            for path, (each, outputs) in sides.items():
                times = 1e3 * each.make, 1e6 * each.reset, 1e6 * each.step
                row(title, path, *times, peer.reset / each.reset, peer.step / each.step, plant.error(outputs))
            if name != TRUCK:  # The host knows no drive cycle.
                alone = microseconds_alone(plant, host)
                row(title, "The plant alone", None, None, alone, None, 1e6 * peer.step / alone, None)


if __name__ == "__main__":
    main()
