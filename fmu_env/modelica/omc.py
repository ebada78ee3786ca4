"""Running OpenModelica's compiler."""

import shutil
import subprocess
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


def export_fmu(source: Path, name: str, folder: Path, *, binary: bool = True) -> Path:
    """Have OpenModelica build the class `name` in `folder`, with a binary or with sources only."""
    stem = name.rpartition(".")[2]
    platforms = '{"static"}' if binary else 'fill("", 0)'
    messages = run_omc(
        f"""echo(false);
setCommandLineOptions("--fmiFlags=s:cvode");
loadFile({modelica_string(source.as_posix())});
print(getErrorString());
buildModelFMU({name}, version="2.0", fmuType="me_cs", fileNamePrefix="{stem}", platforms={platforms});
print(getErrorString());
""",
        folder,
    )
    fmu = folder / f"{stem}.fmu"
    if not fmu.is_file():
        raise FmuEnvError(f"OpenModelica could not build {name} from {source}:\n{messages}")
    return fmu
