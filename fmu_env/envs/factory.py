"""The functions that users call to get an environment."""

from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode

from fmu_env.envs.env import Env
from fmu_env.envs.problem import Problem, TaskLike
from fmu_env.envs.vector import VectorEnv

if TYPE_CHECKING:
    from fmu_env.envs.sb3 import Sb3VecEnv


def make(
    task: TaskLike,
    *,
    cycle: str | PathLike[str] | None = None,
    repeat: int | None = None,
    isolate: bool = False,
    training: bool = False,
    flat: bool = False,
    record: Sequence[str] = (),
    discount: float | None = None,
) -> Env:
    """A `gymnasium.Env` for a task file or a built-in task.

    Args:
        cycle, repeat: another trip than the task's own.
        isolate: run the plant in a supervised worker, so that its failure only truncates the episode.
            Otherwise it runs in this process, and a failure raises `PlantError`.
        training: vary the episodes as the task's [training] table says.
        flat: one `Box` for all actions, discrete ones too.
        record: expressions whose float64 values go into `info["signals"]`.
        discount: the learner's, to which the surcharge for breaking a limit is then fitted.
    """
    problem = Problem.load(task).on(cycle, repeat)
    options: dict[str, Any] = {"isolate": isolate, "training": training, "flat": flat, "record": record}
    options |= {"task": problem, "discount": discount}
    env = Env(**options)
    env.spec = EnvSpec("fmu_env/Task-v0", entry_point="fmu_env.envs.env:Env", kwargs=options)
    return env


def make_vec(
    task: TaskLike,
    num_envs: int = 1,
    *,
    cycle: str | PathLike[str] | None = None,
    repeat: int | None = None,
    workers: int | None = None,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    training: bool = False,
    flat: bool = False,
    record: Sequence[str] = (),
    discount: float | None = None,
) -> VectorEnv:
    """A `gymnasium.vector.VectorEnv` whose plants run in supervised workers, by default one for each core.

    A plant's failure truncates its episode, and is described in `info["failure"]`. `workers=0` runs the
    plants in this process, without supervision. The other arguments are those of `make`.
    """
    return VectorEnv(
        Problem.load(task).on(cycle, repeat),
        num_envs,
        workers=workers,
        autoreset_mode=autoreset_mode,
        training=training,
        flat=flat,
        record=record,
        discount=discount,
    )


def make_sb3(
    task: TaskLike,
    num_envs: int = 1,
    *,
    cycle: str | PathLike[str] | None = None,
    repeat: int | None = None,
    workers: int | None = None,
    training: bool = False,
    flat: bool = False,
    record: Sequence[str] = (),
    discount: float | None = None,
) -> Sb3VecEnv:
    """`make_vec` as a Stable-Baselines3 `VecEnv`. Mixed actions are always flat, as it takes no `Dict`."""
    from fmu_env.envs.sb3 import Sb3VecEnv

    problem = Problem.load(task).on(cycle, repeat)
    flat = flat or problem.task().actions.is_mixed
    mode = AutoresetMode.SAME_STEP
    return Sb3VecEnv(
        VectorEnv(
            problem,
            num_envs,
            workers=workers,
            autoreset_mode=mode,
            training=training,
            flat=flat,
            record=record,
            discount=discount,
        )
    )
