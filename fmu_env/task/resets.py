"""What each reset decides: the trip and where it starts, the plant's parameters, and the calibration."""

from fmu_env.clock import whole_steps
from fmu_env.errors import TaskError
from fmu_env.task.cycles import load_cycle, trip
from fmu_env.task.cycles.synthesis import synthesised
from fmu_env.task.draws import drawn
from fmu_env.task.expressions.names import Moment, Vocabulary
from fmu_env.task.expressions.tree import Node, Signal, Source, apply, node
from fmu_env.task.schema import Draw, TaskFile, Training
from fmu_env.variables import Variable


def load_trip(file: TaskFile, variation: Training) -> trip.Trip:
    scenario = file.scenario
    with file.at("training.cycle" if variation.cycle else "scenario.cycle"):
        names = variation.cycle or (scenario.cycle if scenario and not variation.synthetic else [])
        unit = scenario.speed_unit if scenario else None
        cycles = [load_cycle(name, file.path.parent, unit) for name in names]
    cycles += synthesised(variation.synthetic) if variation.synthetic else []
    with file.at("plant.duration"):
        result = trip.Trip(cycles, file.plant.step, file.plant.duration)
        result.check_length(file.repeat)
    return result


def window_ticks(file: TaskFile, variation: Training) -> int:
    if variation.episode is None:
        return 0
    with file.at("training.episode"):
        if not (window := whole_steps(variation.episode, file.plant.step)):
            raise TaskError(
                f"{variation.episode:g} s is not a whole number of steps of {file.plant.step:g} s."
            )
    return window


def trip_draws(vocabulary: Vocabulary, variation: Training, window: int) -> dict[Signal, Node]:
    """In the order in which they are decided."""
    file, scope = vocabulary.file, vocabulary.scope(Moment.RESET)
    cycles = len(vocabulary.trip.cycles)
    draws = {trip.CYCLE: apply("floor", scope.random() * cycles) if cycles > 1 else node(0)}
    for signal, key, kind, default in (
        (trip.REPEAT, "repeat", "Integer", file.repeat),
        (trip.SPEED_SCALE, "speed_scale", "Real", 1),
        (trip.PLAYBACK, "playback", "Real", 1),
    ):
        with file.at(f"training.{key}"):
            bounds = Variable(key, 0, kind, "parameter", "fixed", minimum=1 if kind == "Integer" else 1e-3)
            draws[signal] = drawn(getattr(variation, key) or Draw(value=default), scope, bounds)

    draws[trip.TRIP_TICKS] = vocabulary.trip.ticks()
    draws[trip.TRIP_DURATION] = vocabulary.trip.time(trip.TRIP_TICKS)
    if "distance" in vocabulary.trip.signal_names:
        draws[trip.TRIP_DISTANCE] = vocabulary.trip.sample("distance", trip.TRIP_DURATION)
    if not window:
        return draws | {trip.TICK: node(0), trip.LAST_TICK: trip.TRIP_TICKS}
    # Windows may hang over either end of the trip, so that every tick is seen equally often.
    start = apply("floor", scope.random() * (trip.TRIP_TICKS + (window - 1))) - (window - 1)
    last = apply("min", start + window, trip.TRIP_TICKS)
    return draws | {trip.TICK: apply("max", start, 0), trip.LAST_TICK: last}


def calibration_draws(vocabulary: Vocabulary, training: bool) -> dict[Signal, Node]:
    scope = vocabulary.scope(Moment.RESET)
    return {
        Signal(Source.CALIBRATION, name): (
            each.min + scope.random() * (each.max - each.min) if training else node(each.value)
        )
        for name, each in vocabulary.file.calibration.items()
    }


def parameter_draws(vocabulary: Vocabulary, variation: Training) -> dict[str, Node | str]:
    """A String has its text."""
    file = vocabulary.file
    values: dict[str, Node | str] = {}
    for table, parameters in (("parameters", file.parameters), ("training.parameters", variation.parameters)):
        for name, draw in parameters.items():
            with file.at(f"{table}.{name}"):
                values |= _parameter(vocabulary, name, draw)
    return values


def _parameter(vocabulary: Vocabulary, name: str, draw: Draw) -> dict[str, Node | str]:
    if isinstance(draw.value, list) and name not in vocabulary.variables:
        elements = [
            each for each in vocabulary.variables if each.startswith(f"{name}[") and each.endswith("]")
        ]
        if elements and len(elements) != len(draw.value):
            raise TaskError(f"the array has {len(elements)} elements, not {len(draw.value)}.")
        if elements:
            pairs = zip(elements, draw.value, strict=True)
            return {key: _parameter(vocabulary, key, Draw(value=value))[key] for key, value in pairs}
    variable = vocabulary.find(name)
    if not variable.is_settable:
        hint = (
            "Set it under [inputs]." if variable.causality == "input" else "Export it as a tunable parameter."
        )
        kind = f"causality {variable.causality}, variability {variable.variability}"
        raise TaskError(f"'{name}' cannot be set as a parameter ({kind}). {hint}")
    if variable.type != "String":
        return {name: drawn(draw, vocabulary.scope(Moment.RESET), variable)}
    if not isinstance(draw.value, str):
        raise TaskError(f"'{name}' is a String, and takes one fixed text.")
    return {name: draw.value}
