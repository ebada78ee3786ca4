"""The tables of docs/sequence-agents.md.

python benchmarks/sequence_agents.py gaps HHDDT_CRUISE.csv   # trains into runs/sequence, and resumes
python benchmarks/sequence_agents.py steps                   # native FMUs, from a C host. Runs on Linux.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import mean

from controller_fmu import build_host, step_time

import fmu_env
from fmu_env.report.figures import Figures

AGENTS = ("sac-ffn", "sac-gru", "sac-dt")
PAPER_SIZE = {"context": 100, "width": 128, "heads": 4, "hidden": [128, 128]}
TIMED = (("sac-gru", {}), ("sac-dt", {}), ("sac-dt", PAPER_SIZE), ("sac-gru", PAPER_SIZE | {"layers": 2}))


def row(name: str, trip: str, results: list[Figures], dp: Figures) -> str:
    """Means over the seeds. The raw gap is in MPG, as published, and the corrected one in fuel."""
    soc, mpg = (mean(each[key] or float("nan") for each in results) for key in ("soc_final", "mpg"))
    gaps = [each["gap_to_dp_percent"] for each in results]
    each_seed = ", ".join("invalid" if gap is None else f"{gap:z.2f}" for gap in gaps)
    corrected = each_seed if None in gaps or len(gaps) == 1 else f"{mean(gaps):z.2f} ({each_seed})"
    raw = 100 * (mpg / (dp["mpg"] or float("nan")) - 1)
    return f"| {trip} | `{name}` | {100 * soc:.2f} | {mpg:.2f} | {raw:+z.2f} | {corrected} |"


def gaps(hhddt: Path, seeds: int, budget: int | None) -> None:
    def trained(agent: str, seed: int) -> fmu_env.Run:
        out = Path("runs", "sequence", f"{agent}-{seed}")
        given = None if agent == "dp" else budget
        return fmu_env.train(
            "series-truck", agent, seed=seed, steps=given, out=out, resume=True, progress=False
        )

    runs = {agent: [trained(agent, seed) for seed in range(seeds)] for agent in AGENTS}
    every_run = [run for group in runs.values() for run in group]
    print("| Trip | Controller | Final SOC, % | MPG | Raw gap, % | Corrected gap, % |")
    print("|---|---|--:|--:|--:|--:|")
    for cycle, repeat in (("hwfet", 10), ("us06", 21), (hhddt, 5)):
        dp, *results = fmu_env.evaluate(
            trained("dp", 0), [cycle], repeat=repeat, against=every_run, report=False
        )
        trip = f"{dp['cycle']}, {repeat} laps"
        print(row("dp", trip, [dp], dp))
        for agent in AGENTS:
            print(row(agent, trip, [each for each in results if each["controller"] == agent], dp), flush=True)


def steps(samples: int) -> None:
    """A step takes as long with any weights, so these are hardly trained."""
    brief = {"warm_up": 50, "batch": 1, "updates_per_step": 1, "num_envs": 2, "critic": "ffn"}
    print("| Agent | Settings | µs a step |\n|---|---|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        host, task = Path(scratch, "host"), Path(scratch, "truck.toml")
        build_host(host)
        task.write_text('extends = "series-truck"\nscenario.repeat = 1', encoding="utf-8")
        for number, (agent, size) in enumerate(TIMED):
            out = Path(scratch, f"run{number}")
            run = fmu_env.train(task, agent, steps=100, settings=brief | size, out=out, progress=False)
            fmu = fmu_env.export_controller(run, "native", platforms=["host"])["native"]
            print(
                f"| `{agent}` | {size or 'default'} | {step_time(host, fmu, samples, {}):.1f} |", flush=True
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    tables = parser.add_subparsers(dest="table", required=True)
    trips = tables.add_parser("gaps")
    trips.add_argument("hhddt", type=Path, help="the HHDDT cruise cycle")
    trips.add_argument("--seeds", type=int, default=3)
    trips.add_argument("--steps", type=int, help="for each training; by default the task's")
    tables.add_parser("steps").add_argument("--samples", type=int, default=500, help="in each of five rounds")
    arguments = parser.parse_args()
    if arguments.table == "gaps":
        gaps(arguments.hhddt, arguments.seeds, arguments.steps)
    else:
        steps(arguments.samples)


if __name__ == "__main__":
    main()
