"""What a simulator needs in order to run a controller FMU."""

import os
import shlex
import sys
import sysconfig
import zipfile
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import fmpy

from fmu_env.compiler import platform_name
from fmu_env.export.plain_c import footprint_of
from fmu_env.export.variables import is_discrete


def advice(paths: Mapping[str, Path]) -> str:
    """The signals of the files, keyed "native" and "pythonfmu", and which file suits which simulator."""
    if source := paths.get("c"):
        name = source.stem
        calls = f"Call {name}_init once, and {name}_step at each sample."
        return f"{source}\n{source.with_suffix('.h')}\n  {calls}\n  {footprint_of(source)}"
    sections = [_signals(next(iter(paths.values())))]
    if "native" in paths:
        sections.append(_native(paths["native"], prefer=len(paths) > 1))
    if "pythonfmu" in paths:
        sections.append(
            [
                str(paths["pythonfmu"]),
                "  Needs a Python with numpy and onnxruntime on the host. FMI 2.",
                "  Co-Simulation only: FMPy, PyFMI, libcosim, OMSimulator. OpenModelica cannot import it.",
                *(f"  {line}" for line in _python_needs()),
            ]
        )
    return "\n\n".join("\n".join(section) for section in sections)


def _signals(path: Path) -> list[str]:
    description = fmpy.read_model_description(path, validate=False)
    step = float(description.defaultExperiment.stepSize)
    lines = [f"The controller samples every {step:g} s. Step a master at {step / 10:g} s or less."]
    for causality in ("input", "output", "parameter"):
        entries = [_entry(each) for each in description.modelVariables if each.causality == causality]
        if entries:
            lines.append(f"  {causality.capitalize() + 's:':12}{', '.join(entries)}")
    return lines


def _entry(variable: Any) -> str:
    unit = "" if variable.unit in (None, "1") else variable.unit
    if variable.causality == "parameter":
        value = variable.start if is_discrete(variable.type) else f"{float(variable.start):g}"
        return f"{variable.name} = {value} {unit}".rstrip() + " (tunable)" * (
            variable.variability == "tunable"
        )
    note = variable.type if is_discrete(variable.type) else unit
    return f"{variable.name} ({note})" if note else variable.name


def _native(path: Path, prefer: bool) -> list[str]:
    description = fmpy.read_model_description(path, validate=False)
    version = description.fmiVersion[0]
    with zipfile.ZipFile(path) as archive:
        folders = sorted({name.split("/")[1] for name in archive.namelist() if name.startswith("binaries/")})
    lines = [
        f"{path}{' (prefer this one)' * prefer}",
        f"  Needs nothing on the host. FMI {version}, with {' and '.join([*folders, 'its sources'])}.",
    ]
    if version == "3":
        return [*lines, "  For FMPy, Simulink and Dymola. OpenModelica takes FMI 2 only."]
    lines.append("  Co-Simulation: OMSimulator, libcosim, PyFMI, FMPy.")
    lines.append("  Model Exchange: a Modelica model in OpenModelica or Dymola, Simulink.")
    if any(variable.type == "Boolean" for variable in description.modelVariables):
        lines.append(
            "  OpenModelica 1.27 garbles Booleans, until you replace each Boolean_OMC with Integer_OMC"
        )
        lines.append("  in the model that importFMU writes.")
    return lines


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
