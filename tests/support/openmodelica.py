"""OpenModelica's own simulation of the truck, as a reference that involves no FMU."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pytest

from fmu_env.modelica.library import LIBRARY
from fmu_env.modelica.omc import modelica_string, run_omc

needs_omc = pytest.mark.skipif(shutil.which("omc") is None, reason="OpenModelica's omc is not on PATH")
needs_msl = pytest.mark.skipif(
    not (shutil.which("omc") and any(Path(os.environ.get("OPENMODELICALIBRARY", "-")).glob("Modelica*"))),
    reason="omc is missing, or OPENMODELICALIBRARY names no Modelica Standard Library",
)

START_VALUES = {"v_ref": 0, "a_ref": 0, "grade": 0, "engine_on": 0, "engine_speed": 130, "engine_torque": 0}

# The commands sit in a C table, since OpenModelica makes a variable of each element of an array.
_BENCH = """
model Bench
  function command
    input Integer row;
    input Integer column;
    output Real value;
  external "C" value = command(row, column) annotation(Include = "#include \\"commands.h\\"");
  end command;
  Integer row(start = 0, fixed = true);
  Powertrain.Vehicles.SeriesTruck truck({modifiers});
equation
  when sample(0, 1) then
    row = pre(row) + 1;
  end when;
end Bench;
"""


def simulate_truck(
    commands: Mapping[str, np.ndarray], folder: Path, parameters: Mapping[str, float] | None = None
) -> dict[str, np.ndarray]:
    """Simulate n seconds, holding element k of each command from time k to k + 1.

    Inputs left out keep their start values. Returns `time` and the truck's top-level variables at the
    n + 1 times 0, 1, ..., n, each as it is before the command of that time takes effect.
    """
    if unknown := commands.keys() - START_VALUES.keys():
        raise KeyError(f"The truck has no inputs {sorted(unknown)}")
    columns = [commands.get(name, start) for name, start in START_VALUES.items()]
    held = np.column_stack(np.broadcast_arrays(*columns)).astype(float)
    seconds = len(held)
    table = np.vstack([list(START_VALUES.values()), held, held[-1]])
    rows = ",\n".join("{" + ", ".join(map(repr, row)) + "}" for row in table.tolist())

    modifiers = [
        f"{name} = command(row, {column})" + (" > 0.5" if name == "engine_on" else "")
        for column, name in enumerate(START_VALUES)
    ]
    modifiers += [f"{name} = {float(value)!r}" for name, value in (parameters or {}).items()]

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "commands.h").write_text(
        f"static const double commands[][{len(START_VALUES)}] = {{{rows}}};\n"
        "static double command(int row, int column) { return commands[row][column]; }\n"
    )
    (folder / "Bench.mo").write_text(_BENCH.format(modifiers=", ".join(modifiers)))
    (folder / "Bench_res.csv").unlink(missing_ok=True)
    messages = run_omc(
        f"""setCommandLineOptions("--preOptModules-=resolveLoops");
loadFile({modelica_string((LIBRARY / "package.mo").as_posix())});
loadFile("Bench.mo");
simulate(Bench, stopTime={seconds}, numberOfIntervals={seconds}, tolerance=1e-10, outputFormat="csv",
         variableFilter="truck[.][a-z_]+");
getErrorString();
""",
        folder,
    )
    if "The simulation finished successfully" not in messages:
        raise RuntimeError(messages)

    with (folder / "Bench_res.csv").open() as file:
        names = [name.strip('"').removeprefix("truck.") for name in file.readline().strip().split(",")]
        values = np.loadtxt(file, delimiter=",")
    before_events = np.searchsorted(values[:, 0], np.arange(seconds + 1) - 1e-6)
    return dict(zip(names, values[before_events].T, strict=True))
