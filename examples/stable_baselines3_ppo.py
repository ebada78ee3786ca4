"""Train Stable-Baselines3's PPO on any task, and save what `fmu-env export` needs.

pip install stable-baselines3
python examples/stable_baselines3_ppo.py series-truck
"""

import argparse
import shlex
from contextlib import closing
from pathlib import Path

from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize

import fmu_env


def episode_return(model: PPO, task: str, statistics: Path) -> float:
    """One episode of the task as its file gives it, with the normalisation frozen."""
    with closing(VecNormalize.load(str(statistics), fmu_env.make_sb3(task))) as env:
        env.training = False
        env.seed(0)
        return evaluate_policy(model, env, n_eval_episodes=1)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", help="a task file or a built-in task")
    parser.add_argument("--steps", type=int, default=500_000)
    parser.add_argument("--envs", type=int, default=32)
    parser.add_argument("--out", type=Path, default=Path("runs/sb3"))
    arguments = parser.parse_args()
    policy, statistics = arguments.out / "model.zip", arguments.out / "vec_normalize.pkl"
    if policy.exists():
        parser.error(f"{policy} exists already. Name another folder with --out.")
    arguments.out.mkdir(parents=True, exist_ok=True)

    with closing(VecNormalize(fmu_env.make_sb3(arguments.task, arguments.envs, training=True))) as envs:
        model = PPO("MlpPolicy", envs, n_steps=64, batch_size=256, seed=0, device="cpu")
        model.learn(arguments.steps)
        model.save(policy)
        envs.save(str(statistics))

    print(f"Return: {episode_return(model, arguments.task, statistics):.3f}")
    export = ["fmu-env", "export", policy, "--task", arguments.task, "--vec-normalize", statistics]
    print(f"Export it with: {shlex.join(map(str, export))}")


if __name__ == "__main__":
    main()
