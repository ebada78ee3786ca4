"""Each built-in vehicle through `make` and `make_vec`, beside an FMPy env on the same FMU's CVODE.

The peer is hand-written, and runs alone and under Gymnasium's vector envs. All sides get the same commands
and take turns, and the median round counts. The exit status is 1 if `make_vec` misses its target.
"""

import argparse
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from converged import converged
from fmpy_env import FmpyEnv, without_chatter
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

import fmu_env
from fmu_env.envs.problem import Problem
from fmu_env.task.cycles import load_cycle
from fmu_env.workers.cores import usable_cores

# The outputs whose errors count: what each vehicle consumes, the charge that it manages, and its speed.
CHECKED = {
    "series-truck": ["fuel_used", "soc", "speed"],
    "parallel-hev": ["fuel_used", "soc", "speed"],
    "power-split": ["fuel_used", "soc", "speed"],
    "fuel-cell": ["fuel_used", "soc", "speed"],
    "battery-ultracap": ["battery_energy", "capacitor_soc", "speed"],
}
TARGET = 10
COMPARED = 4
"""The episodes whose errors are measured."""
SWITCH_CHANCE = 0.05


class Result(NamedTuple):
    vehicle: str
    path: str
    ours: bool
    steps_a_second: float
    ratio: float
    """To the fastest peer."""
    errors: np.ndarray
    """The largest at any tick: of the consumption as a share of the episode's, the SOC and the speed."""


class Side(NamedTuple):
    env: Any
    episodes: list[list[Any]]
    """The actions of each step."""
    ours: bool

    def steps_a_second(self) -> float:
        started = time.perf_counter()
        for actions in self.episodes:
            self.env.reset()
            for action in actions:
                self.env.step(action)
        steps = getattr(self.env, "num_envs", 1) * sum(map(len, self.episodes))
        return steps / (time.perf_counter() - started)


class Race:
    """One cycle under an exploring agent: new continuous actions each tick, a new choice now and then."""

    def __init__(self, problem: Problem, cycle: str, envs: int) -> None:
        self.problem, self._envs = _unending(problem).on(cycle, repeat=1), envs
        self._checked, self._parts = CHECKED[problem.file.name], problem.task().actions
        self._parameters = {name: each.value for name, each in problem.file.parameters.items()}
        speeds = load_cycle(cycle, Path()).columns["speed"]
        self._trace = np.column_stack([speeds[:-1], np.diff(speeds)]).tolist()

        random, shape = np.random.default_rng(0), (len(self._trace), max(envs, COMPARED))
        columns = [random.uniform(-1, 1, shape) for _ in self._parts.continuous]
        for count in self._parts.choices:
            switches = (random.random(shape) < SWITCH_CHANCE) * random.integers(1, count, shape)
            columns.append(np.cumsum(switches, axis=0) % count)
        self._actions = np.dstack(columns).astype(np.float32)

        # The peer knows no masks, so its actions hold the values that ours allowed.
        chosen = [each.variable.name for each in self._parts.discrete]
        self._outputs, allowed = np.split(self._play(self._checked + chosen), [len(self._checked)], axis=2)
        continuous = self._actions[:, :COMPARED, : len(self._parts.continuous)]
        self._peer_actions = np.dstack([continuous, allowed]).astype(np.float32)
        self._inputs = ["v_ref", "a_ref", *(each.variable.name for each in self._parts.continuous)]
        self._inputs += [each.variable.name for each in self._parts.discrete]
        spans = [(each.lowest, each.highest - each.lowest) for each in self._parts.continuous]
        self._commands = partial(_commands, self._trace, spans)

    def errors(self) -> dict[bool, np.ndarray]:
        """Ours under True, and the peer's under False."""
        truth, peer = np.zeros_like(self._outputs), np.zeros_like(self._outputs)
        with closing(self._peer()()) as env:
            for episode in range(COMPARED):
                actions = self._peer_actions[:, episode]
                commands = np.transpose([self._commands(each, tick) for tick, each in enumerate(actions)])
                inputs = dict(zip(self._inputs, commands, strict=True))
                truth[:, episode] = converged(
                    self.problem.plant.path, self._parameters, inputs, self._checked
                )
                env.reset()
                for tick, action in enumerate(actions):
                    env.step(action)
                    peer[tick, episode] = env.outputs
        scale = np.ones_like(truth[-1])
        scale[:, 0] = truth[-1, :, 0]
        sides = {True: self._outputs, False: peer}
        return {ours: np.abs((outputs - truth) / scale).max(axis=(0, 1)) for ours, outputs in sides.items()}

    def sides(self) -> Iterator[tuple[str, Side]]:
        peer, actions, cores = self._peer(), self._peer_actions, usable_cores()
        yield "FMPy by hand", Side(peer(), [list(actions[:, each]) for each in range(COMPARED)], False)
        for kind, count in ((SyncVectorEnv, COMPARED), (AsyncVectorEnv, cores)):
            batches = list(actions[:, np.arange(count) % COMPARED])
            yield f"`{kind.__name__}`, {count} envs", Side(kind([peer] * count), [batches], False)
        episodes = [self._in_our_space(self._actions[:, each]) for each in range(COMPARED)]
        yield "`make`", Side(fmu_env.make(self.problem), episodes, True)
        envs = fmu_env.make_vec(self.problem, self._envs)
        envs.reset()  # Waits for the workers to start.
        yield (
            f"`make_vec`, {self._envs} envs",
            Side(envs, [self._in_our_space(self._actions[:, : self._envs])], True),
        )

    def _play(self, record: list[str]) -> np.ndarray:
        """By tick, compared episode and recorded signal."""
        with closing(fmu_env.make_vec(self.problem, COMPARED, workers=0, record=record)) as envs:
            envs.reset()
            rows = []
            for actions in self._in_our_space(self._actions[:, :COMPARED]):
                info = envs.step(actions)[-1]
                rows.append([info["signals"][name] for name in record])
            if (info["time"] != len(rows)).any():
                raise RuntimeError("An episode ended early, so the sides would not do the same work.")
        return np.transpose(rows, (0, 2, 1))

    def _in_our_space(self, actions: np.ndarray) -> list[Any]:
        return [self._parts.to_space(each) for each in actions]

    def _peer(self) -> Callable[[], FmpyEnv]:
        types = {name: self.problem.variables[name].type for name in self._inputs}
        reals, booleans, integers = (
            [name for name in types if types[name] == kind] for kind in ("Real", "Boolean", "Integer")
        )
        assert [*reals, *booleans, *integers] == self._inputs
        return partial(
            _peer,
            self.problem.plant.path,
            self._parameters,
            step=1.0,
            ticks=len(self._trace),
            action_size=self._parts.size,
            real_inputs=reals,
            boolean_inputs=booleans,
            integer_inputs=integers,
            outputs=self._checked,
            inputs=self._commands,
            reward=lambda outputs: -outputs[0],
        )


def _unending(problem: Problem) -> Problem:
    """Limits are still checked, but lie where random commands cannot end an episode."""
    file = problem.file
    limits = {name: each.model_copy(update={"min": -1, "max": 2}) for name, each in file.limits.items()}
    return problem.changed(limits=limits)


def _peer(fmu: Path, parameters: dict[str, float], **options: Any) -> FmpyEnv:
    env = FmpyEnv(fmu, **options)
    env.parameters = parameters
    return env


def _commands(
    trace: list[list[float]], spans: list[tuple[float, float]], action: np.ndarray, tick: int
) -> list[float]:
    values, commands = action.tolist(), trace[tick].copy()
    for value, (lowest, span) in zip(values, spans, strict=False):
        commands.append(lowest + (value + 1) / 2 * span)
    commands += map(int, values[len(spans) :])
    return commands


@without_chatter()
def measure(vehicle: str, cycle: str = "wltc_3b", envs: int = 256, rounds: int = 3) -> list[Result]:
    """A result for each path. `make_vec` comes last."""
    race = Race(Problem.load(vehicle), cycle, envs)
    errors = race.errors()
    with ExitStack() as stack:
        sides = {}
        for path, side in race.sides():
            sides[path] = side
            stack.callback(side.env.close)
        timed = [{path: side.steps_a_second() for path, side in sides.items()} for _ in range(rounds)]
    rates = {path: median(each[path] for each in timed) for path in sides}
    fastest = max(rates[path] for path, side in sides.items() if not side.ours)
    return [
        Result(vehicle, path, side.ours, rates[path], rates[path] / fastest, errors[side.ours])
        for path, side in sides.items()
    ]


def meets_target(results: Sequence[Result]) -> bool:
    """For the results of one vehicle."""
    return results[-1].ratio >= TARGET and bool((results[-1].errors <= results[0].errors).all())


def table(results: Sequence[Result]) -> str:
    lines = [
        "| Vehicle | Path | Steps a second | Ratio | Fuel error | SOC error | Speed error, m/s |",
        "|---|---" + "|--:" * 5 + "|",
    ]
    for each in results:
        figures = [f"{each.steps_a_second:,.0f}", f"{each.ratio:.1f}", *(f"{e:.1e}" for e in each.errors)]
        lines.append(f"| {' | '.join([each.vehicle, each.path, *figures])} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vehicles", nargs="+", choices=CHECKED, default=CHECKED)
    parser.add_argument("--cycle", default="wltc_3b", help="a built-in cycle")
    parser.add_argument("--envs", type=int, default=256)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    results = {each: measure(each, given.cycle, given.envs, given.rounds) for each in given.vehicles}
    print(table([result for each in results.values() for result in each]))
    if missed := [vehicle for vehicle, each in results.items() if not meets_target(each)]:
        sys.exit(f"Under {TARGET} times the fastest peer, or with a larger error: {', '.join(missed)}.")


if __name__ == "__main__":
    main()
