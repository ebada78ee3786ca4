"""Files that the manual's examples take the reader to have, by the name under which they appear."""

import os
import shutil
from pathlib import Path

import torch

import fmu_env

from . import commands
from .manual import CHECKOUT


def provide(text):
    """Makes those that the text names and that are neither there nor its own output."""
    for name, make in GIVENS.items():
        if name in text and f"--out {name}" not in text and not Path(name).exists():
            make(Path(name))


def _engine(path):
    commands.run(["fmu-env", "build", "examples/idle_speed/Engine.mo"])


def _package(path):
    tank = "model Tank output Real level(start = 1, fixed = true); equation der(level) = -level; end Tank;"
    path.mkdir()
    (path / "package.mo").write_text(f"package Plants {tank} end Plants;")


def _truck_policy(path):
    """An untrained network from the truck's observations to its flat actions."""
    with fmu_env.make("series-truck", flat=True) as env:
        (observed,), (commanded,) = env.observation_space.shape, env.action_space.shape
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Linear(observed, commanded), torch.nn.Tanh())
    torch.onnx.export(network.eval(), (torch.zeros(1, observed),), path, external_data=False)


def _short_study(path):
    Path("short.toml").write_text('task = "parallel-hev"\nevaluate.dp = false')
    fmu_env.study("short.toml", out=path)


GIVENS = {
    "Engine.fmu": _engine,
    "Plants": _package,
    "libraries": lambda path: path.symlink_to(Path(os.environ["OPENMODELICALIBRARY"]).resolve()),
    "policy.onnx": _truck_policy,
    "HHDDT_CRUISE.csv": lambda path: shutil.copy(CHECKOUT / "models/cycles/hwfet.csv", path),
    "runs/demo": lambda path: fmu_env.train("series-truck", out=path),
    "runs/parallel-hev-ppo": lambda path: fmu_env.train("parallel-hev", "ppo", out=path),
    "runs/short-study": _short_study,
}
