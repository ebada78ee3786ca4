"""The study file as users write it, and the axes of its sweep."""

import itertools
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from fmu_env.errors import TaskError, suggest
from fmu_env.task.overrides import FORM_KEYS
from fmu_env.task.schema import TaskFile
from fmu_env.task.tables import Names, Positive, Table, read_toml, validate

MAX_TRIALS = 10_000
DEFAULT_SEEDS = 3
SHORT_FORMS = {"tasks": "task", "agents": "agent", "rewards": "reward", "conversions": "conversion"}
"""The tables that a name can stand for, and the key that holds the name."""

Override = Mapping[str, Any]


class TrainingOptions(Table):
    """What a variant may set beside the keys of its task file."""

    task: str
    agent: str | None = None
    steps: PositiveInt | None = None
    minutes: Positive | None = None
    settings: dict[str, Any] = {}
    start_from: str | None = None


KEYS = (*TrainingOptions.model_fields, "weights", "remove", *TaskFile.known_keys())


class Evaluation(Table):
    cycles: Names | None = None
    repeat: PositiveInt | None = None
    seed: Annotated[int, Field(ge=0)] = 0
    dp: bool = True


class Curve(Table):
    y: str
    x: str = "steps"
    log: bool = False


class ReportOptions(Table):
    figures: Names | None = None
    curves: (
        list[Annotated[Curve, BeforeValidator(lambda each: {"y": each} if isinstance(each, str) else each)]]
        | None
    ) = None
    pareto: list[tuple[str, str]] = []


class Choice(NamedTuple):
    """One point of an axis."""

    axis: str
    label: str
    override: Override
    replaces: bool = False
    """The override's values stand in for tables that exist, and are not merged into them."""

    @property
    def title(self) -> str:
        """A bare number or flag says nothing without its axis."""
        bare = self.replaces and not isinstance(self.override[self.axis], str | dict)
        bare &= self.axis not in SHORT_FORMS.values()
        return f"{self.axis.rpartition('.')[2]}={self.label}" if bare else self.label


class Seeds(Table):
    seeds: Annotated[
        list[Annotated[int, Field(ge=0, lt=2**32)]],
        Field(min_length=1),
        BeforeValidator(lambda n: [*range(min(n, MAX_TRIALS + 1))] if type(n) is int else n),
    ]

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("a seed is given twice.")
        return self


class StudyFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        table = read_toml(path)
        self._check_keys("", table, "sweep", "evaluate", "report")
        self.evaluation = validate(Evaluation, table.pop("evaluate", {}), f"{path}: evaluate.")
        self.report = validate(ReportOptions, table.pop("report", {}), f"{path}: report.")
        if not isinstance(sweep := table.pop("sweep", {}), dict):
            raise TaskError(f"{path}: sweep: this must be a table.")
        self.base: Override = table
        self.seeds = validate(Seeds, {"seeds": sweep.pop("seeds", DEFAULT_SEEDS)}, f"{path}: sweep.").seeds
        self.axes = [axis for name, given in sweep.items() for axis in self._axes(name, given)]
        if len(self.seeds) * math.prod(map(len, self.axes)) > MAX_TRIALS:
            raise TaskError(f"{path}: sweep: this makes more than {MAX_TRIALS:,} trials, the limit.")

    def combinations(self) -> Iterator[tuple[Choice, ...]]:
        return itertools.product(*self.axes)

    def _axes(self, name: str, given: Any) -> Iterator[list[Choice]]:
        """A list of values for one key, a table of labelled overrides, or a table of such lists."""
        if not (given and isinstance(given, list | dict)):
            raise TaskError(f"{self.path}: sweep.{name}: give a list of values, or labelled tables.")
        key = SHORT_FORMS.get(name, name)
        if isinstance(given, list):
            self._check_keys("sweep.", {key: given}, *SHORT_FORMS, "seeds")
            axis = [Choice(key, _label(value), {key: value}, replaces=True) for value in given]
            if len({choice.label for choice in axis}) < len(axis):
                raise TaskError(f"{self.path}: sweep.{name}: a value is given twice.")
            yield axis
        elif name.partition(".")[0] in KEYS and _only_lists(given):
            for part, values in given.items():
                yield from self._axes(f"{name}.{part}", values)
        else:
            yield [self._labelled(name, label, entry) for label, entry in given.items()]

    def _labelled(self, name: str, label: str, entry: Any) -> Choice:
        """On the axis of a short form, an entry may be just the value."""
        key = SHORT_FORMS.get(name, name)
        is_value = not isinstance(entry, dict) or (key in FORM_KEYS and entry and key not in entry)
        if key in SHORT_FORMS.values() and is_value:
            return Choice(key, label, {key: entry}, replaces=True)
        if not isinstance(entry, dict):
            raise TaskError(f"{self.path}: sweep.{name}.{label}: give a table of overrides.")
        self._check_keys(f"sweep.{name}.{label}.", entry)
        return Choice(key, label, entry)

    def _check_keys(self, place: str, override: Override, *others: str) -> None:
        for key in override:
            if (first := key.partition(".")[0]) not in (known := (*KEYS, *others)):
                hint = (
                    " It belongs under [sweep]."
                    if first in ("seeds", *SHORT_FORMS)
                    else suggest(first, known)
                )
                raise TaskError(f"{self.path}: {place}{key}: this key is unknown.{hint}")


def _only_lists(given: Any) -> bool:
    return isinstance(given, list) or (
        isinstance(given, dict) and {*map(_only_lists, given.values())} == {True}
    )


def _label(value: Any) -> str:
    match value:
        case bool():
            return str(value).lower()
        case list():
            return "+".join(map(_label, value)) or "none"
        case dict():
            named = (
                ("" if key in FORM_KEYS.values() else f"{key}=") + _label(each) for key, each in value.items()
            )
            return " ".join(named) or "none"
    return str(value)
