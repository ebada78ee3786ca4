"""An ONNX file that maps a task's observation to its action, as a policy to export."""

import logging
import math
import re
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import onnx
import onnx.inliner

from fmu_env.envs.problem import Problem
from fmu_env.errors import FmuEnvError
from fmu_env.export.foreign.conversion import Foreign
from fmu_env.export.graphs.builder import OPSET, at_least_our_opset
from fmu_env.export.graphs.graph import INTERFACE_KEY, open_session
from fmu_env.export.graphs.operators import Embedded
from fmu_env.task.task import Task

RANDOM = ("Bernoulli", "Multinomial", "Random")
ACTIONS = ("action", "actions", "continuous", "discrete")
TURNS = ("in", "out", "input", "output", "prev", "next", "old", "new")

logger = logging.getLogger("fmu_env")


class OnnxPolicy(Foreign):
    agent = "onnx"

    def __init__(self, path: Path, problem: Problem) -> None:
        self.name, self.task = path.name, problem.task()
        try:
            self._model = onnx.inliner.inline_local_functions(onnx.load(path))
            self._session = open_session(str(path))
        except Exception as error:  # The errors of ONNX and its runtime have no common base.
            raise FmuEnvError(f"Cannot load {path} as ONNX: {error}") from None
        if any(entry.key == INTERFACE_KEY for entry in self._model.metadata_props):
            raise FmuEnvError(f"{path} is a run's whole controller. Export the run's folder, without a task.")
        for node in self._model.graph.node:
            if node.op_type.startswith(RANDOM):
                self._refuse(
                    f"it draws random numbers, in a {node.op_type} node. Export its deterministic action"
                )
        try:
            self._model = at_least_our_opset(self._model)
        except RuntimeError as error:
            self._refuse(f"its operator set cannot be converted. Export it with opset {OPSET}. {error}")
        self._input, shape = self._observation_input()
        self._shapes = {self._input: shape}
        self._fed_back: dict[str, str] = {}
        """For each input that is state, the output that gives its next value."""
        self._find_state()
        self._outputs = self._action_outputs()
        self.forget()
        self.task = self._fitting_task(problem)

    def forget(self) -> None:
        self._state = {name: np.zeros(self._shapes[name], np.float32) for name in self._fed_back}

    def predict(self, observation: np.ndarray) -> Any:
        parts = self._run(observation)
        return dict(zip(self._outputs, parts, strict=True)) if len(parts) > 1 else parts[0]

    def network(self) -> Embedded:
        outputs = [*self._outputs, *self._fed_back.values()]
        return Embedded(self._model, self._shapes, outputs, self.task.actions.size + self.memory_size)

    def review(self, actions: list[Any]) -> None:
        """The environment clips what is out of range, which would hide these mistakes."""
        rows = np.array([action["continuous"] if isinstance(action, dict) else action for action in actions])
        for actuator, column in zip(self.task.actions.continuous, rows.T, strict=False):
            name = actuator.variable.name
            if actuator.values and self.task.file.conversion:
                continue  # It may be a score, of any size.
            if actuator.values and np.isin(column, range(len(actuator.values))).all():
                logger.warning(
                    "%s gives whole numbers for '%s', as floats. These are read as a flat action in [-1, 1]. "
                    "If they are indices, they need an integer output.",
                    self.name,
                    name,
                )
            elif np.median(np.abs(column)) > 2:
                logger.warning(
                    "%s gives mostly values far outside [-1, 1] for '%s', which are clipped. "
                    "An action is a share of the range, not a command in the plant's units.",
                    self.name,
                    name,
                )

    def _run(self, observation: np.ndarray) -> list[np.ndarray]:
        feed = {self._input: observation.reshape(self._shapes[self._input]), **self._state}
        parts, count = self._session.run([*self._outputs, *self._fed_back.values()], feed), len(self._outputs)
        following = zip(self._fed_back, parts[count:], strict=True)
        self._state = {name: part.reshape(self._shapes[name]) for name, part in following}
        return [np.ravel(part) for part in parts[:count]]

    def _find_state(self) -> None:
        """An input other than the observation pairs with the output of its name, or else of its turn."""
        states = [each for each in self._session.get_inputs() if each.name != self._input]
        outputs = [each for each in self._session.get_outputs() if each.name not in ACTIONS]
        if len(outputs) == len(self._session.get_outputs()):
            outputs = outputs[1:]
        for state in states:
            alike = [each for each in outputs if (each.type, _sizes(each)) == (state.type, _sizes(state))]
            named = [each for each in alike if _stem(each.name) == _stem(state.name)]
            if state.type != "tensor(float)" or not (named or len(alike) == len(outputs) == len(states)):
                self._refuse(
                    f"its input '{state.name}' is not the observation, so it must be state: float32, with an"
                    f" output of its shape that is named like it, such as '{state.name}_next'"
                )
            self._shapes[state.name] = _sizes(state)
            self._fed_back[state.name] = (named or [alike[states.index(state)]])[0].name
        if len(set(self._fed_back.values())) < len(states):
            self._refuse(
                "two of its states have one output. Name each output after its input, as in 'h_next'"
            )
        self.memory_size = sum(math.prod(self._shapes[name]) for name in self._fed_back)

    def _observation_input(self) -> tuple[str, tuple[int, ...]]:
        inputs, count = self._session.get_inputs(), len(self.task.observations)
        if not inputs:
            self._refuse("it has no input for the observation")
        given = next((each for each in inputs if each.name.lower().startswith("obs")), inputs[0])
        if given.type != "tensor(float)":
            self._refuse(f"its input '{given.name}' is a {given.type}, and the observation is float32")
        shape = (*[1] * (len(given.shape) - 1), count)
        sizes = zip(given.shape, shape, strict=False)
        if any(isinstance(size, int) and size != needed for size, needed in sizes):
            self._refuse(
                f"its input '{given.name}' has the shape {given.shape}, and the task gives [1, {count}] or "
                f"[{count}]: {', '.join(self.task.observations)}"
            )
        return given.name, shape

    def _action_outputs(self) -> list[str]:
        names = [
            each.name for each in self._session.get_outputs() if each.name not in self._fed_back.values()
        ]
        if self.task.actions.is_mixed and {"continuous", "discrete"} <= set(names):
            return ["continuous", "discrete"]
        named = [name for name in names if name in ("action", "actions")]
        if len(names) > 1 and not named:
            logger.warning(
                "%s has no output named 'action', so its first is used, '%s'.", self.name, names[0]
            )
        return (named or names)[:1]

    def _fitting_task(self, problem: Problem) -> Task:
        """Integers index the discrete choices. One output of floats is a flat action."""
        try:
            parts = self._run(np.zeros(len(self.task.observations), np.float32))
        except Exception as error:
            self._refuse(f"it fails on an observation: {error}")
        found = [(_kind(part), part.size) for part in parts]
        actions = self.task.actions
        own = [
            pair
            for pair in (("float", len(actions.continuous)), ("integer", len(actions.discrete)))
            if pair[1]
        ]
        flat = [("float", actions.size)]
        if found in (own, flat):
            return self.task if found == own else problem.task(flat=True)
        wanted = _in_words(own) + (", named 'continuous' and 'discrete'" if actions.is_mixed else "")
        if actions.discrete:
            wanted += f", or a flat action of {_in_words(flat)}"
        if found == [("float", len(actions.continuous) + sum(actions.choices))]:
            wanted += ". If it gives a score for each choice, end it with ArgMax"
        self._refuse(
            f"its output '{' and '.join(self._outputs)}' is {_in_words(found)}. The task takes {wanted}"
        )

    def _refuse(self, reason: str) -> NoReturn:
        raise FmuEnvError(f"{self.name} does not fit {self.task.file.path}: {reason}.") from None


def _sizes(tensor: Any) -> tuple[int, ...]:
    """For one row and one step."""
    return tuple(size if isinstance(size, int) else 1 for size in tensor.shape)


def _stem(name: str) -> str:
    """`h` of `h0`, `h_in`, `hn`, `h_next` and `next_h`."""
    words = [each for each in re.split(r"[\W_]+", name.lower()) if each not in TURNS]
    return re.sub("^([hc])[0n]$", r"\1", " ".join(words))


def _kind(values: np.ndarray) -> str:
    return {"f": "float", "i": "integer", "u": "integer", "b": "integer"}.get(values.dtype.kind, "other")


def _in_words(parts: list[tuple[str, int]]) -> str:
    return " and ".join(f"{size} {kind}{'s' * (size != 1)}" for kind, size in parts)
