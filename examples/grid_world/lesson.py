"""Q-learning finds the best path through a grid only if it explores.

python examples/grid_world/lesson.py [FOLDER]
"""

import shutil
import sys
from pathlib import Path

from plant import MOVES
from pythonfmu import FmuBuilder

import fmu_env

HERE = Path(__file__).parent
LEARNERS = {"exploring": {}, "greedy": {"epsilon_start": 0, "epsilon_end": 0}}


def walk(run: fmu_env.Run) -> tuple[list[str], float]:
    """The moves of the learned policy, and what they pay."""
    policy, moves, total, over = run.policy(), [], 0.0, False
    with fmu_env.make(run, isolate=True) as env:
        observation, _ = env.reset(seed=0)
        while not over:
            move = policy.act(observation)
            observation, reward, terminated, truncated, _ = env.step(move)
            moves.append(list(MOVES)[move])
            total, over = total + reward, terminated or truncated
    return moves, total


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "GridWorld.fmu").exists():
        FmuBuilder.build_FMU(HERE / "plant.py", dest=folder)
    task = shutil.copy(HERE / "task.toml", folder)
    for name, settings in LEARNERS.items():
        run = fmu_env.train(
            task, "q-learning", out=folder / name, resume=True, settings=settings, progress=False
        )
        moves, total = walk(run)
        print(f"The {name} learner earns {total:g}: {', '.join(moves)}.")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "runs/grid-world"))
