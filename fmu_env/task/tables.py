"""What the tables of task, study and settings files have in common."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from fmu_env.errors import TaskError, suggest

MAX_FILE_BYTES = 1_000_000

Positive = Annotated[float, Field(gt=0)]


class Table(BaseModel):
    """A table that refuses unknown keys, and suggests the nearest known one."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def known_keys(cls) -> list[str]:
        return [name for name, field in cls.model_fields.items() if not field.exclude]

    def changed(self, **values: Any) -> Self:
        """A copy with other values, which are not checked."""
        return self.model_copy(update=values)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.known_keys():
                hint = suggest(key, cls.known_keys()) or f" The keys are {', '.join(cls.known_keys())}."
                raise ValueError(f"the key '{key}' is unknown.{hint}")
        return given


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, int | float) else value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Expression = Annotated[str, BeforeValidator(_as_text)]
Names = Annotated[list[str], BeforeValidator(_as_list), Field(min_length=1)]


def validate[Model: BaseModel](model: type[Model], given: Any, prefix: str) -> Model:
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


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise TaskError(f"{path} is larger than {MAX_FILE_BYTES:,} bytes, the limit for such a file.")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise TaskError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise TaskError(f"{path} is not UTF-8 text. It must be a TOML file, saved as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        is_escape = "scape" in str(error) or "hex" in str(error)
        hint = " Write paths with / or in 'single quotes'." if is_escape else ""
        raise TaskError(f"{path} is not valid TOML: {error}.{hint}") from None
    except RecursionError:
        raise TaskError(f"{path} is nested too deeply.") from None
