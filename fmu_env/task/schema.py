"""The task file as users write it, checked for its form. `Task` checks it against the plant."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    model_validator,
)

from fmu_env.errors import TaskError
from fmu_env.task.actions.conversion_table import MAX_CHOICES, ConversionOrKind
from fmu_env.task.cycles.synthesis import Synthesis
from fmu_env.task.regulation import Regulation
from fmu_env.task.rewards.preset_terms import names_presets, without_forfeit, written_out
from fmu_env.task.tables import Expression, Names, Positive, Table, validate
from fmu_env.task.vehicle import Vehicle


def _as_switch(value: Any) -> Any:
    """Lets true and false stand for a table with its defaults, and for none."""
    return ({} if value else None) if isinstance(value, bool) else value


def _as_paths(value: Any) -> Any:
    """Lets names stand for files that lie where their names say."""
    names = [value] if isinstance(value, str) else value
    return {name: name for name in map(str, names)} if isinstance(names, list) else value


def _short_for(key: str) -> BeforeValidator:
    """Lets a plain value stand for a table with one key."""
    return BeforeValidator(lambda value: value if isinstance(value, dict | BaseModel) else {key: value})


def _dotted_keys(is_group: Callable[[dict[str, Any]], bool]) -> BeforeValidator:
    """TOML reads an unquoted `battery.soc` as a table in a table. Join such keys again."""

    def flatten(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
        for key, value in table.items():
            if isinstance(value, dict) and value and is_group(value):
                yield from flatten(value, f"{prefix}{key}.")
            else:
                yield prefix + key, value

    return BeforeValidator(lambda table: dict(flatten(table)) if isinstance(table, dict) else table)


class Range(Table):
    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _rising(self) -> Self:
        if self.min is not None and self.max is not None and self.min >= self.max:
            raise ValueError(f"min ({self.min:g}) must be less than max ({self.max:g}).")
        return self


class Draw(Table):
    """A value that is fixed, or drawn at each reset."""

    value: bool | float | str | list[float] | None = None
    uniform: tuple[float, float] | None = None
    normal: tuple[float, Positive] | None = None
    choice: Annotated[list[bool | float | str], Field(min_length=1, max_length=MAX_CHOICES)] | None = None

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError("give a value, or one of uniform, normal and choice.")
        if self.uniform and self.uniform[0] > self.uniform[1]:
            raise ValueError("uniform takes [lowest, highest].")
        return self


Drawn = Annotated[Draw, _short_for("value")]
Parameters = Annotated[
    dict[str, Drawn],
    _dotted_keys(lambda table: not any(isinstance(v, list) or key == "value" for key, v in table.items())),
]


def _holds_tables(table: dict[str, Any]) -> bool:
    return all(isinstance(value, dict) for value in table.values())


_TABLES_OF_TABLES = _dotted_keys(_holds_tables)


class Plant(Table):
    fmu: str
    step: Positive
    duration: Positive | None = None
    delay: Annotated[int, Field(ge=0, le=100)] = 0
    interface: Literal["me", "cs"] | None = None
    substep: Positive | None = None
    tolerance: Annotated[float, Field(gt=0, lt=1)] | None = None
    repeatable: bool = True
    timeout: Positive | None = None
    start_time: float | None = None
    files: Annotated[dict[str, str] | None, BeforeValidator(_as_paths)] = None
    """Where each file is that the plant opens. By default, they are looked for."""


class Scenario(Table):
    cycle: Names
    repeat: Annotated[int, Field(ge=1)] = 1
    speed_unit: str | None = None


class Training(Table):
    """How episodes differ while an agent learns."""

    episode: Positive | None = None
    cycle: Names | None = None
    synthetic: Annotated[Synthesis | None, BeforeValidator(_as_switch)] = None
    repeat: Drawn | None = None
    speed_scale: Drawn | None = None
    playback: Drawn | None = None
    parameters: Parameters = {}


class Input(Table):
    expr: Expression
    hold: bool = False


class Action(Range):
    values: Annotated[list[bool | float | str], Field(min_length=1, max_length=MAX_CHOICES)] | None = None
    allowed: Expression | None = None
    start: bool | float | str | None = None
    at_least: Expression | None = None
    at_most: Expression | None = None
    rate: Positive | None = None
    dwell: Annotated[float, Field(ge=0)] | None = None
    switch_cost: Annotated[float, Field(ge=0)] | None = None


class Sensor(Table):
    expr: Expression
    unit: str = ""
    noise: Annotated[float, Field(ge=0)] = 0.0
    bias: Drawn | None = None
    delay: Annotated[int, Field(ge=0, le=100)] = 0
    resolution: Annotated[float, Field(ge=0)] = 0.0


def _measuring_their_names(sensors: Any) -> Any:
    """Lets a sensor without `expr` measure the variable of its own name."""
    if not isinstance(sensors, dict):
        return sensors
    return {
        name: {"expr": f"var({name!r})"} | each if isinstance(each, dict) else each
        for name, each in sensors.items()
    }


class Calibration(Range):
    value: float
    min: float
    max: float
    unit: str = ""

    @model_validator(mode="after")
    def _within(self) -> Self:
        if not self.min <= self.value <= self.max:
            raise ValueError(
                f"the value, {self.value:g}, is outside its range, {self.min:g} to {self.max:g}."
            )
        return self


class Observation(Range):
    expr: Expression


class Term(Table):
    """An expression, or a Python function with the further plant variables that it `uses`."""

    expr: Expression
    uses: list[str] = []


class Limit(Range):
    penalty: Annotated[float, Field(ge=0)] = 0.0
    surcharge: bool = True
    """Whether a learner pays at a breach what it would take to make going on the better choice."""


class Metric(Table):
    """One figure of an episode, from an expression's values after each step."""

    sum: Expression | None = None
    mean: Expression | None = None
    rms: Expression | None = None
    min: Expression | None = None
    max: Expression | None = None
    final: Expression | None = None

    @model_validator(mode="before")
    @classmethod
    def _exactly_one(cls, given: Any) -> Any:
        if not isinstance(given, Metric) and not (isinstance(given, dict) and len(given) == 1):
            raise ValueError(f'give one of {", ".join(cls.known_keys())}, as in {{ rms = "x - 1" }}.')
        return given

    @property
    def statistic(self) -> tuple[str, str]:
        """Its kind and its expression."""
        return next(iter(self.model_dump(exclude_none=True).items()))


class TaskFile(Table):
    plant: Plant
    parameters: Parameters = {}
    scenario: Scenario | None = None
    definitions: dict[str, Expression] = {}
    inputs: Annotated[
        dict[str, Annotated[Input, _short_for("expr")]],
        _dotted_keys(lambda table: table.keys().isdisjoint(Input.model_fields)),
    ] = {}
    actions: Annotated[dict[str, Action], _TABLES_OF_TABLES] = {}
    sensors: Annotated[
        dict[str, Annotated[Sensor, _short_for("expr")]],
        BeforeValidator(_measuring_their_names),
        _dotted_keys(lambda table: _holds_tables(table) and "bias" not in table),
    ] = {}
    calibration: dict[str, Calibration] = {}
    conversion: ConversionOrKind | None = None
    observations: dict[str, Annotated[Observation, _short_for("expr")]] = {}
    unused_observations: dict[str, Annotated[Observation, _short_for("expr")]] = {}
    """In a run: those of the task that its agent does without. Another agent gets them back."""
    reward: dict[str, Annotated[Term, _short_for("expr")]] = {}
    limits: Annotated[dict[str, Limit], _TABLES_OF_TABLES] = {}
    endings: dict[str, Annotated[Term, _short_for("expr")]] = {}
    training: Training | None = None
    vehicle: Vehicle | None = None
    regulation: Regulation | None = None
    plot: dict[str, dict[str, Expression]] = {}
    metrics: dict[str, Metric] = {}
    agents: dict[str, dict[str, Any]] = {}

    # These say where the file comes from, and are no keys of it.
    path: Path = Field(Path(), exclude=True)
    name: str = Field("", exclude=True)
    folders: tuple[Path, ...] = Field((), exclude=True)
    """Where its Python modules are looked for."""
    run_format: int | None = Field(None, exclude=True)
    """Of the run whose copy of a task this is."""

    @property
    def repeat(self) -> int:
        return self.scenario.repeat if self.scenario else 1

    @contextmanager
    def at(self, key: str) -> Iterator[None]:
        """Put the file and the key in front of any error."""
        try:
            yield
        except TaskError as error:
            raise TaskError(f"{self.path}: {key}: {error}") from None

    @model_validator(mode="before")
    @classmethod
    def _write_out_presets(cls, given: Any) -> Any:
        if not (isinstance(given, dict) and names_presets(given.get("reward"))):
            return given
        given = without_forfeit(given)
        rest = validate(cls, given | {"reward": {}}, "")
        terms, limits = written_out(given["reward"], rest.vehicle.preset_values if rest.vehicle else {})
        return given | {"reward": terms, "limits": rest.limits | limits}
