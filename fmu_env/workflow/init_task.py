"""Writing a first task for a plant, in the plant's own names. None of the FMU's code runs."""

import keyword
import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path

import tomli_w

from fmu_env.envs.problem import OUTPUT_STATE
from fmu_env.errors import TaskError
from fmu_env.fmi.load.description import Description
from fmu_env.task.expressions.names import OWN_NAMES
from fmu_env.variables import Variable
from fmu_env.vehicles.recognition import Match, trace_inputs, vehicle_signals
from fmu_env.workflow.inspect_plant import declared_range, one_line, read_plant

TICKS = 100
DEFAULT_DURATION = 10.0
MAX_LISTED = 100
MAX_VALUES = 16
MAX_NOTE = 200


def init_task(plant: str | PathLike[str], out: str | PathLike[str] | None = None) -> Path:
    """Write the task to `out`, by default a file in the working directory that is named after the plant."""
    description = read_plant(plant)
    path = Path(out or f"{description.path.resolve().stem}.toml")
    if path.is_dir():
        path /= f"{description.path.resolve().stem}.toml"
    location = str(plant)
    if description.path == Path(plant):
        location = description.path.resolve().as_posix()
        with suppress(ValueError):  # On Windows, no relative path leads to another drive.
            location = Path(os.path.relpath(location, path.resolve().parent)).as_posix()
    text = "\n".join(_lines(description, location)) + "\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise TaskError(f"{path} exists already. Name another file with --out.") from None
    return path


def _lines(description: Description, location: str) -> Iterator[str]:
    variables = [each for name in description.aliases if (each := description.variables[name]).is_number]
    variables = [each for each in variables if not each.name.startswith(OUTPUT_STATE)]
    inputs = [each for each in variables if each.causality == "input" and each.minimum < each.maximum]
    outputs = [each for each in variables if each.causality == "output"]
    seen = outputs or [each for each in variables if each.causality == "local" and not each.is_fixed]
    parameters = [each for each in variables if each.is_settable and math.isfinite(each.start)]
    step, duration = _timing(description)
    vehicle = vehicle_signals(variables)
    trace = trace_inputs(inputs) if vehicle else {}
    inputs = [each for each in inputs if each not in [match.variable for match in trace.values()]]
    if vehicle:
        own = description.fixed_step or 1.0
        step = own * max(1, round(1 / own))
        duration = step * max(1, round(duration / step))

    todo = "It looks like a hybrid. Review" if vehicle else "Write the reward, and review"
    yield f"# A first task for {one_line(description.path.name)}. {todo} each guess."
    yield "# Then run `fmu-env check` and `fmu-env train` on this file."
    yield "\n[plant]"
    yield f"fmu = {_value(location)}"
    fixed = description.fixed_step if "me" not in description.interfaces else None
    multiple = f", a multiple of the FMU's own {fixed:g} s" if fixed else ""
    yield f"step = {step:.15g}  # the control period in seconds{multiple}"
    if not trace:
        yield f"duration = {duration:.15g}  # the length of an episode in seconds"
    if description.start_time:
        yield f"# start_time = {description.start_time:.15g}  # the plant's clock at the start, as in the FMU"

    if trace:
        yield '\n[scenario]\ncycle = "udds"  # one that `fmu-env list` names, or a file'

    yield "\n# Each is fixed, or drawn at every reset, as in { uniform = [1, 2] }."
    yield "[parameters]"
    parameters.sort(key=lambda each: each.causality != "parameter")
    yield from _listed(parameters, lambda each: f"# {_key(each.name)} = {_start(each)}{_note(each)}")

    yield '\n# Move here each input that the controller does not set, as in load = "10 * sin(time)".'
    yield "[inputs]"
    for signal, (variable, factor, is_sure) in trace.items():
        yield f"{_key(variable.name)} = {_scaled(signal, 1 / factor)}{_note(variable, _doubt(is_sure))}"

    yield "\n[actions]"
    if not inputs:
        yield "# The FMU has no numeric input, so there is nothing to train. Export it with one."
    yield from _listed(inputs, _action)
    yield from _vehicle_lines(vehicle) if vehicle else _goal_lines(seen, bool(outputs))


def _vehicle_lines(vehicle: Mapping[str, Match]) -> Iterator[str]:
    yield "\n# In grams or joules, from 0 to 1, and in m/s and m. A hybrid needs no reward or observations."
    yield "[vehicle]"
    for key, (variable, factor, is_sure) in vehicle.items():
        yield f"{key} = {_scaled(_expression(variable.name), factor)}{_note(variable, _doubt(is_sure))}"


def _scaled(expression: str, factor: float) -> str:
    return _value(expression if factor == 1 else f"{factor:.7g} * {expression}")


def _doubt(is_sure: bool) -> str:
    return "" if is_sure else "the factor is a guess"


def _goal_lines(seen: Sequence[Variable], has_outputs: bool) -> Iterator[str]:
    yield "\n# What the controller sees. One with min and max is scaled to [-1, 1]."
    yield "[observations]"
    if not has_outputs:
        yield "# The FMU has no outputs. To connect a controller FMU, export it with these as outputs."
    yield from _listed(seen, _observation) if seen else ['time = "time"']

    yield "\n# Named terms, summed at every step. prev(x) and delta(x) look one step back."
    yield "[reward]"
    target = next((each for each in seen if each.is_real), seen[0] if seen else None)
    placeholder = f"-{_expression(target.name)}**2" if target else "0"
    yield f"placeholder = {_value(placeholder)}  # replace this with your own goal"

    yield "\n# A breach ends the episode."
    yield "[limits]"
    if target:
        yield f"# {_key(target.name)} = {{ min = -100, max = 100 }}"


def _timing(description: Description) -> tuple[float, float]:
    """About a hundred ticks over the FMU's default experiment, each a multiple of its own step."""
    own = description.fixed_step or description.experiment("stepSize")
    span = float(getattr(description.model.defaultExperiment, "stopTime", None) or 0) - description.start_time
    span = span if 0 < span < math.inf else max(DEFAULT_DURATION, TICKS * (own or 0))
    step = own * max(1, round(span / TICKS / own)) if own else span / TICKS
    return step, step * max(1, round(span / step))


def _listed(variables: Sequence[Variable], line: Callable[[Variable], str]) -> list[str]:
    more = len(variables) - MAX_LISTED
    rest = [f"# ...and {more} more, which `fmu-env inspect --all` lists."] if more > 0 else []
    return [*map(line, variables[:MAX_LISTED]), *rest]


def _action(variable: Variable) -> str:
    key = _key(variable.name)
    if variable.type == "Boolean":
        return f"{key} = {{ values = [false, true] }}{_note(variable)}"
    if variable.items:
        return f"{key} = {{ values = [{', '.join(map(_value, variable.items))}] }}{_note(variable)}"
    lowest, highest = declared_range(variable)
    note = _note(variable, "the range is a guess" if None in (lowest, highest) else "")
    if lowest is None or highest is None:
        start = variable.start if math.isfinite(variable.start) else 0.0
        start = min(max(start, variable.minimum), variable.maximum)
        reach = abs(start) / 2 or 1.0 if variable.is_real else max(1, abs(start) // 2)
        lowest, highest = max(start - reach, variable.minimum), min(start + reach, variable.maximum)
    if variable.is_real:
        return f"{key} = {{ min = {lowest!r}, max = {highest!r} }}{note}"
    if highest - lowest < MAX_VALUES:
        return f"{key} = {{ values = {list(range(int(lowest), int(highest) + 1))} }}{note}"
    lowest = max(lowest, highest - 2**30)
    return f"{key} = {{ min = {int(lowest)}, max = {int(highest)} }}{note}"


def _observation(variable: Variable) -> str:
    value, (lowest, highest) = _value(_expression(variable.name)), declared_range(variable)
    if variable.is_real and lowest is not None and highest is not None and lowest < highest:
        value = f"{{ expr = {value}, min = {lowest!r}, max = {highest!r} }}"
    return f"{_key(variable.name)} = {value}{_note(variable)}"


def _start(variable: Variable) -> str:
    names = {float(number): name for name, number in variable.items.items()}
    if variable.type == "Boolean":
        return _value(bool(variable.start))
    return _value(names.get(variable.start, variable.start if variable.is_real else int(variable.start)))


def _note(variable: Variable, remark: str = "") -> str:
    description = "" if variable.description == variable.name else variable.description
    parts = [one_line(text)[:MAX_NOTE] for text in (variable.unit, description, remark)]
    return f"  # {'; '.join(filter(None, parts))}" if any(parts) else ""


def _expression(name: str) -> str:
    words = name.split(".")
    plain = all(w.isascii() and w.isidentifier() and w[0] != "_" and not keyword.iskeyword(w) for w in words)
    taken = name in (*OWN_NAMES, "value") or words[0] in ("cycle", "task", "trip")
    return name if plain and not taken else f"var({name!r})"


def _key(name: str) -> str:
    return tomli_w.dumps({name: 0}).removesuffix(" = 0\n")


def _value(value: object) -> str:
    return tomli_w.dumps({"v": value}).removeprefix("v = ").removesuffix("\n")
