"""Whole processes with warm caches: import, `--help`, `inspect`, and a script up to its first step."""

import json
import os
import sys
from pathlib import Path

import inputs
from cases import LAG, STIFF, TRUCK, WIDE, case, fmugym_python
from measure import Cost, command, is_quick, row, table

FIRST_STEP = """
import sys, fmu_env
env = fmu_env.{make}
env.reset()
env.step(env.action_space.sample())
"""
FIRST_STEP_BY_HAND = f"""
import json, sys
sys.path.insert(0, {str(Path(__file__).parent)!r})
import numpy
from fmpy_env import FmpyEnv
env = FmpyEnv(**json.loads(sys.argv[1]), ticks=1, action_size=1, reward=sum)
env.reset()
env.step(numpy.array(json.loads(sys.argv[2]), object))
"""


def main() -> None:
    quick = is_quick(__doc__)
    # An installed package has its bytecode.
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}

    def show(what: str, path: str, *words: object) -> None:
        costs: list[Cost] = sorted(command(*words, env=env) for _ in range(1 if quick else 3))
        row(what, path, costs[len(costs) // 2].seconds)

    python, ours = (sys.executable, "-c"), (sys.executable, "-m", "fmu_env")
    single, vector = (
        FIRST_STEP.format(make=make) for make in ("make(sys.argv[1])", "make_vec(sys.argv[1], 16)")
    )
    table("What", "Path", "Seconds", text=2)
    show("Import", "fmugym", fmugym_python(), "-c", "import fmugym")
    show("Import", "fmu-env", *python, "import fmu_env")
    show("`--help`", "fmu-env", *ours, "--help")
    for name in (LAG,) if quick else (TRUCK, WIDE, STIFF):
        title, plant = case(name, quick)
        if name != STIFF:
            show(
                f"{title}: describe", "`fmpy info`", sys.executable, "-m", "fmpy", "info", plant.wiring["fmu"]
            )
            show(f"{title}: describe", "`fmu-env inspect`", *ours, "inspect", plant.wiring["fmu"])
        inputs_at_rest = [0] * plant.commands.shape[1]
        what, given = f"{title}: first step", map(json.dumps, (plant.wiring, inputs_at_rest))
        with plant.fmugym_command(0) as (words, _):
            show(what, "fmugym", *words)
        show(what, "FMPy by hand", *python, FIRST_STEP_BY_HAND, *given)
        show(what, "`make`", *python, single, plant.task)
        if name == TRUCK:
            show(what, "`make_vec`, 16 envs", *python, vector, plant.task)
    if not quick:
        day = FIRST_STEP.format(make=f"make({inputs.TRUCK!r}, cycle=sys.argv[1], repeat=1)")
        show("Truck on a day-long cycle: first step", "`make`", *python, day, inputs.trip(inputs.DAY))


if __name__ == "__main__":
    main()
