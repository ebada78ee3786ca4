"""Guessing from names and units which of a plant's variables are a hybrid's fuel, charge and motion."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fmu_env.variables import Variable

SPEED_UNITS = {"m/s": 1, "km/h": 1 / 3.6, "kph": 1 / 3.6, "mph": 0.44704, "mi/h": 0.44704}
FUEL = r"fuel\w*|diesel|gasoline|petrol|h2|hydrogen"
SOC = r"soc|state of charge"
RATE = r"rate|flow|dot|der|per|gps|kgps|temp\w*|tank level|remaining"
FIRST = r"0|init\w*|ini|start"
NO_MEASUREMENT = rf"{FIRST}|ref\w*|target|demand|des\w*|set\w*|min|max|err\w*|limit"


class SignalPattern(NamedTuple):
    """Patterns match whole words of a name."""

    units: Mapping[str, float]
    """What takes each to the unit that a task wants."""
    words: str
    needs_words: bool = True
    """Otherwise one of the units is enough."""
    unless: str = NO_MEASUREMENT


class Match(NamedTuple):
    variable: Variable
    factor: float
    is_sure: bool
    """Whether the unit is known."""


# A litre is taken as one of petrol.
SIGNALS = {
    "fuel_g": SignalPattern(
        {"kg": 1000, "g": 1, "l": 745, "m3": 745e3}, FUEL, unless=f"{NO_MEASUREMENT}|{RATE}"
    ),
    "energy_j": SignalPattern(
        {"j": 1, "kj": 1e3, "w.h": 3600, "kw.h": 3.6e6, "kwh": 3.6e6}, r"batt\w* energy"
    ),
    "soc": SignalPattern({"1": 1, "%": 0.01}, SOC, unless=f"{NO_MEASUREMENT}|{RATE}"),
    "speed": SignalPattern(
        SPEED_UNITS, r"v|speed|vel\w*", False, rf"{NO_MEASUREMENT}|eng\w*|mot\w*|wind|rel"
    ),
    "distance": SignalPattern({"m": 1, "km": 1e3, "mi": 1609.344}, r"s|x|dist\w*|odo\w*|pos\w*"),
    "engine_starts": SignalPattern({"1": 1}, "starts"),
}
TRACE = {
    "cycle.speed": SignalPattern(
        SPEED_UNITS, r"(v|vel\w*|speed) (ref|target|dem|des|set)\w*", False, r"wind|eng\w*"
    ),
    "cycle.acceleration": SignalPattern(
        {"m/s2": 1}, r"(a|acc\w*) (ref|target|dem|des|set)\w*", False, "pedal"
    ),
    "cycle.grade": SignalPattern({"1": 1, "%": 0.01, "rad": 1, "deg": math.pi / 180}, r"grade|slope|incl\w*"),
}


def vehicle_signals(variables: Sequence[Variable]) -> dict[str, Match]:
    """By key of [vehicle]. Nothing, unless the plant has both a cost and a store."""
    moving = [each for each in variables if each.causality in ("output", "local") and not each.is_fixed]
    found = {key: match for key, each in SIGNALS.items() if (match := _best(moving, each))}
    if "fuel_g" in found:
        found.pop("energy_j", None)
    elif store := _best(moving, SIGNALS["soc"]._replace(words=rf"\w*cap\w* ({SOC})")):
        found["soc"] = store
    else:  # A battery alone leaves nothing to manage.
        return {}
    return found if "soc" in found and found.keys() & {"fuel_g", "energy_j"} else {}


def trace_inputs(inputs: Sequence[Variable]) -> dict[str, Match]:
    """By signal of the cycle."""
    return {signal: match for signal, each in TRACE.items() if (match := _best(inputs, each))}


def _best(variables: Sequence[Variable], quantity: SignalPattern) -> Match | None:
    """An output goes first, then one whose unit and name both fit, then the shortest name."""
    ranked = []
    for each in variables:
        words, unit = _words(each.name), each.unit.lower().replace("^", "")
        is_named, has_unit = _has(words, quantity.words), unit in quantity.units
        fits = (is_named and (has_unit or not unit)) or (has_unit and not quantity.needs_words)
        if fits and not _has(words, quantity.unless):
            hinted = next((quantity.units[word] for word in words.split() if word in quantity.units), 1)
            is_sure = (has_unit and unit not in ("l", "m3")) or "1" in quantity.units
            rank = each.causality == "local", not (is_named and has_unit), len(each.name)
            ranked.append((rank, Match(each, quantity.units.get(unit, hinted), is_sure)))
    return min(ranked, key=lambda each: each[0])[1] if ranked else None


def _words(name: str) -> str:
    apart = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name.replace("SoC", "Soc"))
    return " ".join(re.findall(r"h2|[a-z]+|\d+", apart.lower()))


def _has(words: str, pattern: str) -> bool:
    return bool(re.search(rf"\b({pattern})\b", words))
