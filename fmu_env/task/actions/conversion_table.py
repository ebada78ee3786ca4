"""The [conversion] table: how an agent's actions are matched to the actuators."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from fmu_env.errors import suggest
from fmu_env.task.tables import Expression, Names, Table

MAX_CHOICES = 256
INTO_BOX = ("round", "argmax", "parameterised")
"""The kinds that drive discrete actuators from continuous actions."""
KINDS = ("none", "grid", "increments", "shift", "joint", *INTO_BOX, "split")
KIND_OF_KEY = {
    "points": "grid",
    "increments": "increments",
    "shift": "shift",
    "feasible": "joint",
    "rule": "split",
    "agent": "split",
}
SECOND_AGENT = "ppo"

Points = Annotated[int, Field(ge=2, le=MAX_CHOICES)]
Increments = Annotated[list[float | Literal["zero"]], Field(max_length=MAX_CHOICES)]


class Conversion(Table):
    kind: Names
    points: Points | dict[str, Points] | None = None
    increments: dict[str, Increments] | None = None
    shift: Names | None = None
    feasible: Names | None = None
    rule: dict[str, Expression] | None = None
    agent: str | None = None

    @field_validator("kind")
    @classmethod
    def _known(cls, kinds: list[str]) -> list[str]:
        for kind in kinds:
            if kind not in KINDS:
                hint = suggest(kind, KINDS) or f" The conversions are {', '.join(KINDS)}."
                raise ValueError(f"there is no conversion '{kind}'.{hint}")
        if len(rivals := [kind for kind in kinds if kind in INTO_BOX]) > 1:
            raise ValueError(f"choose one of {' and '.join(rivals)}.")
        if "none" in kinds and len(kinds) > 1:
            raise ValueError("none stands alone.")
        return kinds

    @model_validator(mode="after")
    def _nothing_idle(self) -> Self:
        for key, kind in KIND_OF_KEY.items():
            if getattr(self, key) is not None and kind not in self.kind:
                raise ValueError(f"'{key}' has no effect unless the kind includes \"{kind}\".")
        return self

    @property
    def into_box(self) -> str | None:
        return next((kind for kind in self.kind if kind in INTO_BOX), None)

    @property
    def second_agent(self) -> str | None:
        """Who makes the discrete choices of a split that no rule makes."""
        return self.agent or (SECOND_AGENT if "split" in self.kind and not self.rule else None)


def _as_table(given: Any) -> Any:
    return {"kind": given} if isinstance(given, str | list) else given


ConversionOrKind = Annotated[Conversion, BeforeValidator(_as_table)]
