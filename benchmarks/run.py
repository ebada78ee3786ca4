"""Time each thing that users call, beside its peers, and print Markdown tables as they are measured.

Each section is a script beside this one, and runs in a process of its own. One that fails is reported, and
the others go on. Run it on a quiet Linux machine, with OpenModelica's `omc` on the PATH. The first time,
`inputs` takes some minutes to build plants and to install fmugym into the cache.
"""

import argparse
import platform
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil


class Section(NamedTuple):
    """A script with its arguments, at the full size and for --quick."""

    full: str
    quick: str | None = None
    minutes: float = 10


def own(script: str) -> Section:
    return Section(script, f"{script} --quick")


SECTIONS = {
    "inputs": own("cases.py"),
    "startup": own("startup.py"),
    "single-env": own("single_env.py"),
    "vector-envs": own("vector_envs.py"),
    "constraints": own("constraints.py"),
    "vehicles": Section("vehicles.py"),
    "untouched": Section("untouched.py", minutes=30),
    "training": own("training.py"),
    "sac-update": Section("sac_update.py --rounds 3"),
    "adp": Section("adp.py"),
    "commands": own("commands.py"),
    "scaling": own("scaling.py"),
}
ON_REQUEST = {
    "day-of-dp": Section("scaling.py --day-of-dp", minutes=30),
    "trivial-plant": Section("trivial_plant.py"),
    "time-to-good": Section("time_to_good.py --patience 40", minutes=30),
    "baselines": Section("baselines.py", minutes=240),
    "soak": Section("soak.py", minutes=60),
}


def run(name: str, line: str, minutes: float) -> bool:
    """Whether the section came to its end without a fault."""
    script, *arguments = line.split()
    print(f"\n## {name}\n\n`python benchmarks/{line}`\n", flush=True)
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, Path(__file__).with_name(script), *arguments]) as process:
        try:
            ending = f"It failed with status {status}" if (status := process.wait(60 * minutes)) else ""
        except subprocess.TimeoutExpired:
            ending, section = "It was stopped", psutil.Process(process.pid)
            for each in [section, *section.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
    print(
        f"\n{f'{ending} after' if ending else 'It took'} {time.perf_counter() - started:.0f} s.", flush=True
    )
    return not ending


def main() -> None:
    known = SECTIONS | ON_REQUEST
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    listed = f"by default {', '.join(SECTIONS)}; on request also {', '.join(ON_REQUEST)}"
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=listed)
    parser.add_argument("--quick", action="store_true", help="a small size, which only shows that it works")
    given = parser.parse_args()
    offered = [name for name in known if known[name].quick or not given.quick]
    if unknown := [name for name in given.sections if name not in offered]:
        parser.error(f"there is no section '{unknown[0]}' at this size. Choose from {', '.join(offered)}.")

    print(f"# Benchmarks\n\n{platform.platform()}, Python {platform.python_version()},", end=" ")
    print(f"{psutil.cpu_count()} cores under a load of {psutil.getloadavg()[0]:.1f}.")
    failed = []
    for name in given.sections or [name for name in SECTIONS if name in offered]:
        section = known[name]
        if not run(name, section.quick if given.quick and section.quick else section.full, section.minutes):
            failed.append(name)
    if failed:
        sys.exit(f"Failed, or missed a target: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
