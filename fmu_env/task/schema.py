"""The task file as users write it, checked for its form. `Task` checks it against the plant."""

import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from fmu_env.errors import TaskError, suggest
from fmu_env.task.preset_terms import names_presets, written_out

MAX_FILE_BYTES = 1_000_000
MAX_CHOICES = 256
SUSTAINING_MARGIN = 0.2

Model = TypeVar("Model", bound=BaseModel)
Positive = Annotated[float, Field(gt=0)]


class Table(BaseModel):
    """A table that refuses unknown keys, and suggests the nearest known one."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                hint = suggest(key, cls.model_fields) or f" The keys are {', '.join(cls.model_fields)}."
                raise ValueError(f"the key '{key}' is unknown.{hint}")
        return given


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, int | float) else value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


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


Expression = Annotated[str, BeforeValidator(_as_text)]
Names = Annotated[list[str], BeforeValidator(_as_list), Field(min_length=1)]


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
_TABLES_OF_TABLES = _dotted_keys(lambda table: all(isinstance(value, dict) for value in table.values()))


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


class Scenario(Table):
    cycle: Names
    repeat: Annotated[int, Field(ge=1)] = 1
    speed_unit: str | None = None


class Training(Table):
    """How episodes differ while an agent learns."""

    episode: Positive | None = None
    cycle: Names | None = None
    repeat: Drawn | None = None
    speed_scale: Drawn | None = None
    playback: Drawn | None = None
    parameters: Parameters = {}


class Action(Range):
    values: Annotated[list[bool | float | str], Field(min_length=1, max_length=MAX_CHOICES)] | None = None
    allowed: Expression | None = None


class Observation(Range):
    expr: Expression


class Term(Table):
    """An expression, or a Python function with the further plant variables that it `uses`."""

    expr: Expression
    uses: list[str] = []


class Limit(Range):
    penalty: Annotated[float, Field(ge=0)] = 0.0


class Vehicle(Table):
    """The signals from which a vehicle's figures are taken. Totals count up from any start.

    `soc` is the store that the controller manages. The cost is `fuel_g`, or `energy_j` without fuel.
    Units are SI, but for names that end in `_g` (grams, or grams a second) or `_kwh`, and the density.
    """

    fuel_g: Expression | None = None
    energy_j: Expression | None = None
    soc: Expression
    speed: Expression | None = None
    distance: Expression | None = None
    engine_starts: Expression | None = None
    soc_window: tuple[float, float] | None = None
    soc_range: tuple[float, float] = (0.1, 0.9)
    fuel_g_per_soc: Positive | None = None
    energy_j_per_soc: Positive | None = None

    shifts: Expression | None = None
    nox_g: Expression | None = None
    battery_wear: Expression | None = None
    """The share of the battery's life that is used."""
    battery_temperature: Expression | None = None
    battery_kwh: Expression | None = None
    soc_start: Expression | None = None
    soc_reference: Expression | None = None
    """Where charge terms want the SOC to be now."""
    drawn_j: Expression | None = None
    """The energy drawn so far from the store that `soc` describes."""
    engine_speed: Expression | None = None
    engine_torque: Expression | None = None
    fuel_rate_g: Expression | None = None
    demand_power: Expression | None = None
    source_power: Expression | None = None
    """What the engine, the generator or the fuel cell gives towards the demand."""
    battery_power: Expression | None = None
    capacitor_power: Expression | None = None
    loss_power: Expression | None = None

    fuel_density: Positive | None = None
    """In kg/L. A fuel without one is reported by mass."""
    heating_value: Positive | None = None
    price_per_kg: Positive = 1.3
    max_fuel_rate_g: Positive | None = None
    max_power: Positive | None = None
    """The fastest rise of `energy_j`."""
    equivalence_factor: Positive | None = None
    """The joules of fuel, or of `energy_j`, that a joule in the store is worth."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.fuel_g is None) == (self.energy_j is None):
            raise ValueError("give fuel_g, or energy_j for a vehicle without fuel.")
        if any(bounds and bounds[0] >= bounds[1] for bounds in (self.soc_window, self.soc_range)):
            raise ValueError("soc_window and soc_range are [lowest, highest].")
        return self

    @property
    def signals(self) -> dict[str, str]:
        return {name: text for name, text in self if isinstance(text, str)}

    @property
    def preset_values(self) -> dict[str, float | str]:
        values = {name: value for name, value in self if isinstance(value, str | float)}
        values |= {f"soc_window[{index}]": bound for index, bound in enumerate(self.soc_window or ())}
        lowest, highest = self.soc_window or self.soc_range
        values |= {"soc_floor": lowest, "soc_ceiling": max(highest, self.soc_range[1])}
        return values | ({"cost_per_j": 1e-3} if self.energy_j else {})

    @property
    def cost_name(self) -> str:
        return "energy_j" if self.fuel_g is None else "fuel_g"

    @property
    def cost(self) -> str:
        return self.fuel_g or self.energy_j or ""

    def window(self, first_soc: float) -> tuple[float, float]:
        """Where the SOC must end."""
        return self.soc_window or (first_soc - SUSTAINING_MARGIN, first_soc + SUSTAINING_MARGIN)

    def target(self, first_soc: float) -> float:
        """The final SOC at which costs are compared: the start, or the middle of a window away from it."""
        lowest, highest = self.window(first_soc)
        return first_soc if lowest <= first_soc <= highest else (lowest + highest) / 2

    def corrected_cost(self, cost: Any, first_soc: float, last_soc: Any) -> Any:
        """The cost of ending at the target, by the task's fixed factor. None if it gives no factor."""
        factor = self.fuel_g_per_soc if self.fuel_g else self.energy_j_per_soc
        return cost + (self.target(first_soc) - last_soc) * factor if factor else None


class TaskFile(Table):
    plant: Plant
    parameters: Parameters = {}
    scenario: Scenario | None = None
    definitions: dict[str, Expression] = {}
    inputs: Annotated[dict[str, Expression], _dotted_keys(lambda table: True)] = {}
    actions: Annotated[dict[str, Action], _TABLES_OF_TABLES] = {}
    observations: dict[str, Annotated[Observation, _short_for("expr")]] = {}
    reward: dict[str, Annotated[Term, _short_for("expr")]] = {}
    limits: Annotated[dict[str, Limit], _TABLES_OF_TABLES] = {}
    endings: dict[str, Annotated[Term, _short_for("expr")]] = {}
    training: Training | None = None
    vehicle: Vehicle | None = None
    plot: dict[str, dict[str, Expression]] = {}
    agents: dict[str, dict[str, Any]] = {}

    @model_validator(mode="before")
    @classmethod
    def _write_out_presets(cls, given: Any) -> Any:
        if not (isinstance(given, dict) and names_presets(given.get("reward"))):
            return given
        rest = validate(cls, given | {"reward": {}}, "")
        reward, limits = written_out(given["reward"], rest.vehicle.preset_values if rest.vehicle else {})
        return given | {"reward": reward, "limits": rest.limits | limits}


def read_task_file(path: Path) -> TaskFile:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise TaskError(f"{path} is larger than {MAX_FILE_BYTES:,} bytes, the limit for a task file.")
        return validate(TaskFile, tomllib.loads(path.read_text(encoding="utf-8-sig")), f"{path}: ")
    except OSError as error:
        raise TaskError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise TaskError(f"{path} is not UTF-8 text. A task is a TOML file, saved as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        hint = (
            " Write paths with / or in 'single quotes'."
            if "scape" in str(error) or "hex" in str(error)
            else ""
        )
        raise TaskError(f"{path} is not valid TOML: {error}.{hint}") from None
    except RecursionError:
        raise TaskError(f"{path} is nested too deeply.") from None


def validate(model: type[Model], given: Any, prefix: str) -> Model:
    """Build a model, or say which key is wrong. `prefix` names the file and the enclosing table."""
    try:
        return model.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(str(part) for part in first["loc"] if part not in ("value", "bool"))
        reason = {
            "missing": "this is required.",
            "value_error": first["msg"].removeprefix("Value error, "),
        }.get(first["type"], f"{first['msg']}, not {repr(first['input'])[:60]}.")
        place = f"{prefix}{key}" if key else prefix.rstrip(".: ")
        raise TaskError(f"{place}: {reason}" if place else reason) from None
