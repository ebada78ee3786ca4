"""What an FMU says about itself. Reading it runs none of the FMU's code."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fmu_env.errors import PlantError
from fmu_env.fmi import archive
from fmu_env.variables import REAL_TYPES, TEXT_TYPES, Variable

MAX_SCALARS = 2_000_000


@dataclass(frozen=True)
class Description:
    path: Path
    model: Any
    """FMPy's model description."""

    @classmethod
    def read(cls, path: Path) -> "Description":
        return cls(path, archive.read_description(path))

    @cached_property
    def digest(self) -> str:
        return archive.digest(self.path)

    @cached_property
    def variables(self) -> dict[str, Variable]:
        declared = self.model.modelVariables
        if sum(math.prod(variable.shape or ()) for variable in declared) > MAX_SCALARS:
            raise PlantError(f"{self.path} declares more than {MAX_SCALARS:,} values, which is the limit.")
        return {scalar.name: scalar for variable in declared for scalar in self._scalars(variable)}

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

    @property
    def has_input_clocks(self) -> bool:
        return any(v.type == "Clock" and v.causality == "input" for v in self.model.modelVariables)

    @property
    def state_nominals(self) -> tuple[float, ...]:
        """The declared size of each continuous state, and of each element of one that is an array."""
        nominals: list[float] = []
        for derivative in (unknown.variable for unknown in self.model.derivatives):
            state = derivative.derivative
            declared = state and (state.nominal or getattr(state.declaredType, "nominal", None))
            nominals += [abs(float(declared or 1)) or 1.0] * math.prod(derivative.shape or ())
        return tuple(nominals)

    def experiment(self, attribute: str) -> float | None:
        """An attribute of the default experiment, where it is given and positive."""
        value = float(getattr(self.model.defaultExperiment, attribute, None) or 0)
        return value if value > 0 else None

    @property
    def fixed_step(self) -> float | None:
        """The step that co-simulation is bound to, where the FMU has one."""
        interface = self.model.coSimulation
        if interface is None:
            return None
        if float(interface.fixedInternalStepSize or 0) > 0:
            return float(interface.fixedInternalStepSize)
        return None if interface.canHandleVariableCommunicationStepSize else self.experiment("stepSize")

    def _scalars(self, variable: Any) -> Iterator[Variable]:
        def inherited(attribute: str) -> Any:
            return getattr(variable, attribute) or getattr(variable.declaredType, attribute, None)

        shape = variable.shape or ()
        try:
            starts = _start_values(variable, math.prod(shape))
            lowest, highest = _type_range(variable.type)
            minimum = max(float(inherited("min") or lowest), lowest)
            maximum = min(float(inherited("max") or highest), highest)
            items = {item.name: int(item.value) for item in getattr(variable.declaredType, "items", ())}
        except ValueError as error:
            raise PlantError(f"{self.path}: variable '{variable.name}' has a bad number: {error}") from None
        for element, index in enumerate(itertools.product(*(range(1, size + 1) for size in shape))):
            yield Variable(
                name=f"{variable.name}[{','.join(map(str, index))}]" if shape else variable.name,
                reference=variable.valueReference,
                type=variable.type,
                causality=variable.causality,
                variability=variable.variability,
                initial=variable.initial,
                start=starts[element],
                unit=inherited("unit") or "",
                description=variable.description or "",
                minimum=min(items.values(), default=minimum),
                maximum=max(items.values(), default=maximum),
                items=items,
                element=element,
                array_starts=starts if shape else (),
            )


def _start_values(variable: Any, count: int) -> tuple[float, ...]:
    words = [] if variable.type in TEXT_TYPES else (variable.start or "").lower().split()
    values = [float({"true": "1", "false": "0"}.get(word, word)) for word in words] or [0.0]
    # One start value stands for every element.
    return tuple(itertools.islice(itertools.cycle(values), count))


def _type_range(type_name: str) -> tuple[float, float]:
    if type_name == "Boolean":
        return 0.0, 1.0
    if type_name in (*REAL_TYPES, *TEXT_TYPES, "Enumeration"):
        return -math.inf, math.inf
    limits = np.iinfo("int32" if type_name == "Integer" else type_name.lower())
    return float(limits.min), float(limits.max)
