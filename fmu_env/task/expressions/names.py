"""What the names in a task's expressions refer to, which depends on where the expression stands."""

import math
from collections.abc import Mapping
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
    DECISION = "when the controller decides"
    OUTCOME = "after a step"
    REWARD = "after a step, when it is known whether the episode ends"


@dataclass
class Vocabulary:
    """The names of one task. It collects the cycle signals and random numbers that expressions ask for."""

    file: TaskFile
    variables: Mapping[str, Variable]
    trip: Trip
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
        super().__init__(local, vocabulary.file.definitions)
        self._vocabulary, self._moment = vocabulary, moment

    def name(self, name: str, past: Past) -> Node:
        vocabulary = self._vocabulary
        if name in self.names:
            return self.names[name]
        own = (*OWN_NAMES, *(f"cycle.{signal}" for signal in vocabulary.trip.signal_names))
        if name in own and name in vocabulary.variables and name != "time":
            raise TaskError(
                f"'{name}' is ambiguous. Write var(\"{name}\") for the plant's variable, or task.{name}."
            )
        if name in vocabulary.variables and name != "time":
            return self.variable(name, past)
        if name.removeprefix("task.") in own or name.startswith("cycle."):
            return self._own(name.removeprefix("task."), past)
        return self.variable(vocabulary.find(name, (*own, *self.definitions, *self.names)).name, past)

    def variable(self, name: str, past: Past) -> Node:
        file = self._vocabulary.file
        if not (variable := self._vocabulary.find(name)).is_number:
            raise TaskError(f"'{name}' is a {variable.type}, not a number.")
        if self._moment is Moment.RESET:
            raise TaskError(f"'{name}' has no value yet when parameters are set.")
        if name in file.actions:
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
