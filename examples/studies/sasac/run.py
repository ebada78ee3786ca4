"""The six ablations of Jaleel et al. (arXiv 2508.04874). A stopped call goes on where it was.

python examples/studies/sasac/run.py           # a budget for two cores
python examples/studies/sasac/run.py --paper   # the paper's networks and budget
"""

import argparse
import tomllib
from pathlib import Path

import tomli_w

import fmu_env

HERE = Path(__file__).parent


def read(path: Path) -> dict:
    return tomllib.loads(path.read_text(encoding="utf-8"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--paper", action="store_true", help="with the settings of paper_scale.toml")
    parser.add_argument("--only", default="123456", help="the studies' numbers, as in 23")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, help="trials at a time; by default one for each core")
    arguments = parser.parse_args()

    folder = Path("runs", "sasac-paper" if arguments.paper else "sasac")
    folder.mkdir(parents=True, exist_ok=True)
    for path in sorted(HERE.glob(f"[{arguments.only}]_*.toml")):
        table = read(path) | (read(HERE / "paper_scale.toml") if arguments.paper else {})
        table["sweep"]["seeds"] = arguments.seeds
        (folder / path.name).write_text(tomli_w.dumps(table), encoding="utf-8")
        done = fmu_env.study(folder / path.name, out=folder / path.stem, jobs=arguments.jobs)
        print(f"{done.report}: {len(done.failures)} trials failed.", flush=True)


if __name__ == "__main__":
    main()
