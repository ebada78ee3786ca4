"""What a simulator needs in order to run a controller FMU."""

import os
import shlex
import sys
import sysconfig
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from fmu_env.compiler import platform_name


def advice(paths: Mapping[str, Path]) -> str:
    """Which of the files, keyed "native" and "pythonfmu", suits which simulator, and what it needs there."""
    lines = []
    if "native" in paths:
        lines += [
            f"{paths['native']} needs nothing on the host. Prefer it.",
            "  Model Exchange: a Modelica model (OpenModelica takes FMI 2 only), Dymola, Simulink.",
            "  Co-Simulation: OMSimulator, libcosim, PyFMI, FMPy.",
        ]
    if "pythonfmu" in paths:
        lines += [
            f"{paths['pythonfmu']} needs a Python with numpy and onnxruntime.",
            "  Co-Simulation only: FMPy, PyFMI, libcosim, OMSimulator. OpenModelica cannot import it.",
            *(f"  {line}" for line in _python_needs()),
        ]
    return "\n".join(lines)


def python_environment() -> dict[str, str]:
    """The environment variables with which a host that is not Python runs a pythonfmu FMU in this Python."""
    specs = [find_spec(package) for package in ("numpy", "onnxruntime")]
    folders = dict.fromkeys(str(Path(spec.origin).parents[1]) for spec in specs if spec and spec.origin)
    environment = {"PYTHONHOME": sys.base_prefix, "PYTHONPATH": os.pathsep.join(folders)}
    if sys.platform == "win32":
        environment["PATH"] = os.pathsep.join([sys.base_prefix, os.environ.get("PATH", "")])
    elif library := libpython():
        environment["LD_PRELOAD"] = str(library)
    return environment


def libpython() -> Path | None:
    """This Python's shared library on Linux. Some builds have none, and Debian packages it separately."""
    name = f"libpython{sysconfig.get_config_var('LDVERSION')}.so.1.0"
    folder = Path(sysconfig.get_config_var("LIBDIR") or sys.base_prefix)
    folders = (folder, folder / (sysconfig.get_config_var("MULTIARCH") or ""), Path(sys.base_prefix, "lib"))
    return next((place / name for place in folders if (place / name).is_file()), None)


def _python_needs() -> list[str]:
    if platform_name() not in ("linux64", "win64"):
        return ["pythonfmu has binaries for linux64 and win64 only, so simulators here cannot load it."]
    environment = python_environment()
    if platform_name() == "win64":
        environment["PATH"] = f"{sys.base_prefix};%PATH%"
        settings = [f'set "{name}={value}"' for name, value in environment.items()]
    elif "LD_PRELOAD" in environment:
        settings = [f"{name}={shlex.quote(value)} \\" for name, value in environment.items()]
        settings.append("OMSimulator system.ssp")
    else:
        return ["A host that is not Python needs a shared libpython, and this Python has none installed."]
    return ["Start a host that is not Python like this:", *(f"  {setting}" for setting in settings)]
