"""Rewards and endings that users write in Python, named `module:function`."""

import importlib
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import numpy as np

from fmu_env.errors import TaskError
from fmu_env.task.tree import Node, Signal

REFERENCE = re.compile(r"[A-Za-z_][\w.]*:[A-Za-z_]\w*")


@dataclass
class Hook:
    """`function(signals)` gets one array for each name, over the batch, and returns one such array."""

    label: str
    reference: str
    folder: Path
    arguments: dict[str, Node]
    result: Signal

    def load(self) -> None:
        """Import the function. Merely reading a task runs none of the user's code."""
        module_name, function_name = self.reference.split(":")
        sys.path.insert(0, str(self.folder))
        try:
            self._function = getattr(_import(module_name, self.folder), function_name)
        except (ImportError, AttributeError) as error:
            raise TaskError(f"{self.label}: {self.reference} cannot be loaded: {error}.") from None
        finally:
            sys.path.remove(str(self.folder))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """`values` has a column for each argument."""
        signals = _Signals(zip(self.arguments, values.T, strict=True))
        signals.label = self.label
        if (returned := self._function(signals)) is None:  # As NaN, it would count as true.
            raise TaskError(f"{self.label}: {self.reference} returned nothing.")
        result = np.asarray(returned, dtype=np.float64)
        if result.shape not in ((), (len(values),)):
            raise TaskError(f"{self.label}: the result has the shape {result.shape}, not ({len(values)},).")
        return result


def _import(name: str, folder: Path) -> ModuleType:
    """The module beside the task wins over one of the same name that another task has loaded."""
    beside_task = folder.joinpath(*name.split(".")).with_suffix(".py")
    if beside_task.exists() and getattr(sys.modules.get(name), "__file__", None) != str(beside_task):
        sys.modules.pop(name, None)
        importlib.invalidate_caches()
    return importlib.import_module(name)


class _Signals(dict[str, np.ndarray]):
    label = ""

    def __missing__(self, name: str) -> np.ndarray:
        raise TaskError(f"{self.label}: the function reads '{name}'. List that under `uses`.")
