"""The one table of a controller's FMI variables, from which its XML, C, JSON and HTML are written."""

import math
import re
from collections import Counter
from dataclasses import dataclass

from fmu_env.controllers.interface import Interface, Port
from fmu_env.errors import FmuEnvError
from fmu_env.variables import REAL_TYPES

NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")

_FLOAT32_MAX = 3.4028234663852886e38
_FLOAT64_MAX = 1.7976931348623157e308
_EXACT = 2**53  # The graph works in float64, which holds every integer up to here.
_RANGES: dict[str, tuple[float, float]] = {
    "Real": (-_FLOAT64_MAX, _FLOAT64_MAX),
    "Float64": (-_FLOAT64_MAX, _FLOAT64_MAX),
    "Float32": (-_FLOAT32_MAX, _FLOAT32_MAX),
    "Boolean": (0, 1),
    "Integer": (-(2**31), 2**31 - 1),
    "Enumeration": (-(2**31), 2**31 - 1),
    **{f"Int{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (8, 16, 32)},
    **{f"UInt{bits}": (0, 2**bits - 1) for bits in (8, 16, 32)},
    "Int64": (-_EXACT, _EXACT),
    "UInt64": (0, _EXACT),
}


@dataclass(frozen=True)
class FmuVariable:
    port: Port
    reference: int
    """The value reference: the position among the inputs, parameters and outputs, in that order."""
    causality: str
    type: str
    """As this FMI version spells it."""
    start: float
    low: float
    high: float
    """Outputs are kept within `low` and `high`: the port's limits, or else its type's."""

    @property
    def discrete(self) -> bool:
        return is_discrete(self.type)

    @property
    def is_computed(self) -> bool:
        return self.causality in ("output", "local")

    @property
    def variability(self) -> str:
        if self.causality == "parameter":
            return "tunable" if self.port.is_tunable else "fixed"
        return "continuous" if self.causality == "input" and not self.discrete else "discrete"

    @property
    def unit(self) -> str:
        return "" if self.discrete else " ".join(self.port.unit.split())

    @property
    def limits(self) -> dict[str, str]:
        """The XML attributes `min` and `max`. Inputs have none, or hosts would stop at a breach."""
        if self.causality == "input" or self.type == "Boolean":
            return {}
        declared = {"min": (self.port.minimum, self.low), "max": (self.port.maximum, self.high)}
        return {key: self.literal(value) for key, (given, value) in declared.items() if given is not None}

    def literal(self, value: float) -> str:
        if self.type == "Boolean":
            return "true" if value else "false"
        return str(int(value)) if self.discrete else repr(value)


def is_discrete(fmi_type: str) -> bool:
    return fmi_type not in REAL_TYPES


def accessor(fmi_type: str, fmi_version: int) -> str:
    """The name of the FMI getter and setter for a type, after "Get" or "Set"."""
    if fmi_type == "Enumeration":
        return "Integer" if fmi_version == 2 else "Int64"
    return fmi_type


def variables(interface: Interface, fmi_version: int) -> list[FmuVariable]:
    groups = {"input": interface.inputs, "parameter": interface.parameters, "output": interface.outputs}
    ports = [
        (port, "local" if port.is_internal else kind) for kind, group in groups.items() for port in group
    ]
    for name, count in Counter(port.name for port, _ in ports).items():
        if count > 1:
            raise FmuEnvError(f"The controller has {count} signals named {name!r}, and FMI allows one.")
        if not name or NOT_XML.search(name) or re.search("[\t\n\r]", name):
            raise FmuEnvError(f"FMI does not allow the signal name {name!r}. Rename it in the plant.")
    return [_variable(port, index, causality, fmi_version) for index, (port, causality) in enumerate(ports)]


def _variable(port: Port, reference: int, causality: str, fmi_version: int) -> FmuVariable:
    if port.type not in _RANGES:
        raise FmuEnvError(f"The signal {port.name!r} is a {port.type}, and a controller needs numbers.")
    fmi_type = _spelling(port, fmi_version)
    ranges = [_RANGES[port.type], _RANGES[fmi_type]]
    if fmi_type == "Enumeration":
        ranges.append((min(port.items.values()), max(port.items.values())))
    low, high = max(pair[0] for pair in ranges), min(pair[1] for pair in ranges)
    if causality != "input":
        low = low if port.minimum is None else max(low, port.minimum)
        high = high if port.maximum is None else min(high, port.maximum)
    if is_discrete(fmi_type):
        low, high = math.ceil(low), math.floor(high)
    if low > high:
        raise FmuEnvError(f"No {port.type} lies within the limits of {port.name!r}.")
    start = min(max(port.start if math.isfinite(port.start) else 0, low), high)
    if fmi_type == "Enumeration":
        start = min(port.items.values(), key=lambda value: abs(value - start))
    start = round(start) if is_discrete(fmi_type) else start
    return FmuVariable(port, reference, causality, fmi_type, float(start), float(low), float(high))


def _spelling(port: Port, fmi_version: int) -> str:
    if port.type == "Boolean" or (port.type == "Enumeration" and port.items):
        return port.type
    if fmi_version == 2:
        return "Integer" if is_discrete(port.type) else "Real"
    return {"Real": "Float64", "Integer": "Int32", "Enumeration": "Int32"}.get(port.type, port.type)
