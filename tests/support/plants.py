"""Small FMI 2 plants with known answers and known faults, compiled on first use.

Each is a variant of "lag": der(x) = (gain * u - x) / tau, y = x, x(0) = x0.
"""

import hashlib
import re
import tempfile
import zipfile
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import fmpy
import platformdirs
from filelock import FileLock

from fmu_env.compiler import compile_library, host_platform
from fmu_env.storage import replacing

SOURCES = Path(__file__).parent / "plant"
HEADERS = Path(fmpy.__file__).parent / "c-code"
CACHE = platformdirs.user_cache_path("fmu-env-tests")


@dataclass
class Variable:
    name: str
    causality: str
    start: object = None
    type: str = "Real"
    variability: str | None = None
    attributes: dict = field(default_factory=dict)

    def __post_init__(self):
        if self.causality in ("parameter", "calculatedParameter"):
            self.variability = self.variability or "fixed"
        self.variability = self.variability or ("continuous" if self.type == "Real" else "discrete")

    @property
    def accessor(self):
        return "Integer" if self.type == "Enumeration" else self.type


@dataclass
class Variant:
    interfaces: str = "both"
    variables: list = field(default_factory=list)


LAG = [
    Variable("u", "input", 0, attributes={"min": -1, "max": 1}),
    Variable("y", "output"),
    Variable("x", "local"),
    Variable("der(x)", "local"),
    Variable("tau", "parameter", 1, attributes={"unit": "s"}),
    Variable("gain", "parameter", 1),
    Variable("x0", "parameter", 0),
]
SAMPLED = ("held", "sum", "samples")
MODES = {"eco": 1, "normal": 2, "sport": 5}

VARIANTS = {
    # No fault. Its co-simulation is exact.
    "lag": Variant(),
    # Keeps its state in a C global, and does not say so. Alone in its library, it is "lag".
    "global_state": Variant(),
    # The same, but only after t = 500.
    "late_global_state": Variant(),
    # The same, but in an environment variable, which copies of the library share.
    "process_state": Variant(),
    # After fmi2Reset, x starts at x0 plus its last value. A new instance is clean.
    "stale_reset": Variant(),
    # fmi2Reset returns an error.
    "failing_reset": Variant(),
    # x starts at x0 plus the last x of any instance. Only a fresh copy of the library is clean.
    "stale_library": Variant(),
    # Forward Euler at 0.01 s. Declares that step, and refuses any other.
    "fixed_step": Variant("cs"),
    # Forward Euler at 0.01 s. Declares variable steps, and refuses all but multiples of 0.01 s.
    "fixed_step_multiples": Variant("cs"),
    # One Euler step for each fmi2DoStep, however long.
    "euler": Variant("cs"),
    # Takes as many Euler steps of 0.01 s as fit into each fmi2DoStep, and does not say so.
    "rounded_step": Variant("cs"),
    # Each fmi2DoStep, however long, moves x a tenth of the way to gain * u.
    "discrete": Variant("cs"),
    # "euler", which also counts its calls.
    "counting": Variant("cs", [Variable("calls", "output", type="Integer")]),
    # "euler", which aborts above `highest_u`, after `lifetime`, and at a start above `highest_x0`. Below
    # `lowest_u` it prints "the tank is empty" and returns an error.
    "fragile": Variant(
        "cs",
        [
            *(Variable(name, "parameter", 1e9) for name in ("highest_u", "lifetime", "highest_x0")),
            Variable("lowest_u", "parameter", -1e9),
        ],
    ),
    # Lorenz's system in x, v and w from (x0, 5, 20), with u added to der(x). One RK4 step for each call.
    "chaotic": Variant(variables=[Variable(name, "local") for name in ("v", "der(v)", "w", "der(w)")]),
    # Adds noise from the clock, up to 0.1 a second, to x.
    "noisy": Variant("cs"),
    # `fault`: 1 segfaults, 2 aborts, 3 hangs, 4 logs "valve 7 is stuck at 2.5 bar (inlet)" through a
    # format and returns an error, 5 makes y NaN with status OK, 6 ends the run.
    "faulty": Variant(variables=[Variable("fault", "input", 0, "Integer", attributes={"min": 0, "max": 6})]),
    # Touches and leaks 1 MiB at the start of each episode.
    "leaky": Variant(),
    # Prints to stdout and stderr and writes ./chatty.log, when instantiated and at each step.
    "chatty": Variant(),
    # Setting `gain` returns OK and is dropped. `unused` reads back but does nothing. rate = 1 / tau.
    "deaf_parameter": Variant(
        variables=[
            Variable("unused", "parameter", 0),
            Variable("rate", "calculatedParameter"),
            Variable("order", "local", 1, variability="constant"),
        ]
    ),
    # A second lag follows x: der(z) = (x - z) / 1e-6, y = z, z(0) = x0.
    "stiff": Variant("me", [Variable("z", "local"), Variable("der(z)", "local")]),
    # x drops to 0 on reaching `level`, so every ln 2 s at u = 1. `ticks` counts a time event each `period`.
    "events": Variant(
        "me",
        [
            Variable("level", "parameter", 0.5),
            Variable("period", "parameter", 0.3),
            Variable("crossed_at", "output", variability="discrete"),
            Variable("crossings", "output", type="Integer"),
            Variable("ticks", "output", type="Integer"),
        ],
    ),
    # Once a solver step ends with x above 0.5, it asks for an event, in which `gain` drops to 0.
    "step_event": Variant("me"),
    # "euler" for a tank: der(x) = u - 0.5 - relief, with relief = 300 * (x - 0.8) above 0.8.
    "relief_valve": Variant("cs"),
    # "euler" for der(x) = k * (u - x). k is 1e-4, but 19 once u has stayed near 0.3 for a second.
    "resonance": Variant("cs", [Variable("dwell", "local")]),
    # Adds 5 to u from 300 s on, by a clock that fmi2Reset leaves running.
    "stale_clock": Variant("cs"),
    # Its experiment starts on day 182, and `clock` shows its time.
    "july": Variant(variables=[Variable("clock", "output")]),
    # Starts at time 0, whatever it is told, and catches up in its first step.
    "ignored_start": Variant("cs"),
    # Fails at any other start time than 0.
    "refused_start": Variant("cs"),
    # Every 0.25 s from the start, `sum` gains 0.25 * `held`, `held` takes u, and `samples` counts. The first
    # sample waits for an event that it announces for the start time.
    "sampler": Variant("me", [Variable(name, "output", variability="discrete") for name in SAMPLED]),
    # "fixed_step", with y as it was before each step, as from Simulink.
    "fixed_step_late": Variant("cs"),
    # Reads `gain` from the file that `file` names. If that is empty, it needs gain_table.txt.
    "table": Variant(variables=[Variable("file", "parameter", "", "String")]),
    # `boost` multiplies `gain`.
    "tunable": Variant(variables=[Variable("boost", "parameter", 1, variability="tunable")]),
    # Needs the modelDescription.xml beside its resources.
    "self_reading": Variant("cs"),
    # der(x) = u, and der(area) = x.
    "integrator": Variant(variables=[Variable("area", "output"), Variable("der(area)", "local")]),
    # gear_out = gear + gear_offset; enabled_out = enabled xor inverted; label_length = bytes in label;
    # mode_out = mode if enabled else idle_mode; "bus.signal[1]" = 2 x + "load torque (N m)".
    "typed": Variant(
        variables=[
            Variable("gear", "input", 1, "Integer", attributes={"min": 1, "max": 4}),
            Variable("gear_offset", "parameter", 0, "Integer"),
            Variable("gear_out", "output", type="Integer"),
            Variable("enabled", "input", True, "Boolean"),
            Variable("inverted", "parameter", False, "Boolean"),
            Variable("enabled_out", "output", type="Boolean"),
            Variable("mode", "input", MODES["normal"], "Enumeration"),
            Variable("idle_mode", "parameter", MODES["eco"], "Enumeration"),
            Variable("mode_out", "output", type="Enumeration"),
            Variable("label", "parameter", "lag", "String"),
            Variable("label_length", "output", type="Integer"),
            Variable("load torque (N m)", "input", 0),
            Variable("bus.signal[1]", "output"),
        ]
    ),
}


@cache
def plant(name, interfaces=None):
    """The FMU of a variant. `interfaces` is "both", "me" or "cs"; by default, all that the variant has."""
    offered = VARIANTS[name].interfaces
    interfaces = interfaces or offered
    if interfaces not in (("both", "me", "cs") if offered == "both" else (offered,)):
        raise ValueError(f"the plant '{name}' cannot be built with interfaces='{interfaces}'")
    files = {
        f"sources/{source.name}": source.read_bytes() for source in (SOURCES / "fmi2.c", SOURCES / "model.h")
    }
    files["sources/variables.h"] = _header(name, interfaces).encode()
    files["modelDescription.xml"] = _description(name, interfaces)
    path = CACHE / hashlib.sha256(b"".join(files.values())).hexdigest()[:16] / f"{name}.fmu"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            _build(name, files, path)
    return path


def _build(name, files, path):
    with tempfile.TemporaryDirectory() as scratch, replacing(path) as draft:
        folder = Path(scratch)
        (folder / "sources").mkdir()
        for member, content in files.items():
            (folder / member).write_bytes(content)
        library = folder / f"{name}{host_platform().suffix}"
        compile_library([folder / "sources/fmi2.c"], library, flags=[f"-I{HEADERS}"])
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(library, f"binaries/{host_platform().fmi2_folder}/{library.name}")
            for member, content in files.items():
                archive.writestr(member, content)


def _numbered(name):
    """Each variable with its value reference. These count from 0 for each type, as in many real FMUs."""
    variables = LAG + VARIANTS[name].variables
    return [(v, sum(w.accessor == v.accessor for w in variables[:i])) for i, v in enumerate(variables)]


def _header(name, interfaces):
    variables = _numbered(name)
    macros = {variant.upper(): int(variant == name) for variant in VARIANTS}
    macros |= {"HAS_ME": int(interfaces != "cs"), "HAS_CS": int(interfaces != "me")}
    macros |= {"GUID": f'"{{{name}}}"', "SLOTS": len(variables)}
    macros |= {"V_" + re.sub(r"\W+", "_", v.name).strip("_"): reference for v, reference in variables}
    states = [v.name[4:-1] for v, _ in variables if v.name.startswith("der(")]
    macros["STATE_SLOTS"] = ", ".join(f"{{V_{state}, V_der_{state}}}" for state in states)
    for accessor in ("Real", "Integer", "Boolean", "String"):
        kinds = "".join(_kind(v) for v, _ in variables if v.accessor == accessor)
        macros[f"KINDS_{accessor}"] = f'"{kinds}"'
    macros["SET_START_VALUES"] = " ".join(
        f'strcpy(p->string[{reference}], "{v.start}");'
        if v.type == "String"
        else f"p->{v.accessor.lower()}[{reference}] = {v.start + 0};"
        for v, reference in variables
        if v.start is not None
    )
    return "".join(f"#define {key} {value}\n" for key, value in macros.items())


def _kind(variable):
    if variable.causality == "input":
        return "c" if variable.variability == "continuous" else "d"
    if variable.variability == "tunable":
        return "d"
    return "p" if variable.causality == "parameter" else "r"


def _description(name, interfaces):
    root = Element("fmiModelDescription", fmiVersion="2.0", modelName=name, guid=f"{{{name}}}")
    root.set("numberOfEventIndicators", str(int(name == "events")))
    if interfaces != "cs":
        SubElement(root, "ModelExchange", modelIdentifier=name)
    if interfaces != "me":
        variable_step = str(name not in ("fixed_step", "fixed_step_late")).lower()
        SubElement(
            root, "CoSimulation", modelIdentifier=name, canHandleVariableCommunicationStepSize=variable_step
        )
    for interface in root:
        SubElement(SubElement(interface, "SourceFiles"), "File", name="fmi2.c")
    SubElement(SubElement(SubElement(root, "UnitDefinitions"), "Unit", name="s"), "BaseUnit", s="1")
    if name == "typed":
        mode = SubElement(SubElement(root, "TypeDefinitions"), "SimpleType", name="Mode")
        items = SubElement(mode, "Enumeration")
        for item, value in MODES.items():
            SubElement(items, "Item", name=item, value=str(value))
    if name.startswith("fixed_step"):
        SubElement(root, "DefaultExperiment", startTime="0", stepSize="0.01")
    if name == "july":
        SubElement(root, "DefaultExperiment", startTime="15724800", stopTime="15811200")
    _describe_variables(root, _numbered(name))
    return tostring(root, encoding="utf-8", xml_declaration=True)


def _describe_variables(root, variables):
    index = {v.name: str(position) for position, (v, _) in enumerate(variables, start=1)}
    listed = SubElement(root, "ModelVariables")
    structure = SubElement(root, "ModelStructure")
    outputs, derivatives, initial = (
        SubElement(structure, tag) for tag in ("Outputs", "Derivatives", "InitialUnknowns")
    )
    for v, reference in variables:
        scalar = SubElement(listed, "ScalarVariable", name=v.name, valueReference=str(reference))
        scalar.attrib |= {"causality": v.causality, "variability": v.variability}
        value = SubElement(scalar, v.type, {key: str(value) for key, value in v.attributes.items()})
        if v.start is not None:
            value.set("start", str(v.start).lower())
        if v.type == "Enumeration":
            value.set("declaredType", "Mode")
        if v.name.startswith("der("):
            value.set("derivative", index[v.name[4:-1]])
            SubElement(derivatives, "Unknown", index=index[v.name])
        if v.causality == "output":
            SubElement(outputs, "Unknown", index=index[v.name])
        if v.start is None:
            SubElement(initial, "Unknown", index=index[v.name])
