"""Check a written FMU by replaying a recorded episode through it, in a process of its own."""

import ctypes
import itertools
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from fmu_env.errors import FmuEnvError
from fmu_env.export.graphs.graph import Graph
from fmu_env.export.runner import ControllerFmu
from fmu_env.export.variables import is_discrete

TOLERANCE = 1e-5
"""Of a command's range. Also the relative change of signals and state within which choices count as tied."""


def verify(path: Path, graph: Graph, signals: np.ndarray, commands: np.ndarray) -> None:
    """Raise FmuEnvError unless the FMU answers the recorded `signals` with the recorded `commands`.

    The library of a plain C controller may stand for the FMU.
    Rows are samples, and the columns of `signals` are the inputs and then the parameters.

    The FMU may choose differently at a tie: where the graph itself jumps to the FMU's commands once its
    signals and state are nudged. That choice can enter the state. While the two states differ, the FMU
    and the recording are each held to the graph, continued from their own side of the tie.
    """
    signals, commands = np.asarray(signals, dtype=np.float64), np.asarray(commands, dtype=np.float64)
    interface = graph.interface
    actual = _replay_in_subprocess(path, graph, signals)
    allowed = _tolerances(graph, commands)
    continuous = [not is_discrete(port.type) for port in interface.inputs + interface.parameters]
    reach = TOLERANCE * np.abs(signals).max(axis=0) * continuous

    def compare(tick: int, given: np.ndarray, expected: np.ndarray) -> None:
        for port, value, wanted, margin in zip(interface.outputs, given, expected, allowed, strict=True):
            if not abs(value - wanted) <= margin:
                raise FmuEnvError(
                    f"{path.name} does not reproduce the policy: at t = {tick * interface.step:g} s it sets "
                    f"'{port.name}' to {value:.9g}, and the policy to {wanted:.9g}."
                )

    fmu_state = policy_state = graph.initial_state()
    for tick, row in enumerate(signals):
        together = np.array_equal(fmu_state, policy_state)
        policy = _Sample(graph, row, policy_state, reach, allowed)
        fmu = policy if together else _Sample(graph, row, fmu_state, reach, allowed)
        fmu_next, policy_next = fmu.state_after(actual[tick]), policy.state_after(commands[tick])
        if fmu_next is None:
            compare(tick, actual[tick], commands[tick] if together else fmu.commands)
        if policy_next is None:
            compare(tick, actual[tick] if together else policy.commands, commands[tick])
        fmu_state = fmu.next_state if fmu_next is None else fmu_next
        policy_state = policy.next_state if policy_next is None else policy_next


class _Sample:
    """The graph's result at one sample, and on the far side of any tie within `reach` of its signals."""

    def __init__(
        self, graph: Graph, signals: np.ndarray, state: np.ndarray, reach: np.ndarray, allowed: np.ndarray
    ) -> None:
        self._graph, self._signals, self._state = graph, signals, state
        self._reach, self._allowed = reach, allowed
        self.commands, self.next_state = graph(signals, state)

    def state_after(self, commands: np.ndarray) -> np.ndarray | None:
        """The next state that goes with these commands, or None if no tie leads to them."""
        wrong = np.flatnonzero(~(np.abs(self.commands - commands) <= self._allowed))
        if not wrong.size:
            return self._remembering(commands)
        for column, nudge in itertools.product(wrong, self._nudges()):
            result = self._after_jump(nudge, column, commands[column])
            if result is not None and (np.abs(result[: len(commands)] - commands) <= self._allowed).all():
                return result[len(commands) :]
        return None

    def _remembering(self, commands: np.ndarray) -> np.ndarray:
        """The next state with these commands for its own, so that rounding errors are not fed back."""
        state = self.next_state.copy()
        for own, given in zip(self.commands, commands, strict=True):
            if own % 1:  # A whole number in the state may be something else.
                state[self.next_state == own] = given
        return state

    def _after_jump(self, nudge: np.ndarray, column: int, target: float) -> np.ndarray | None:
        """The commands and next state, if along `nudge` one command moves to `target`.

        Bisection closes in on that move, so that only a jump counts, and not the nudge's smooth effect.
        """

        def crosses(share: float) -> bool:
            return abs(self._nudged(share * nudge)[column] - target) < abs(self.commands[column] - target) / 2

        if not crosses(1.0):
            return None
        low, high = 0.0, 1.0
        for _ in range(30):
            middle = (low + high) / 2
            low, high = (low, middle) if crosses(middle) else (middle, high)
        here = np.concatenate([self.commands, self.next_state])
        before, after = self._nudged(low * nudge), self._nudged(high * nudge)
        return np.where(before == here, after, here + (after - before))

    def _nudges(self) -> np.ndarray:
        # Whole numbers in the state are ticks and earlier choices, which rounding cannot have changed.
        state_reach = TOLERANCE * np.abs(self._state) * (self._state != np.round(self._state))
        reach = np.concatenate([self._reach, state_reach])
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (32, len(reach)))
        return np.concatenate([signs, -signs]) * reach

    def _nudged(self, nudge: np.ndarray) -> np.ndarray:
        signals, state = np.split(nudge, [len(self._signals)])
        return np.concatenate(self._graph(self._signals + signals, self._state + state))


def _tolerances(graph: Graph, commands: np.ndarray) -> np.ndarray:
    """For each command, a share of its range, or without limits of its largest recorded size."""
    spans = []
    for port, recorded in zip(graph.interface.outputs, commands.T, strict=True):
        if is_discrete(port.type):
            spans.append(0.0)
        elif port.minimum is not None and port.maximum is not None and port.maximum > port.minimum:
            spans.append(port.maximum - port.minimum)
        else:
            spans.append(np.abs(recorded).max(initial=0.0))
    return TOLERANCE * np.array(spans)


def _replay_in_subprocess(path: Path, graph: Graph, signals: np.ndarray) -> np.ndarray:
    with tempfile.TemporaryDirectory() as scratch:
        exchange = Path(scratch, "rows.npy")
        np.save(exchange, signals)
        command = [sys.executable, "-P", "-m", __name__, str(path), str(exchange), repr(graph.interface.step)]
        patience = 300 + 0.1 * len(signals)
        try:
            result = subprocess.run(
                command, capture_output=True, encoding="utf-8", errors="replace", timeout=patience
            )
        except subprocess.TimeoutExpired:
            raise FmuEnvError(f"{path} did not finish its replay within {patience:.0f} s.") from None
        if result.returncode != 0:
            said = (result.stdout + result.stderr).strip()[-2000:]
            raise FmuEnvError(
                f"{path} failed its replay, with exit status {result.returncode}.\n{said}".strip()
            )
        outputs = np.load(exchange)
    if outputs.shape != (len(signals), len(graph.interface.outputs)):
        raise FmuEnvError(f"{path} does not have the policy's outputs.")
    return outputs


def _replay(path: Path, signals: np.ndarray, step: float) -> np.ndarray:
    if path.suffix != ".fmu":
        library = ctypes.CDLL(str(path))
        commands, rows = np.empty((len(signals), library.command_count())), np.ascontiguousarray(signals)
        library.replay(len(rows), rows.ctypes, commands.ctypes)
        return commands
    with ControllerFmu(path) as controller:
        names, inputs = controller.inputs + controller.parameters, len(controller.inputs)
        if len(names) != signals.shape[1]:
            raise FmuEnvError(f"It takes {len(names)} signals, and the policy {signals.shape[1]}.")
        controller.start(dict(zip(names, signals[0], strict=True)))
        return np.array(
            [controller.sample(row[:inputs], tick * step, step) for tick, row in enumerate(signals)]
        )


if __name__ == "__main__":
    try:
        np.save(sys.argv[2], _replay(Path(sys.argv[1]), np.load(sys.argv[2]), float(sys.argv[3])))
    except FmuEnvError as error:
        sys.exit(str(error))
