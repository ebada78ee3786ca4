"""Rewards and endings that users write in Python, named `module:function`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fmu_env.errors import TaskError
from fmu_env.task.expressions.tree import Node, Signal
from fmu_env.user_code import Modules


@dataclass
class Hook:
    """`function(signals)` gets one array for each name, over the batch, and returns one such array."""

    label: str
    reference: str
    folders: Sequence[Path]
    arguments: dict[str, Node]
    result: Signal

    def load(self, modules: Modules) -> None:
        try:
            self._modules, self._function = modules, modules.find(self.reference)
        except (ImportError, AttributeError) as error:
            raise TaskError(f"{self.label}: {self.reference} cannot be loaded: {error}.") from None

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """`values` has a column for each argument."""
        signals = _Signals(zip(self.arguments, values.T, strict=True))
        signals.label = self.label
        with self._modules.active():
            returned = self._function(signals)
        if returned is None:  # As NaN, it would count as true.
            raise TaskError(f"{self.label}: {self.reference} returned nothing.")
        result = np.asarray(returned, dtype=np.float64)
        if result.shape not in ((), (len(values),)):
            raise TaskError(f"{self.label}: the result has the shape {result.shape}, not ({len(values)},).")
        return result


def load_hooks(hooks: Sequence[Hook]) -> None:
    """Import the functions of one task. Merely reading a task runs none of the user's code."""
    if hooks:
        modules = Modules([hook.reference for hook in hooks], hooks[0].folders)
        for hook in hooks:
            hook.load(modules)


class _Signals(dict[str, np.ndarray]):
    label = ""

    def __missing__(self, name: str) -> np.ndarray:
        raise TaskError(f"{self.label}: the function reads '{name}'. List that under `uses`.")
