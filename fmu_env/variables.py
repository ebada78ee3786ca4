"""A plant's variables, as tasks and the FMI layer both see them."""

import math
import re
from dataclasses import dataclass, field

REAL_TYPES = ("Real", "Float64", "Float32")
TEXT_TYPES = ("String", "Binary", "Clock")


@dataclass(frozen=True, slots=True)
class Variable:
    """One scalar. Each element of an FMI 3 array is a variable of its own, `name[1]` being the first."""

    name: str
    reference: int
    type: str
    causality: str
    variability: str
    initial: str | None = None
    start: float = 0.0
    unit: str = ""
    description: str = ""
    minimum: float = -math.inf
    maximum: float = math.inf
    items: dict[str, int] = field(default_factory=dict)
    """The names and values of an enumeration."""
    element: int = 0
    array_starts: tuple[float, ...] = ()
    """The start values of the whole array, which FMI 3 only sets at once."""
    text: str = ""
    """The start value of a String."""

    @property
    def is_number(self) -> bool:
        return self.type not in TEXT_TYPES

    @property
    def is_real(self) -> bool:
        return self.type in REAL_TYPES

    @property
    def is_fixed(self) -> bool:
        """Whether the value stays the same through an episode."""
        return self.variability in ("constant", "fixed", "tunable")

    @property
    def is_tunable(self) -> bool:
        """Whether it is a parameter that an importer may change during an episode."""
        return self.causality == "parameter" and self.variability == "tunable"

    @property
    def is_settable(self) -> bool:
        """Whether the value that an importer sets before initialisation is kept."""
        return (
            self.initial == "exact"
            and self.variability != "constant"
            and self.causality not in ("input", "structuralParameter")
            and self.type not in ("Binary", "Clock")
        )


def units_differ(first: str, second: str) -> bool:
    """Whether both are declared, and not just spelled differently, as N.m and Nm are."""
    first, second = (re.sub(r"[\s.*^·-]|^1$", "", unit).lower() for unit in (first, second))
    return bool(first and second) and first != second
