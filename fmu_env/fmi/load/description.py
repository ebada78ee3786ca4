"""What an FMU says about itself. Reading it runs none of the FMU's code."""

import gc
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import fmpy
import numpy as np

from fmu_env.cache import Entry
from fmu_env.errors import PlantError
from fmu_env.fmi.load import archive
from fmu_env.fmi.setup import Clock
from fmu_env.variables import REAL_TYPES, TEXT_TYPES, Variable

MAX_SCALARS = 2_000_000
KEPT_FROM_BYTES = 500_000
_LISTS_OF_VARIABLES = (
    *("modelVariables", "outputs", "derivatives"),
    *("clockedStates", "eventIndicators", "initialUnknowns"),
)


class Rate(NamedTuple):
    """A variable that is the derivative of a state."""

    name: str
    state: str
    state_reference: int


@dataclass(frozen=True)
class Description:
    path: Path
    model: Any
    """FMPy's model description, without its variables and their structure."""
    variables: dict[str, Variable]
    rates: tuple[Rate, ...]
    state_nominals: tuple[float, ...]
    """The declared size of each continuous state, and of each element of one that is an array."""
    input_clocks: tuple[Clock, ...]

    @classmethod
    def read(cls, path: Path) -> Description:
        xml = archive.description_xml(path)
        with _collector_paused():
            model, rows, *rest = _read(path) if len(xml) < KEPT_FROM_BYTES else _read_once(path, xml)
            return cls(path, model, {row[0]: Variable(*row) for row in rows}, *rest)

    @cached_property
    def digest(self) -> str:
        return archive.digest(self.path)

    @cached_property
    def aliases(self) -> dict[str, list[str]]:
        """One name for each value, with its other names. An input, an output or a top-level name is first."""
        named: dict[tuple[str, int, int], list[Variable]] = defaultdict(list)
        for each in self.variables.values():
            storage = "Integer" if each.type == "Enumeration" else each.type
            named[storage, each.reference, each.element].append(each)
        first = {}
        for group in named.values():
            best, *others = sorted(group, key=_prominence) if len(group) > 1 else group
            first[best.name] = [each.name for each in others]
        return {name: first[name] for name in self.variables if name in first}

    @property
    def interfaces(self) -> dict[str, Any]:
        """The interfaces on offer, by their short names."""
        offered = {"me": self.model.modelExchange, "cs": self.model.coSimulation}
        return {name: interface for name, interface in offered.items() if interface}

    @property
    def tool(self) -> str:
        return self.model.generationTool or ""

    def made_by(self, *tools: str) -> bool:
        return any(tool in self.tool.lower() for tool in tools)

    @property
    def from_openmodelica(self) -> bool:
        return self.made_by("openmodelica")

    def experiment(self, attribute: str) -> float | None:
        """An attribute of the default experiment, where it is given and positive."""
        value = float(getattr(self.model.defaultExperiment, attribute, None) or 0)
        return value if value > 0 else None

    @property
    def start_time(self) -> float:
        return float(getattr(self.model.defaultExperiment, "startTime", None) or 0)

    @property
    def fixed_step(self) -> float | None:
        """The step that co-simulation is bound to, where the FMU has one."""
        interface = self.model.coSimulation
        if interface is None:
            return None
        if float(interface.fixedInternalStepSize or 0) > 0:
            return float(interface.fixedInternalStepSize)
        return None if interface.canHandleVariableCommunicationStepSize else self.experiment("stepSize")


def _prominence(variable: Variable) -> tuple[bool, ...]:
    causality, name = variable.causality, variable.name
    return causality != "input", causality != "output", not variable.is_settable, name[0] == "_", "." in name


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Looking for garbage among so many new objects takes longer than making them."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()


def _read_once(path: Path, xml: bytes) -> tuple[Any, ...]:
    entry = Entry("description", fmpy.__version__, xml)
    if (facts := entry.read()) is None:
        facts = _read(path)
        if archive.description_xml(path) == xml:  # An export may have replaced the FMU meanwhile.
            entry.write(facts)
    return tuple(facts)


def _read(path: Path) -> tuple[Any, ...]:
    """The fields of a description after its path. Variables are rows, which load much faster."""
    model = archive.read_description(path)
    declared, derivatives = model.modelVariables, [unknown.variable for unknown in model.derivatives]
    if sum(math.prod(variable.shape or ()) for variable in declared) > MAX_SCALARS:
        raise PlantError(f"{path} declares more than {MAX_SCALARS:,} values, which is the limit.")
    rows: list[tuple[Any, ...]] = []
    nominals: list[float] = []
    try:
        for variable in declared:
            rows += _scalars(variable)
        for derivative in derivatives:
            variable = derivative.derivative or derivative
            nominal = derivative.derivative and _inherited(variable, "nominal")
            nominals += [abs(float(nominal or 1)) or 1.0] * math.prod(derivative.shape or ())
    except ValueError as error:
        raise PlantError(f"{path}: variable '{variable.name}' has a bad number: {error}") from None
    rates = tuple(
        Rate(each.name, state.name, state.valueReference)
        for each in derivatives
        if (state := each.derivative) and not each.shape
    )
    clocks = tuple(
        Clock(
            each.name,
            each.valueReference,
            each.intervalVariability or "triggered",
            float(each.intervalDecimal or 0) or None,
            float(each.shiftDecimal or 0),
        )
        for each in declared
        if each.type == "Clock" and each.causality == "input" and not each.alias
    )
    for name in _LISTS_OF_VARIABLES:
        setattr(model, name, [])
    return model, rows, rates, tuple(nominals), clocks


def _inherited(variable: Any, attribute: str) -> Any:
    return getattr(variable, attribute) or getattr(variable.declaredType, attribute, None)


def _scalars(variable: Any) -> Iterator[tuple[Any, ...]]:
    """The arguments of each element's `Variable`."""
    shape = variable.shape or ()
    starts = _start_values(variable, math.prod(shape))
    lowest, highest = _type_range(variable.type)
    items = {item.name: int(item.value) for item in getattr(variable.declaredType, "items", ())}
    minimum = min(items.values(), default=max(float(_inherited(variable, "min") or lowest), lowest))
    maximum = max(items.values(), default=min(float(_inherited(variable, "max") or highest), highest))
    kind = variable.valueReference, variable.type, variable.causality, variable.variability, variable.initial
    meaning = _inherited(variable, "unit") or "", variable.description or "", minimum, maximum, items
    text = (variable.start or "") if variable.type == "String" else ""
    for element, index in enumerate(itertools.product(*(range(1, size + 1) for size in shape))):
        name = f"{variable.name}[{','.join(map(str, index))}]" if shape else variable.name
        yield name, *kind, starts[element], *meaning, element, starts if shape else (), text


def _start_values(variable: Any, count: int) -> tuple[float, ...]:
    words = [] if variable.type in TEXT_TYPES else (variable.start or "").lower().split()
    values = [float({"true": "1", "false": "0"}.get(word, word)) for word in words] or [0.0]
    # One start value stands for every element.
    return tuple(itertools.islice(itertools.cycle(values), count))


@cache
def _type_range(type_name: str) -> tuple[float, float]:
    if type_name == "Boolean":
        return 0.0, 1.0
    if type_name in (*REAL_TYPES, *TEXT_TYPES, "Enumeration"):
        return -math.inf, math.inf
    limits = np.iinfo("int32" if type_name == "Integer" else type_name.lower())
    return float(limits.min), float(limits.max)
