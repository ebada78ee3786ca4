"""The [regulation] table of a task file: the states, cost and operating point that ADP agents need."""

from typing import Annotated

from pydantic import Field

from fmu_env.task.tables import Expression, Positive, Table

MAX_STATES, MAX_INPUTS, MAX_BASIS = 12, 8, 100


class State(Table):
    range: Positive
    """How far from the operating point the state usually strays."""
    at: Expression = "0"
    """The operating point."""
    start: str | None = None
    """The parameter that sets the state at a reset."""
    derivative: str | None = None
    """The variable that holds the state's derivative, if it is not `der(state)`."""
    f: Expression | None = None
    """The state's derivative while the inputs are at their operating point."""


class RegulatedInput(Table):
    cost: Positive = 1.0
    """The input's entry on the diagonal of R."""
    at: Expression = "0"
    bound: Positive | None = None
    """How far from the operating point the input may go."""
    g: list[Expression] | None = None
    """What a unit of the input adds to the derivative of each state."""


Basis = Annotated[list[Expression], Field(min_length=1, max_length=MAX_BASIS)]


class Critic(Table):
    basis: Basis | None = None
    """By default, the products of two states."""
    start: list[float] | None = None
    exact: list[float] | None = None


class ActorTable(Table):
    """The policy of the laws that need no model. Its weights have a row for each input."""

    basis: Basis | None = None
    """By default, the states."""
    start: list[list[float]] | None = None
    exact: list[list[float]] | None = None


class Regulation(Table):
    states: Annotated[dict[str, State], Field(min_length=1, max_length=MAX_STATES)]
    inputs: dict[str, RegulatedInput] = {}
    state_cost: Expression
    time_scale: Positive = 1.0
    """Roughly the closed loop's time constant in seconds. The laws' gains are in this unit of time."""
    critic: Critic = Critic()
    actor: ActorTable = ActorTable()
