"""An ONNX file that maps a task's observation to its action, as a policy to export."""

import logging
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
        self._input, self._shape = self._observation_input()
        self._outputs = self._action_outputs()
        self.task = self._fitting_task(problem)

    def predict(self, observation: np.ndarray) -> Any:
        parts = self._run(observation)
        return dict(zip(self._outputs, parts, strict=True)) if len(parts) > 1 else parts[0]

    def network(self) -> Embedded:
        return Embedded(self._model, self._shape, self._outputs, self.task.actions.size)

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
        feed = {self._input: observation.reshape(self._shape)}
        return [np.ravel(part) for part in self._session.run(self._outputs, feed)]

    def _observation_input(self) -> tuple[str, tuple[int, ...]]:
        inputs, count = self._session.get_inputs(), len(self.task.observations)
        if len(inputs) != 1:
            self._refuse(
                f"it has the inputs {[each.name for each in inputs]}, and must take the observation alone"
            )
        (given,) = inputs
        if given.type != "tensor(float)":
            self._refuse(f"its input '{given.name}' is a {given.type}, and the observation is float32")
        shape = (count,) if len(given.shape) == 1 else (1, count)
        sizes = zip(given.shape, shape, strict=False)
        if len(given.shape) > 2 or any(isinstance(size, int) and size != needed for size, needed in sizes):
            self._refuse(
                f"its input '{given.name}' has the shape {given.shape}, and the task gives [1, {count}] or "
                f"[{count}]: {', '.join(self.task.observations)}"
            )
        return given.name, shape

    def _action_outputs(self) -> list[str]:
        names = [output.name for output in self._session.get_outputs()]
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


def _kind(values: np.ndarray) -> str:
    return {"f": "float", "i": "integer", "u": "integer", "b": "integer"}.get(values.dtype.kind, "other")


def _in_words(parts: list[tuple[str, int]]) -> str:
    return " and ".join(f"{size} {kind}{'s' * (size != 1)}" for kind, size in parts)
