"""Everything that a process needs to run a plant. It is small, so it travels to workers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fmu_env.variables import Variable

type InterfaceName = Literal["me", "cs"]
type Isolation = Literal["shared", "library", "process"]
type Renewal = Literal["instantiate", "reload", "restart"]

DEFAULT_TOLERANCE = 1e-6
DEFAULT_TIMEOUT = 20.0
# OpenModelica's runtime takes one of about 1,000 thread keys each time that it is loaded.
MAX_LIBRARY_COPIES = 400


@dataclass(frozen=True)
class Wiring:
    """The variables that a task sets and reads, in the order of the exchange's columns."""

    step: float
    parameters: tuple[Variable, ...]
    inputs: tuple[Variable, ...]
    outputs: tuple[Variable, ...]
    texts: tuple[tuple[Variable, str], ...] = ()
    """String parameters with their values."""

    @property
    def widths(self) -> tuple[int, int, int]:
        return len(self.parameters), len(self.inputs), len(self.outputs)


@dataclass(frozen=True)
class Choices:
    """What the user decided about a plant. The probe finds the rest."""

    interface: InterfaceName | None = None
    substep: float | None = None
    tolerance: float | None = None
    repeatable: bool = True
    timeout: float = DEFAULT_TIMEOUT


@dataclass(frozen=True)
class Handling:
    """How to step, separate and reset the instances of one FMU, so that results are right."""

    interface: InterfaceName
    substeps: int = 1
    """Co-simulation steps to a tick; in Model Exchange, the fewest solver steps."""
    tolerance: float = DEFAULT_TOLERANCE
    isolation: Isolation = "library"
    """What instances cannot share: nothing, a loaded library, or a process."""
    resets: bool = False
    """Whether the FMU's own reset is exact."""
    renewal: Renewal = "reload"
    """What else gives a clean instance: instantiating, a new copy of the library, or a new process."""
    script: int = 0
    proved_ticks: int = 0
    """Which of the probe's scripts the plant could take, and for how long."""
    caveat: str = ""
    """What the probe could not prove, for the user."""

    @property
    def needs_workers(self) -> bool:
        """Whether even a single instance cannot live in the caller's process."""
        return self.isolation == "process" or (not self.resets and self.renewal != "instantiate")


@dataclass(frozen=True)
class Binary:
    """One interface of an unpacked FMU."""

    name: str
    digest: str
    folder: Path
    library: Path
    token: str
    fmi3: bool
    nominals: tuple[float, ...]
    """One for each continuous state that we integrate."""
    indicator_count: int
    event_mode: bool
    reports_steps: bool
    from_openmodelica: bool

    @property
    def state_count(self) -> int:
        return len(self.nominals)
