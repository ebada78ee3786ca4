"""What the names in a task's expressions refer to, which depends on where the expression stands."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import Enum

from fmu_env.errors import TaskError, suggest
from fmu_env.task.cycles.trip import TICK, TIME, TRIP_DISTANCE, TRIP_DURATION, Trip
from fmu_env.task.expressions.parsing import Past, Scope
from fmu_env.task.expressions.tree import Node, Signal, Source, node, slot
from fmu_env.task.schema import TaskFile
from fmu_env.variables import Variable

MAX_LAG = 100
LAST_STEP = slot("last step")
OWN_NAMES = (
    "time",
    "dt",
    "pi",
    "true",
    "false",
    "last_step",
    "trip.duration",
    "trip.distance",
    "trip.progress",
)


class Moment(Enum):
    RESET = "before the plant is initialised"
    INPUT = "while the inputs of a tick are computed"
    SENSING = "while the sensors are read"
    DECISION = "when the controller decides"
    COMMAND = "when the controller has decided, and maps its actions to the plant's inputs"
    OUTCOME = "after a step"
    REWARD = "after a step, when it is known whether the episode ends"


IN_CONTROLLER = (Moment.DECISION, Moment.COMMAND)


def dwell_ticks(dwell: float | None, step: float) -> int:
    return max(math.ceil((dwell or 0) / step - 1e-9), 1)


def pending(name: str) -> Signal:
    """The command that is about to be given."""
    return slot(f"command {name}")


@dataclass
class Vocabulary:
    """The names of one task. It collects the cycle signals and random numbers that expressions ask for."""

    file: TaskFile
    variables: Mapping[str, Variable]
    trip: Trip
    mapped: Collection[str] = ()
    """The [inputs] that the controller computes from its actions."""
    cycle_signals: dict[Signal, Node] = field(default_factory=dict)
    between_ticks: dict[Signal, Node] = field(default_factory=dict)
    randoms: list[Signal] = field(default_factory=list)

    def scope(self, moment: Moment, **local: Node) -> Scope:
        return _TaskScope(self, moment, local)

    def find(self, name: str, others: tuple[str, ...] = ()) -> Variable:
        if name not in self.variables:
            raise TaskError(f"the plant has no variable '{name}'.{suggest(name, [*self.variables, *others])}")
        return self.variables[name]


class _TaskScope(Scope):
    def __init__(self, vocabulary: Vocabulary, moment: Moment, local: Mapping[str, Node]) -> None:
        file = vocabulary.file
        # Outside the controller, a sensor's name stands for the true value.
        true = {name: each.expr for name, each in file.sensors.items() if name not in vocabulary.variables}
        super().__init__(local, file.definitions if moment in IN_CONTROLLER else file.definitions | true)
        self._vocabulary, self._moment = vocabulary, moment

    def name(self, name: str, past: Past) -> Node:
        vocabulary = self._vocabulary
        if name in self.names:
            return self.names[name]
        if name in vocabulary.file.calibration:
            return Signal(Source.CALIBRATION, name)
        if name in vocabulary.file.sensors:
            return self.variable(name, past)
        own = (*OWN_NAMES, *(f"cycle.{signal}" for signal in vocabulary.trip.signal_names))
        if name in own and name in vocabulary.variables and name != "time":
            raise TaskError(
                f"'{name}' is ambiguous. Write var(\"{name}\") for the plant's variable, or task.{name}."
            )
        if name in vocabulary.variables and name != "time":
            return self.variable(name, past)
        if name.removeprefix("task.") in own or name.startswith("cycle."):
            return self._own(name.removeprefix("task."), past)
        others = *own, *self.definitions, *self.names, *vocabulary.file.sensors, *vocabulary.file.calibration
        return self.variable(vocabulary.find(name, others).name, past)

    def variable(self, name: str, past: Past) -> Node:
        file = self._vocabulary.file
        if name in file.sensors and self._moment in IN_CONTROLLER:
            return self._signal(Signal(Source.SENSOR, name), past)
        if not (variable := self._vocabulary.find(name)).is_number:
            raise TaskError(f"'{name}' is a {variable.type}, not a number.")
        if self._moment is Moment.RESET:
            raise TaskError(f"'{name}' has no value yet when parameters are set.")
        if self._moment is Moment.COMMAND and name in self._vocabulary.mapped and past == Past():
            raise TaskError(f"an input cannot use the input '{name}'. Share a term under [definitions].")
        if name in file.actions or name in self._vocabulary.mapped:
            if self._moment is Moment.COMMAND:
                issued = self._signal(Signal(Source.ACTION, name), past)
                return issued.ago(issued.lag - 1) if issued.lag else pending(name)
            if self._moment is Moment.INPUT and not past.prevs:
                raise TaskError(f"the command '{name}' is not known yet. The last one is prev({name}).")
            if self._moment in (Moment.INPUT, Moment.DECISION):
                # No new command exists yet, so the one that the plant holds is the previous one.
                past = past._replace(prevs=max(past.prevs - 1, 0))
            return self._signal(Signal(Source.ACTION, name), past)
        if name in file.inputs:
            if self._moment is Moment.INPUT and past == Past():
                raise TaskError(f"an input cannot use the input '{name}'. Share a term under [definitions].")
            return self._signal(Signal(Source.INPUT, name), past)
        return self._signal(Signal(Source.PLANT, name), past)

    def preview(self, name: str, seconds: float, past: Past) -> Node:
        if not name.startswith("cycle.") or seconds < 0:
            raise TaskError("preview() looks ahead in the cycle, as in preview(cycle.speed, 4).")
        column = name.removeprefix("cycle.")
        suffix = f"_in_{seconds:.12g}s".replace(".", "_") if seconds else ""
        signal = Signal(Source.CYCLE, f"cycle_{column}{suffix}")
        vocabulary, trip = self._vocabulary, self._vocabulary.trip
        vocabulary.cycle_signals[signal] = trip.sample(column, TIME + seconds)
        vocabulary.between_ticks[signal] = trip.sample(column, trip.time(TICK) + seconds, between_ticks=True)
        return self._signal(signal, past)

    def measured(self, name: str, past: Past) -> Node | None:
        if not (sensors := self._vocabulary.file.sensors):
            return None
        if name not in sensors:
            raise TaskError(f"there is no sensor '{name}'.{suggest(name, sensors)}")
        if self._moment in (Moment.RESET, Moment.INPUT, Moment.SENSING):
            raise TaskError(f"the sensors have no reading {self._moment.value}.")
        return self._signal(Signal(Source.SENSOR, name), past)

    def dwell_left(self, name: str, past: Past) -> Node:
        file = self._vocabulary.file
        if not (name in file.actions and file.actions[name].dwell):
            raise TaskError(f"dwell_left() takes an action with a `dwell`, and '{name}' is none.")
        if past != Past() or self._moment in (Moment.RESET, Moment.INPUT, Moment.SENSING):
            raise TaskError("dwell_left() has no past, and is not known to parameters, inputs or sensors.")
        is_timed = dwell_ticks(file.actions[name].dwell, file.plant.step) > 1
        return Signal(Source.DWELL, name) * file.plant.step if is_timed else node(0)

    def random(self) -> Node:
        if self._moment is not Moment.RESET:
            return super().random()
        randoms = self._vocabulary.randoms
        randoms.append(slot(f"random {len(randoms)}"))
        return randoms[-1]

    def _own(self, name: str, past: Past) -> Node:
        constants = {"dt": self._vocabulary.file.plant.step, "pi": math.pi, "true": 1, "false": 0}
        match name:
            case _ if name in constants:
                return node(constants[name])
            case "time":
                return self._signal(TIME, past)
            case "trip.duration":
                return TRIP_DURATION
            case "trip.progress":
                return self._signal(TIME, past) / TRIP_DURATION
            case "trip.distance":
                self._vocabulary.trip.sample("distance", TIME)
                return TRIP_DISTANCE
            case "last_step":
                if self._moment is not Moment.REWARD or past != Past():
                    raise TaskError("last_step is only known in the reward, and has no past.")
                return LAST_STEP
        return self.preview(name, 0, past)

    def _signal(self, signal: Signal, past: Past) -> Signal:
        lag = past.prevs + past.deltas
        if lag > MAX_LAG or (lag and self._moment is Moment.RESET):
            raise TaskError(f"'{signal.name}' has no value so far in the past.")
        return signal.ago(lag)
