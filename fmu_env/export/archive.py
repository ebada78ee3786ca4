"""What both kinds of controller FMU share: the description, the documentation and the zip file."""

import hashlib
import importlib.metadata
import json
import re
import uuid
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import jinja2
from fmpy.model_description import BaseUnit

from fmu_env.controllers.interface import Interface
from fmu_env.errors import FmuEnvError
from fmu_env.export.graphs.graph import Graph
from fmu_env.export.variables import NOT_XML, FmuVariable, accessor, variables
from fmu_env.fmi.load.archive import read_description
from fmu_env.storage import replacing
from fmu_env.task.cycles.trip import TRIP_DURATION

SHELL = Path(__file__).with_name("shell")
ORIGIN_FILE = "documentation/origin.json"

_BASE_UNIT = ("kg", "m", "s", "A", "K", "mol", "cd", "rad", "factor", "offset")


@dataclass(frozen=True)
class FmuModel:
    """What the templates know of an FMU."""

    identifier: str
    guid: str
    native: bool
    fmi_version: int
    interface: Interface
    variables: list[FmuVariable]
    tool: str
    base_units: dict[str, dict[str, str]]
    """The attributes of each unit's `BaseUnit`, where they are known."""

    def having(self, causality: str) -> list[FmuVariable]:
        return [variable for variable in self.variables if variable.causality == causality]

    @property
    def signal_count(self) -> int:
        return len(self.interface.inputs) + len(self.interface.parameters)

    @property
    def trip_duration(self) -> int:
        """The value reference of that parameter, or -1."""
        named = (each for each in self.having("parameter") if each.port.name == TRIP_DURATION.name)
        return next((each.reference for each in named), -1)

    @property
    def time_name(self) -> str:
        """FMI 3 needs a variable for time, under a name that no port has."""
        name = "time"
        while any(variable.port.name == name for variable in self.variables):
            name += "_"
        return name


def describe(graph: Graph, path: Path, *, native: bool, fmi_version: int, plant: Path | None) -> FmuModel:
    tool = f"fmu-env {importlib.metadata.version('fmu-env')}"
    if not native:
        tool += f" with PythonFMU {importlib.metadata.version('pythonfmu')}"
    digest = hashlib.sha256(graph.onnx + f"{tool} {fmi_version}".encode()).digest()
    guid = f"{{{uuid.UUID(bytes=digest[:16])}}}"
    table = variables(graph.interface, fmi_version)
    units = _base_units(plant) if plant else {}
    return FmuModel(model_identifier(path), guid, native, fmi_version, graph.interface, table, tool, units)


def _base_units(plant: Path) -> dict[str, dict[str, str]]:
    """The plant's own definitions: OMSimulator connects only equal units, and exporters differ."""
    plain = BaseUnit()
    return {
        unit.name: {
            key: str(value) for key in _BASE_UNIT if (value := getattr(base, key)) != getattr(plain, key)
        }
        for unit in read_description(plant).unitDefinitions
        if (base := unit.baseUnit)
    }


def model_identifier(path: Path) -> str:
    """The file's name as a C identifier, since it names the library and prefixes the FMI functions."""
    name = re.sub("[^A-Za-z0-9]+", "_", path.stem).strip("_")
    return name if name[:1].isalpha() else f"controller_{name}".rstrip("_")


def render(template: str, model: FmuModel, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=jinja2.select_autoescape(["xml.j2", "html.j2"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(c_string=_c_string, c_type=_c_type, remark=_remark, accessor=accessor)
    return NOT_XML.sub(" ", environment.get_template(f"{template}.j2").render(model=model, **values))


def _c_string(text: str) -> str:
    """A C literal in which all but plain characters are octal escapes."""
    plain = re.sub(rb"[^\w .{}-]", lambda match: b"\\%03o" % match[0][0], text.encode())
    return f'"{plain.decode()}"'


def _c_type(variable: FmuVariable) -> str:
    """For a type of FMI 3."""
    named = {"Float64": "double", "Float32": "float", "Boolean": "bool", "Enumeration": "int32_t"}
    return named.get(variable.type, f"{variable.type.lower()}_t")


def _remark(variable: FmuVariable) -> str:
    """Its name, unit, limits and items, with nothing that could end a comment in C."""
    items = (f"{value} is {name}" for name, value in variable.port.items.items())
    limits = (f"{key} {value}" for key, value in variable.limits.items())
    text = ", ".join(filter(None, (variable.port.name, variable.unit, *limits, *items)))
    return re.sub(r"[^\w .,()\[\]/%^+-]", " ", text, flags=re.ASCII)


@cache
def licence(package: str, name: str = "LICENSE") -> bytes:
    """The text of a licence file that an installed package lists under a path ending in `name`."""
    files = importlib.metadata.files(package) or []
    return next(file for file in files if file.as_posix().endswith(f"/{name}")).read_binary()


def write_archive(
    path: Path, model: FmuModel, files: Mapping[str, str | bytes], licences: dict[str, bytes]
) -> None:
    """Write an FMU of `files`, its description and its documentation. Equal contents give equal bytes."""
    folder = "documentation/licenses"
    contents = {
        "modelDescription.xml": render(f"fmi{model.fmi_version}.xml", model),
        "documentation/index.html": render("index.html", model),
        ORIGIN_FILE: json.dumps(model.interface.origin, indent=1),
        f"{folder}/license.txt": render("license.txt", model, parts=licences),
        **{f"{folder}/{part}.txt": text for part, text in licences.items()},
        **files,
    }
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
            for name, content in contents.items():
                entry = zipfile.ZipInfo(name)
                entry.external_attr = (0o100755 if name.startswith("binaries/") else 0o100644) << 16
                archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    except OSError as error:
        raise FmuEnvError(f"Cannot write {path}: {error.strerror}.") from error
