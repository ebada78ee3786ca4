"""Everything that a process needs to run a plant. It is small, so it travels to workers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from fmu_env.fmi.load.plant_files import PlantFile
from fmu_env.variables import Variable
from fmu_env.waveform import Waveforms

type InterfaceName = Literal["me", "cs"]
type Isolation = Literal["shared", "library", "process"]
type Renewal = Literal["instantiate", "reload", "restart"]
type Build = Literal["own", "compiled", "tuned"]
type TickEvents = Literal["before_inputs", "with_inputs", "previewed"]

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
    files: tuple[PlantFile, ...] = ()
    waveforms: Waveforms | None = None
    start_time: float = 0.0
    episode_ticks: int = 0

    @property
    def widths(self) -> tuple[int, int, int]:
        constants = self.waveforms.constant_count if self.waveforms else 0
        return len(self.parameters), len(self.inputs) + constants, len(self.outputs)


@dataclass(frozen=True)
class Choices:
    """What the user decided about a plant. The probe finds the rest."""

    interface: InterfaceName | None = None
    substep: float | None = None
    tolerance: float | None = None
    repeatable: bool = True
    timeout: float = DEFAULT_TIMEOUT
    may_loosen: bool = True
    """Whether the tolerance may be looser than the default, where that is accurate enough."""


@dataclass(frozen=True)
class SteppingPlan:
    """How to step, separate and reset the instances of one FMU, so that results are right."""

    interface: InterfaceName
    substeps: int = 1
    """Co-simulation steps to a tick; in Model Exchange, the fewest solver steps."""
    tolerance: float = DEFAULT_TOLERANCE
    implicit: bool = False
    """Whether the solver is implicit from the start, and not only once the plant proves stiff."""
    fixed_step: bool = False
    """Whether the FMU or the user prescribes the sub-step, so that it is never split or refined."""
    tick_events: TickEvents = "before_inputs"
    """When a time event at a tick is taken. If previewed, it also shows in that tick's outputs."""
    late_start: bool = True
    """Whether the plant can start at any time of the trip. If not, its own clock starts over."""
    build: Build = "own"
    """The FMU's own binary, or one from its sources, as they are or rewritten for speed."""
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
        renews_process = not self.resets and self.renewal != "instantiate"
        return self.isolation == "process" or renews_process or self.tick_events == "previewed"


class Clock(NamedTuple):
    """An input clock of FMI 3."""

    name: str
    reference: int
    variability: str
    interval: float | None
    shift: float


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
    clocks: tuple[Clock, ...]
    log_categories: tuple[str, ...] | None
    """Those to switch on: all if it is empty, and none if it is None."""

    @property
    def state_count(self) -> int:
        return len(self.nominals)
