"""Writing out the presets that a [reward] table names.

This happens as the file is read. All that follows, a run's copy of the task too, sees plain expressions.
"""

import copy
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from fmu_env.errors import TaskError, suggest
from fmu_env.task.rewards.presets import DERIVED, PRESETS, Preset, Value

PLACEHOLDER = re.compile(r"\{(.+?)\}")
ATOM = re.compile(r"[\w.]+")


class _Missing(Exception):
    """Its arguments are keys of [vehicle], any one of which would do."""


def names_presets(reward: Any) -> bool:
    tables = [reward, *reward.values()] if isinstance(reward, dict) else []
    return isinstance(reward, str) or any(isinstance(each, dict) and "preset" in each for each in tables)


def without_forfeit(tables: dict[str, Any]) -> dict[str, Any]:
    """Task files of format 1 give presets a `forfeit`, of which 0 left the limits' penalties as written."""
    tables = copy.deepcopy(tables)
    entries = [tables["reward"], *tables["reward"].values()] if isinstance(tables["reward"], dict) else []
    forfeits = [each.pop("forfeit", None) for each in entries if isinstance(each, dict) and "preset" in each]
    if set(map(str, forfeits)) in ({"0"}, {"0.0"}) and isinstance(tables.get("limits"), dict):
        for limit in tables["limits"].values():
            if isinstance(limit, dict) and limit.keys() & {"min", "max"}:
                limit.setdefault("surcharge", False)
    return tables


def written_out(
    reward: str | dict[str, Any], vehicle: Mapping[str, Value]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The terms, and the limits that the presets add."""
    if isinstance(reward, str) or "preset" in reward:
        whole = _Use("reward", {"preset": reward} if isinstance(reward, str) else reward, vehicle)
        uses = [_Use("reward", {"preset": "fuel"}, vehicle), whole] if whole.preset.beside_fuel else [whole]
        return _with_lag({k: v for use in uses for k, v in use.terms().items()}, uses), whole.limits()

    terms: dict[str, Any] = {}
    uses = []
    for key, entry in reward.items():
        added = {key: entry}
        if isinstance(entry, dict) and "preset" in entry:
            uses.append(use := _Use(f"reward.{key}", entry, vehicle))
            single = len(use.preset.terms) == 1
            added = {key if single else f"{key}.{part}": text for part, text in use.terms().items()}
        if twice := added.keys() & terms.keys():
            raise TaskError(f"reward.{key}: the term '{min(twice)}' exists already.")
        terms |= added
    return _with_lag(terms, uses), {key: limit for use in uses for key, limit in use.limits().items()}


def _with_lag(terms: dict[str, Any], uses: list[_Use]) -> dict[str, Any]:
    """Without this term, a vehicle could save fuel by falling behind the trace."""
    priced = next((use for use in uses if use.preset.unit), None)
    if priced and "lag" not in terms:
        with suppress(_Missing):
            return terms | {"lag": priced.fill(f"-({priced.preset.unit}) * {{lag_cost}}")}
    return terms


class _Use:
    """A preset with the weights that a task gives it."""

    def __init__(self, key: str, entry: Mapping[str, Any], vehicle: Mapping[str, Value]) -> None:
        self._key, self._name, self._vehicle = key, str(entry["preset"]), vehicle
        if self._name not in PRESETS:
            hint = suggest(self._name, PRESETS) or f" The presets are {', '.join(PRESETS)}."
            raise TaskError(f"{key}: there is no preset '{self._name}'.{hint}")
        self.preset: Preset = PRESETS[self._name]
        self._defaults: dict[str, Value] = {"weight": 1, **self.preset.weights}
        self._given = {name: value for name, value in entry.items() if name != "preset"}
        for name, value in self._given.items():
            if name not in self._defaults:
                hint = suggest(name, self._defaults) or f" Its weights are {', '.join(self._defaults)}."
                raise TaskError(f"{key}: the preset '{self._name}' has no weight '{name}'.{hint}")
            if not (isinstance(value, str) or (type(value) in (int, float) and abs(value) < math.inf)):
                raise TaskError(f"{key}.{name}: a weight is a finite number or an expression.")
            if name == "kappa" and not (isinstance(value, str) or 0 <= value <= 1):
                raise TaskError(f"{key}.kappa: this is the share of the fuel, from 0 to 1.")

    def terms(self) -> dict[str, str]:
        terms, lacking = {}, []
        for part, template in self.preset.terms.items():
            if (self._defaults | self._given).get(part) == 0:
                continue
            factor = f"{{{part}}} * " if part in self._defaults else ""
            try:
                terms[part] = self.fill(f"-{{weight}} * {factor}({template})")
            except _Missing as missing:
                lacking.append(missing)
                if part in self._given or part not in self.preset.optional:
                    raise self._lacks(missing) from None
        if lacking and not terms:
            raise self._lacks(lacking[0])
        return terms

    def limits(self) -> dict[str, Any]:
        if not self.preset.limits_soc:
            return {}
        try:
            bounds = {"min": float(self._text("low")), "max": float(self._text("high"))}
        except ValueError:
            raise TaskError(f"{self._key}: low and high of '{self._name}' must be numbers.") from None
        if bounds["min"] >= bounds["max"]:
            raise TaskError(f"{self._key}: low must be less than high.")
        return {self._text("soc"): bounds}

    def fill(self, template: str) -> str:
        def operand(match: re.Match[str]) -> str:
            text = self._text(match[1])
            return text if ATOM.fullmatch(text) or match[0] == template else f"({text})"

        return PLACEHOLDER.sub(operand, template)

    def _text(self, name: str) -> str:
        if name in self._given:
            return str(self._given[name])
        if name in self._defaults:
            return self.fill(str(self._defaults[name]))
        if name in self._vehicle:
            return str(self._vehicle[name])
        wanted: list[str] = []
        for template in DERIVED.get(name, ()):
            try:
                return self.fill(template)
            except _Missing as missing:
                wanted += missing.args
        raise _Missing(*(wanted or [name.partition("[")[0]]))

    def _lacks(self, missing: _Missing) -> TaskError:
        keys = " or ".join(dict.fromkeys(missing.args))
        return TaskError(f"{self._key}: the preset '{self._name}' needs {keys} under [vehicle].")
