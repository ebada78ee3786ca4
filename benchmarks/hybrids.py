"""An agent's gaps to DP on the unseen cycles, as the tables of docs/sdp.md.

python benchmarks/hybrids.py [TASK...] [--agent NAME] [--seeds N]

A task is built in, a file, or one of the models in plants/, which OpenModelica then builds.
"""

import argparse
from pathlib import Path
from statistics import mean

import inputs
from untouched import built

import fmu_env
from fmu_env.report.figures import Figures

BUILT_IN = ("parallel-hev", "power-split", "fuel-cell", "battery-ultracap", "series-truck")
PREVIEWS = ("parallel-hev-preview", "power-split-preview", "fuel-cell-preview")
MODELS = {"MslHybrid": "MslHybridBare.toml", "HybridVan": "HybridVan.toml"}
CYCLES = ("us06", "wltc_3b", "nedc")


def gap(results: list[Figures]) -> str:
    gaps = [each["gap_to_dp_percent"] for each in results]
    return f"{gaps.count(None)} invalid" if None in gaps else f"{mean(gaps):z.2f}"


def row(name: str, agent: str, seeds: int, cycles: list[str]) -> str:
    task = built(name, inputs.SOURCES / MODELS[name]) if name in MODELS else name
    by_seed, seconds = [], []
    for seed in range(seeds):
        out = Path("runs", "hybrids", f"{Path(name).name}-{agent}-{seed}")
        run = fmu_env.train(task, agent, seed=seed, out=out, resume=True, progress=False)
        seconds.append(run.checkpoint()["seconds"])  # type: ignore[index]
        by_seed.append(fmu_env.evaluate(run, cycles, against="dp", report=False)[: len(cycles)])
    by_cycle = [gap([*each]) for each in zip(*by_seed, strict=True)]
    every = [result for each in by_seed for result in each]
    error = max(abs(each["dp_model_error_percent"]) for each in every)
    means = *by_cycle, gap(every), ", ".join(map(gap, by_seed))
    cells = f"`{name}`", *means, f"{error:.2f}", f"{mean(seconds):.0f}"
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tasks", nargs="*", default=[*BUILT_IN, *PREVIEWS, *MODELS])
    parser.add_argument("--agent", default="sdp")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--cycle", action="append", help="in place of the three unseen ones")
    given = parser.parse_args()
    cycles = given.cycle or [*CYCLES]
    print(f"| Task | {' | '.join(cycles)} | Mean | By seed | DP's model error | Training, s |")
    print("|---|" + "--:|" * (len(cycles) + 4))
    for name in given.tasks:
        print(row(name, given.agent, given.seeds, cycles), flush=True)


if __name__ == "__main__":
    main()
