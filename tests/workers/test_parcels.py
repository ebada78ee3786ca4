"""What travels to a cluster, and the mistakes that show without one."""

import socket
import sys
from types import SimpleNamespace

import pytest

import fmu_env
from fmu_env.cli.main import app
from fmu_env.envs.problem import Problem
from fmu_env.errors import RunError
from fmu_env.runs.task_copy import code_files
from fmu_env.workers import file_transfer
from fmu_env.workers.ray_actor import ClusterError

from support.plants import plant
from support.tasks import LAG_BODY, write_task


def refused(folder, address, message):
    with pytest.raises(ClusterError, match=message):
        fmu_env.train(write_task(folder, plant("lag")), out=folder / "run", ray=address)
    assert not (folder / "run").exists()


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    refused(tmp_path, "auto", r"fmu-env\[ray\]")


def test_a_wrong_address_never_reaches_ray(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", SimpleNamespace(is_initialized=lambda: False))
    for address in ("local", "", "127.0.0.1", "127.0.0.1:port"):
        refused(tmp_path, address, "is no address of a cluster")
    monkeypatch.setenv("RAY_ADDRESS", "local")
    refused(tmp_path, "auto", "is no address of a cluster")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        refused(tmp_path, f"127.0.0.1:{deaf.getsockname()[1]}", "No Ray cluster answers")


@pytest.mark.parametrize("command", [["train", "task.toml"], ["study", "study.toml"]])
def test_the_commands_pass_the_address_on(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "ray", SimpleNamespace(is_initialized=lambda: False))
    write_task(tmp_path, plant("lag"))
    (tmp_path / "study.toml").write_text('task = "task.toml"\nsweep.seeds = 1')
    with pytest.raises(ClusterError, match=r"nowhere.*is no address"):
        app([*command, "--ray", "nowhere"], standalone_mode=False)


def test_a_hook_takes_along_what_it_imports_and_no_more(tmp_path):
    needed = {
        "terms.py": "import json, runs\nimport helper\ndef cost(signals):\n    from tables import maps\n",
        "helper.py": "import terms\nfrom loose import part\n",
        "loose/part.py": "not Python at all",
        "tables/__init__.py": "",
        "tables/maps.csv": "1",
    }
    for name, text in (needed | {"other.py": "", "runs/old.py": "", "tables/__pycache__/x.pyc": ""}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    task = write_task(tmp_path, plant("lag"), LAG_BODY + 'mine = "terms:cost"')
    assert code_files(Problem.load(task), "ppo").keys() == needed.keys()


def test_files_arrive_as_they_were_and_too_many_are_refused(tmp_path, monkeypatch):
    (tool := tmp_path / "plant/resources/tool").parent.mkdir(parents=True)
    tool.write_bytes(b"\0\r\n")
    tool.chmod(0o755)
    paths = file_transfer.listed(tmp_path / "plant", "copy")
    file_transfer.write_files(file_transfer.read_files(paths).items(), tmp_path)
    assert file_transfer.File.read(tmp_path / "copy/resources/tool") == file_transfer.File.read(tool)
    monkeypatch.setattr(file_transfer, "MAX_BYTES", 2)
    with pytest.raises(RunError, match=r"The largest is .*tool"):
        file_transfer.read_files(paths)
