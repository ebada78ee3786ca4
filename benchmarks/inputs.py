"""Plants, cycles and a run that nothing was tuned to. Each is generated once, and kept in the cache."""

import hashlib
import itertools
import shutil
import zipfile
from collections.abc import Callable
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

import fmu_env
from fmu_env.cache import cache_folder
from fmu_env.compiler import compile_library, host_platform
from fmu_env.envs.problem import Problem
from fmu_env.fmi.load.sources import FMI_HEADERS
from fmu_env.task.cycles import Cycle, save_cycle
from fmu_env.workflow.build import build

SOURCES = Path(__file__).with_name("plants")
TRUCK = "series-truck"
STEP, DAY = 0.1, 86_400
WIDE, STIFF, SLOW = 50_000, 300, 4_000_000
TASK = f"""
[plant]
fmu = "{{fmu}}"
step = {STEP}
duration = {200 * STEP}
[actions]
u = {{{{ min = -1, max = 1 }}}}
[observations]
y = "y"
[reward]
error = "-(y - 0.5)**2"
"""


def kept(name: str, recipe: object, fill: Callable[[Path], object]) -> Path:
    """The folder that `fill` wrote for this recipe."""
    folder = cache_folder("benchmarks") / f"{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]}"
    if not (folder / "complete").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        fill(folder)
        (folder / "complete").touch()
    return folder


def lag(variables: int = 3, inner_rate: int = 0) -> Path:
    """The task of plants/lag.c."""
    source = SOURCES / "lag.c"

    def fill(folder: Path) -> None:
        library = folder / f"Lag{host_platform().suffix}"
        flags = [f"-I{FMI_HEADERS}", f"-DVARIABLES={variables}", f"-DINNER_RATE={inner_rate}"]
        compile_library([source], library, flags=flags)
        with zipfile.ZipFile(folder / "Lag.fmu", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(library, f"binaries/{host_platform().fmi2_folder}/{library.name}")
            archive.writestr("modelDescription.xml", _lag_description(variables))
        (folder / "lag.toml").write_text(TASK.format(fmu="Lag.fmu"))

    recipe = source.read_text(), _lag_description(5), TASK, variables, inner_rate
    return kept("lag", recipe, fill) / "lag.toml"


def lag_response(commands: np.ndarray) -> np.ndarray:
    return _response(np.array([-1.0]), np.ones(1), commands)


def rod(states: int = STIFF) -> Path:
    """The task of plants/Rod.mo. OpenModelica builds it."""
    model = (SOURCES / "Rod.mo").read_text().replace(f"n = {STIFF}", f"n = {states}")

    def fill(folder: Path) -> None:
        (folder / "Rod.mo").write_text(model)
        build(str(folder / "Rod.mo"), folder)
        (folder / "rod.toml").write_text(TASK.format(fmu="Rod.fmu"))

    return kept("rod", (model, TASK), fill) / "rod.toml"


def rod_response(commands: np.ndarray, states: int = STIFF) -> np.ndarray:
    conduction = 0.1 * states**2
    rates, modes = np.linalg.eigh(
        conduction * (np.eye(states, k=1) + np.eye(states, k=-1) - 2 * np.eye(states))
    )
    return _response(rates, conduction * modes[0] * modes[states // 10 - 1], commands)


def trip(seconds: int) -> Path:
    """A cycle file: drives of random speeds and lengths between stops, over low hills."""
    random, speeds = np.random.default_rng(0), [np.zeros(1)]
    while sum(map(len, speeds)) <= seconds:
        time, top = np.arange(random.integers(120, 900)), random.uniform(8, 26)
        cruise = top + 1.5 * np.sin(time / random.uniform(8, 30))
        speeds += [np.minimum(cruise, np.minimum(0.35 * time, 0.6 * time[::-1])), np.zeros(20)]
    speed = np.concatenate(speeds)[: seconds + 1]
    cycle = Cycle(
        "trip", np.arange(seconds + 1.0), {"speed": speed, "grade": 0.008 * np.sin(speed.cumsum() / 900)}
    )
    path = cache_folder("benchmarks") / f"trip-{seconds}.csv"
    save_cycle(cycle, path)
    return path


def truck_run() -> Path:
    """A briefly trained controller of the built-in truck."""

    def fill(folder: Path) -> None:
        fmu_env.train(TRUCK, "ppo", steps=200_000, out=folder / "run", progress=False)

    truck = Problem.load(TRUCK)
    return kept("truck", (truck.file.path.read_text(), truck.plant.digest), fill) / "run"


def truck_controller() -> Path:
    """The native FMU of `truck_run`."""
    run = truck_run()

    def fill(folder: Path) -> None:
        fmu_env.export_controller(run, "native", out=folder, platforms=["host"])

    return next(kept("controller", run, fill).glob("*.fmu"))


def _response(rates: np.ndarray, gains: np.ndarray, commands: np.ndarray) -> np.ndarray:
    """The exact output after each tick, of a sum of first-order modes that start at rest."""
    decay, modes = np.exp(rates * STEP), np.zeros(len(rates))
    return np.array([(modes := decay * modes + (decay - 1) / rates * gains * u).sum() for u in commands])


def _lag_description(variables: int) -> bytes:
    """After `u`, `y` and `tau` come parameters and locals, named and described as a Modelica tool would."""
    root = Element("fmiModelDescription", fmiVersion="2.0", modelName="Lag", guid="{lag}")
    SubElement(root, "CoSimulation", modelIdentifier="Lag", canHandleVariableCommunicationStepSize="true")
    SubElement(SubElement(root, "UnitDefinitions"), "Unit", name="K")
    listed, structure = SubElement(root, "ModelVariables"), SubElement(root, "ModelStructure")
    SubElement(SubElement(structure, "Outputs"), "Unknown", index="2")
    SubElement(SubElement(structure, "InitialUnknowns"), "Unknown", index="2")

    references = itertools.count()

    def add(name: str, causality: str, description: str, **real: str) -> None:
        variability = "fixed" if causality == "parameter" else "continuous"
        attributes = {"name": name, "valueReference": str(next(references)), "description": description}
        scalar = SubElement(
            listed, "ScalarVariable", attributes, causality=causality, variability=variability
        )
        SubElement(scalar, "Real", real)

    add("u", "input", "Command", start="0")
    add("y", "output", "Response")
    add("tau", "parameter", "Time constant", start="1")
    for index in range(3, variables):
        part = f"building.floor[{index // 1000}].zone[{index % 1000 // 20}].wall{index % 20}"
        if index % 2:
            add(
                f"{part}.T_start",
                "parameter",
                "Initial temperature of the layer",
                start="0",
                unit="K",
                min="0",
            )
        else:
            add(f"{part}.port_a.T", "local", "Temperature at the port", unit="K", nominal="300")
    return tostring(root, encoding="utf-8", xml_declaration=True)
