"""The six ablations of Jaleel et al. (arXiv 2508.04874). A stopped call goes on where it was.

python examples/studies/sasac/run.py           # a budget for two cores
python examples/studies/sasac/run.py --paper   # the paper's networks and budget
"""

import argparse
import json
import shutil
import tomllib
from pathlib import Path

import tomli_w

import fmu_env

HERE = Path(__file__).parent
COMMON = {
    "evaluate": {"dp": False},
    "report": {"figures": ["return", "soc_final", "fuel_corrected_g", "mpg"]},
}
ALSO_ON_US06 = "2456"
COLUMNS = {
    "Return": ("return", 1, 0),
    "Final SOC, %": ("soc_final", 100, 1),
    "Fuel, kg": ("fuel_corrected_g", 1e-3, 1),
}


def read(path: Path) -> dict:
    return tomllib.loads(path.read_text(encoding="utf-8"))


def study_table(path: Path, paper: bool, seeds: int | None) -> dict:
    table = read(path) | COMMON | (read(HERE / "paper_scale.toml") if paper else {})
    if paper or seeds:
        table["sweep"]["seeds"] = seeds or 3
    return table


def on_us06(run: Path) -> dict:
    """[evaluate] repeats all its cycles equally often, so this trip is driven apart."""
    if not (kept := run / "us06.json").exists():
        (figures,) = fmu_env.evaluate(run, "us06", repeat=21, report=False)
        kept.write_text(json.dumps(figures), encoding="utf-8")
    return json.loads(kept.read_text(encoding="utf-8"))


def spread(trials: list[dict]) -> str:
    """Unlike a study's report, this includes the trials that end outside the band."""
    cells = [f"{sum(trial['valid'] for trial in trials)} of {len(trials)} in the band"]
    for heading, (name, factor, digits) in COLUMNS.items():
        cells.append(f"{heading}: " + " ".join(f"{factor * trial[name]:.{digits}f}" for trial in trials))
    return " | ".join(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--paper", action="store_true", help="with the settings of paper_scale.toml")
    parser.add_argument("--only", default="123456", help="the studies' numbers; 4, 5 and 6 need 2, 4 and 5")
    parser.add_argument("--seeds", type=int, help="by default three, or as the study's file says")
    parser.add_argument("--jobs", type=int, help="trials at a time; by default one for each core")
    arguments = parser.parse_args()

    folder = Path("runs", "sasac-paper" if arguments.paper else "sasac")
    folder.mkdir(parents=True, exist_ok=True)
    for path in sorted(HERE.glob(f"[{arguments.only}]_*.toml")):
        table, out = study_table(path, arguments.paper, arguments.seeds), folder / path.stem
        (folder / path.name).write_text(tomli_w.dumps(table), encoding="utf-8")
        if path.stem == "3_context" and (folder / "2_pairings").exists() and not out.exists():
            # Half of its trials are those of study 2. A study keeps the trials that it finds.
            shutil.copytree(folder / "2_pairings", out)
        done = fmu_env.study(folder / path.name, out=out, jobs=arguments.jobs)
        print(f"{done.report}: {len(done.failures)} trials failed.")
        finished = [row for row in done.results if not row["error"]]
        for variant in dict.fromkeys(row["variant"] for row in finished):
            trials = [row for row in finished if row["variant"] == variant]
            print(f"  {variant}, 10 x HWFET | {spread(trials)}", flush=True)
            if path.name[0] in ALSO_ON_US06:
                print(f"  {variant}, 21 x US06 | {spread([on_us06(Path(row['run'])) for row in trials])}")


if __name__ == "__main__":
    main()
