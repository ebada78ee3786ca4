"""What every agent offers to the training loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Annotated, Any, ClassVar

from pydantic import Field, PositiveInt

from fmu_env.controllers.policy import Actor
from fmu_env.envs.vector import VectorEnv
from fmu_env.task.actions.conversion_table import Conversion
from fmu_env.task.schema import Observation
from fmu_env.task.tables import Table
from fmu_env.task.task import Task

Share = Annotated[float, Field(ge=0, le=1)]
type MakeEnvs = Callable[..., VectorEnv]
"""`fmu_env.make_vec` for the agent's task: it takes `num_envs` and the keyword arguments.

`task` names a variant of the task, on the same plant.
"""


class Settings(Table):
    steps: PositiveInt = 100_000
    """The budget in environment steps, where none is given."""
    num_envs: PositiveInt | None = None
    """By default the agent chooses, to suit the budget."""
    tensorboard: bool = False
    """Also write the metrics as TensorBoard logs."""


class Agent(ABC):
    """Draws its random numbers from torch's global generator, which the training loop seeds and saves."""

    settings_type: ClassVar[type[Settings]] = Settings
    deployable: ClassVar[bool] = True
    """False for a reference that only evaluates. It needs no actor, and its run holds no policy."""
    inherited_settings: ClassVar[tuple[str, ...]] = ()
    """Settings that belong to the task. Unless given, they are those that it gives the default agent."""
    variant_of: ClassVar[str] = ""
    """An agent whose table in the task holds for this one too, under its own."""
    actor: Actor

    def __init__(self, task: Task, settings: Any) -> None:
        self.task, self.settings = task, settings
        self.steps = 0
        self.budget: int | None = None
        """The steps at which training ends, if it is not by the clock alone. Known from `connect` on."""
        self.done = False
        """Set it to end the training before the budget is spent."""

    @classmethod
    def conversion_for(cls, task: Task) -> Conversion | None:
        """The conversion that it needs in place of the task's. By default, it drives the actuators."""
        return None

    @classmethod
    def observations_for(cls, task: Task) -> dict[str, Observation]:
        """The observations that it needs. By default, these are the task's own."""
        return task.written.observations

    @classmethod
    def default_envs(cls, steps: int) -> int:
        """How many environments suit a budget."""
        return 16

    @classmethod
    def needs_reward(cls, task: Task) -> bool:
        """A vehicle without one then gets a derived one. Otherwise the agent goes by the corrected cost."""
        return True

    def check(self) -> None:  # noqa: B027
        """Object to what this machine cannot do, before a training starts."""

    @abstractmethod
    def connect(self, make_envs: MakeEnvs, seed: int) -> None:
        """Get the environments to learn from. The caller closes them."""

    @abstractmethod
    def improve(self, progress: float) -> dict[str, float]:
        """Learn for a moment, raise `steps`, and report "return" with any other figures.

        `progress` is the share of the budget that is spent. A RunError leaves the run saved but unfinished.
        """

    def conclude(self) -> None:  # noqa: B027
        """Called when training ends. A RunError says that the result must not count as finished."""

    def parts(self) -> dict[str, Any]:
        """What a checkpoint holds beside the actor: modules, optimisers, anything with a `state_dict`."""
        return {}

    def _all_parts(self) -> dict[str, Any]:
        return ({"actor": self.actor} if self.deployable else {}) | self.parts()

    def start_from(self, state: dict[str, Any]) -> None:
        """Take over what another agent of this kind has learned, from its `state_dict`."""
        raise NotImplementedError

    def state_dict(self) -> dict[str, Any]:
        parts = {name: part.state_dict() for name, part in self._all_parts().items()}
        return {"steps": self.steps, "done": bool(self.done)} | parts

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.steps, self.done = state["steps"], state.get("done", False)
        for name, part in self._all_parts().items():
            part.load_state_dict(state[name])
