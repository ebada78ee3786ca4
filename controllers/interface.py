"""What a controller shows to the outside. It is stored in the metadata of the policy's ONNX graph."""

from pydantic import BaseModel, ConfigDict


class Port(BaseModel):
    """One scalar input, parameter or output of a controller."""

    model_config = ConfigDict(frozen=True)

    name: str
    type: str = "Real"
    """The plant variable's type, as FMI 2 or FMI 3 spells it: Real, Float32, Integer, UInt8, Boolean..."""
    start: float = 0.0
    unit: str = ""
    description: str = ""
    minimum: float | None = None
    maximum: float | None = None
    items: dict[str, int] = {}
    """The names and values of an Enumeration."""
    is_tunable: bool = False
    """A parameter that may change during a run."""
    is_internal: bool = False
    """A command that is no output, as it reaches the plant only through others."""


class Interface(BaseModel):
    """The ports and clock of a graph `(signals, state) -> (commands, next_state)`.

    All four tensors are float64 with one row. `signals` holds the inputs and then the parameters,
    and `commands` the outputs. The state is all zeros before the first sample.
    """

    model_config = ConfigDict(frozen=True)

    inputs: tuple[Port, ...]
    parameters: tuple[Port, ...]
    outputs: tuple[Port, ...]
    state_size: int
    step: float
    """The sample time in seconds."""
    has_bounds: bool = False
    """Whether those results that are finite hold even if others are not."""
    origin: dict[str, str] = {}
    """Where the controller comes from, for its documentation: task, agent, seed and so on."""
