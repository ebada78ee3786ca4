"""A controller's ONNX graph, loaded to be run or wrapped."""

from pathlib import Path

import numpy as np
import onnxruntime

from fmu_env.controllers.interface import Interface

INTERFACE_KEY = "fmu_env.interface"


def open_session(model: bytes | str) -> onnxruntime.InferenceSession:
    """On one thread, which is fastest for one row."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3  # Errors alone.
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


class Graph:
    """The pure function `(signals, state) -> (commands, next_state)`, with its interface."""

    def __init__(self, path: Path) -> None:
        self.onnx = path.read_bytes()
        self._session = open_session(self.onnx)
        metadata = self._session.get_modelmeta().custom_metadata_map
        self.interface = Interface.model_validate_json(metadata[INTERFACE_KEY])

    def initial_state(self) -> np.ndarray:
        return np.zeros(self.interface.state_size)

    def __call__(self, signals: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Take one sample. Arguments and results are float64 vectors."""
        feed = {"signals": signals[None], "state": state[None]}
        commands, next_state = self._session.run(["commands", "next_state"], feed)
        return commands[0], next_state[0]
