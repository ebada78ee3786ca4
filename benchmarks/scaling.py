"""Time and peak memory at a size and at ten times that size. Each is measured in a new process.

Run cases.py first, so that no plant is built meanwhile. Memory is that of the process and its workers.
"""

import os
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from time import perf_counter

import inputs
from measure import alone, quick_parser, row, seconds_of, table

import fmu_env

type Times = dict[str, float]


def play(task: Path | str, envs: int, steps: int) -> float:
    fmu_env.make(task).close()
    started = perf_counter()
    with closing(fmu_env.make_vec(task, envs, flat=True)) as batch:
        batch.reset(seed=0)
        batch.action_space.seed(0)
        actions = [batch.action_space.sample() for _ in range(10)]
        for step in range(steps):
            batch.step(actions[step % len(actions)])
    return perf_counter() - started


def with_envs(envs: int) -> Times:
    return {"Envs of the truck, for 100 steps": play(inputs.TRUCK, envs, 100)}


def with_steps(steps: int) -> Times:
    return {"Steps of 16 trucks": play(inputs.TRUCK, 16, steps)}


def with_variables(variables: int) -> Times:
    return {"Variables, for 200 steps of 16 envs": play(inputs.lag(variables), 16, 200)}


def with_states(states: int) -> Times:
    return {"Stiff states, for 50 steps of 16 envs": play(inputs.rod(states), 16, 50)}


def training(steps: int) -> Times:
    train = fmu_env.train
    with tempfile.TemporaryDirectory() as folder:
        seconds = seconds_of(train, inputs.TRUCK, "ppo", steps=steps, out=Path(folder, "run"), progress=False)
    return {"Steps of `ppo`": seconds}


def on_a_trip(seconds: int) -> Times:
    from fmu_env.report.evaluation import write_report
    from fmu_env.report.figures import figures
    from fmu_env.runs.closed_loop import GraphController, drive

    run, trip, evaluate, cosim = (
        fmu_env.Run(inputs.truck_run()),
        inputs.trip(seconds),
        fmu_env.evaluate,
        fmu_env.cosim,
    )
    evaluate(run, inputs.trip(100), repeat=1)
    times = {"Seconds of a cycle: `evaluate`": seconds_of(evaluate, run, trip, repeat=1, report=False)}
    trace = drive(run.problem.on(trip, 1), GraphController(run.graph()))
    if trace.time[-1] != seconds:
        raise RuntimeError(f"The controller broke a limit after {trace.time[-1]:g} s.")
    page = run.folder / "report.html"
    times["The report"] = seconds_of(write_report, page, run, [("ppo", trace)], [figures("ppo", trace)])
    return times | {"`cosim`": seconds_of(cosim, run.folder, inputs.truck_controller(), trip, repeat=1)}


def dp(seconds: int) -> Times:
    trip = inputs.trip(seconds)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["FMU_ENV_CACHE"] = folder
        run = fmu_env.train(inputs.TRUCK, "dp", out=Path(folder, "run"), progress=False)
        return {"Seconds of a cycle: DP": seconds_of(fmu_env.evaluate, run, trip, repeat=1, report=False)}


# The larger size, and that of --quick.
SIZES: dict[Callable[[int], Times], tuple[int, int | None]] = {
    with_envs: (4_000, None),
    with_steps: (20_000, None),
    with_variables: (inputs.WIDE, None),
    with_states: (inputs.STIFF, None),
    training: (1_000_000, None),
    on_a_trip: (inputs.DAY, 2_000),
    dp: (inputs.DAY // 8, None),
}


def main() -> None:
    parser = quick_parser(__doc__)
    parser.add_argument("--day-of-dp", action="store_true", help="only DP, up to a day-long cycle")
    given = parser.parse_args()
    table("What", "Size", "Seconds", "MB", "Ten times: seconds", "MB", "Time ratio", "Memory ratio")
    for work, sizes in ({dp: (inputs.DAY, None)} if given.day_of_dp else SIZES).items():
        if size := sizes[given.quick]:
            (small, least), (large, most) = (alone(work, each) for each in (size // 10, size))
            for what, seconds in small.items():
                row(what, size // 10, seconds, least, large[what], most, large[what] / seconds, most / least)


if __name__ == "__main__":
    main()
