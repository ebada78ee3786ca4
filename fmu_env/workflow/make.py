"""The functions that users call to get an environment."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode

from fmu_env.catalog import builtin_tasks
from fmu_env.controllers.energy.completion import completed
from fmu_env.envs.base import Options
from fmu_env.envs.env import Env
from fmu_env.envs.problem import Problem, TaskLike
from fmu_env.envs.vector import VectorEnv
from fmu_env.task.cycles import builtin_cycles

if TYPE_CHECKING:
    from fmu_env.envs.sb3 import Sb3VecEnv


def make(task: TaskLike, *, isolate: bool = False, **options: Unpack[Options]) -> Env:
    """A `gymnasium.Env` for a task file or a built-in task.

    A vehicle without a reward or observations gets derived ones.

    Args:
        cycle, repeat: another trip than the task's own.
        isolate: run the plant in a supervised worker, so that its failure only truncates the episode.
            Otherwise it runs in this process, and a failure raises `PlantError`.
        training: vary the episodes as the task's [training] table says.
        flat: one `Box` for all actions, discrete ones too.
        record: expressions whose float64 values go into `info["signals"]`.
        discount: the learner's, to which the surcharge for breaking a limit is then fitted.
        max_episode_steps: truncate each episode after so many steps.
        render_mode: taken as Gymnasium passes it. Nothing is rendered.
    """
    env = Env(completed(Problem.load(task)), isolate=isolate, **options)
    env.spec = _spec(task, {"isolate": isolate, **options})
    return env


def make_vec(
    task: TaskLike,
    num_envs: int = 1,
    *,
    workers: int | None = None,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    **options: Unpack[Options],
) -> VectorEnv:
    """A `gymnasium.vector.VectorEnv` whose plants run in supervised workers, by default one for each core.

    A plant's failure truncates its episode, and is described in `info["failure"]`. `workers=0` runs the
    plants in this process, without supervision. The other arguments are those of `make`.
    """
    problem = completed(Problem.load(task))
    envs = VectorEnv(problem, num_envs, workers=workers, autoreset_mode=autoreset_mode, **options)
    own = {"num_envs": num_envs, "workers": workers, "autoreset_mode": AutoresetMode(autoreset_mode).value}
    envs.spec = _spec(task, {**own, **options})
    return envs


def make_sb3(
    task: TaskLike, num_envs: int = 1, *, workers: int | None = None, **options: Unpack[Options]
) -> Sb3VecEnv:
    """`make_vec` as a Stable-Baselines3 `VecEnv`. Mixed actions are always flat, as it takes no `Dict`."""
    from fmu_env.envs.sb3 import Sb3VecEnv

    trip = Problem.load(task).on(options.get("cycle"), options.get("repeat"))
    options["flat"] = options.get("flat") or trip.task().actions.is_mixed
    return Sb3VecEnv(make_vec(task, num_envs, workers=workers, autoreset_mode="SameStep", **options))


def _spec(task: TaskLike, options: dict[str, Any]) -> EnvSpec:
    """Paths are kept as absolute text, so that the spec goes into JSON and holds in any folder."""
    plain = {
        key: str(Path(value).resolve()) if key in ("task", "cycle") and _is_path(value) else value
        for key, value in {"task": task, **options}.items()
    }
    return EnvSpec("fmu_env/Task-v0", "fmu_env:make", vector_entry_point="fmu_env:make_vec", kwargs=plain)


def _is_path(value: object) -> bool:
    is_name = isinstance(value, str) and (value in builtin_tasks() or value.lower() in builtin_cycles())
    return isinstance(value, str | PathLike) and not is_name
