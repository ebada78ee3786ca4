"""A Ray cluster on this machine's loopback, whose nodes cannot open the caller's files."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from fmu_env.cache import cache_folder

NODE = Path(__file__).parent / "ray_node"
ACCESS = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
QUIET = {
    # Without this, Ray finds its own address by connecting a socket to a public DNS server.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
}
"""Both are for the nodes' and the caller's environment, before Ray is imported."""


class LocalCluster:
    def __init__(self, hidden):
        # The paths of Ray's sockets must be short.
        self.folder = Path(tempfile.mkdtemp(prefix="ray"))
        self._hidden, self._nodes, self.address = [str(hidden), tempfile.gettempdir()], {}, ""
        # It spares the nodes a compiler's run.
        shutil.copytree(cache_folder("logging"), self.folder / "cache/logging")
        self.start("head")

    def start(self, name):
        """The node's processes find its name in NODE_NAME, and the cluster's folder in NODE_SHARED."""
        if name in self._nodes:
            return
        (home := self.folder / name).mkdir(exist_ok=True)
        own = {
            "NODE_NAME": name,
            "NODE_SHARED": str(self.folder),
            "NODE_HIDDEN": json.dumps(self._hidden),
            "NODE_VISIBLE": json.dumps([str(self.folder)]),
            "FMU_ENV_CACHE": str(self.folder / "cache"),
            "PYTHONPATH": os.pathsep.join(filter(None, [str(NODE), os.environ.get("PYTHONPATH")])),
            "TMPDIR": str(home),
        }
        node = self._nodes[name] = subprocess.Popen(
            [sys.executable, NODE / "start.py", self.folder, self.address],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=home,
            env=os.environ | ACCESS | QUIET | own,
        )
        self.address = node.stdout.readline().strip()
        assert self.address.startswith("127.0.0.1:")

    def processes(self, name):
        root = psutil.Process(self._nodes[name].pid)
        return [root, *root.children(recursive=True)]

    def workers(self):
        """The processes of fmu-env's own, on all nodes."""
        found = []
        for process in (each for name in self._nodes for each in self.processes(name)):
            with suppress(psutil.NoSuchProcess):
                found += [process] if "fmu_env.workers.worker" in process.cmdline() else []
        return found

    def kill(self, name):
        """As a power cut would: no process gets to tell of another's end."""
        processes = self.processes(name)
        for act in (psutil.Process.suspend, psutil.Process.kill):
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    act(process)
        self._nodes.pop(name).communicate()

    def close(self):
        for name in reversed([*self._nodes]):
            self.kill(name)
        shutil.rmtree(self.folder, ignore_errors=True)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
