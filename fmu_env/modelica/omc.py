"""Running OpenModelica's compiler."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from fmu_env.errors import FmuEnvError


def modelica_string(text: str) -> str:
    """`text` as a Modelica string literal."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def run_omc(script: str, folder: Path) -> str:
    """Run an OpenModelica script in `folder`, and return what it printed."""
    (folder / "script.mos").write_text(script, encoding="utf-8")
    return run_program([str(find_omc()), "script.mos"], folder)


def run_program(command: list[str], folder: Path) -> str:
    result = subprocess.run(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )
    return result.stdout.strip()


def find_omc() -> Path:
    omc = shutil.which("omc")
    if omc is None:
        raise FmuEnvError(
            "Building an FMU needs OpenModelica, and 'omc' is not on PATH. Install it, for example with "
            "'micromamba install -c conda-forge openmodelica'. The built-in plants run without it."
        )
    return Path(omc).absolute()


def export_fmu(
    source: Path, name: str, folder: Path, *, binary: bool = True, libraries: Sequence[Path] = ()
) -> Path:
    """Have OpenModelica build the class `name` in `folder`, with a binary or with sources only."""
    stem = name.rpartition(".")[2]
    platforms = '{"static"}' if binary else 'fill("", 0)'
    messages = run_omc(
        f"""echo(false);
setCommandLineOptions("--fmiFlags=s:cvode");
{_loading(libraries)}loaded := loadFile({modelica_string(source.as_posix())});
print(getErrorString());
if not loaded then exit(1); end if;
built := buildModelFMU({name}, version="2.0", fmuType="me_cs", fileNamePrefix="{stem}",
  platforms={platforms});
errors := getErrorString();
print(errors);
// An unbalanced model may fail without a message.
if built == "" and errors == "" then print(checkModel({name})); end if;
""",
        folder,
    )
    fmu = folder / f"{stem}.fmu"
    if not fmu.is_file():
        raise FmuEnvError(f"OpenModelica could not build {name} from {source}:\n{_plain(messages)}")
    return fmu


def _loading(libraries: Sequence[Path]) -> str:
    """Each is a .mo file, or a folder of libraries. A library finds those that it uses beside it."""
    files = [each for each in libraries if each.is_file()]
    places = [each.parents[each.name == "package.mo"] if each in files else each for each in libraries]
    path = modelica_string("".join(f"{each.as_posix()}{os.pathsep}" for each in places))
    lines = [f"loadFile({modelica_string(each.as_posix())}, uses = false);\n" for each in files]
    return f"setModelicaPath({path} + getModelicaPath());\n{''.join(lines)}" if libraries else ""


def _plain(messages: str) -> str:
    """Each once and at its file and line, without those of omc's search for libraries online."""
    placed = re.sub(r"(?m)^\[(.+?):(\d+):\d+-\d+:\d+:\w+\] ", r"\1:\2: ", messages)
    lines = [
        each for each in placed.splitlines() if not re.search("Curl error|package index|Check of ", each)
    ]
    if re.search(r"Skipped loading package|Failed to load package|(Class|Import) \S+ not found", messages):
        lines.append("If the model uses a library, such as the standard one, name it with --library PATH.")
    return "\n".join(dict.fromkeys(filter(None, lines)))
