"""A sampled controller for pythonfmu. It runs inside the FMU, and samples exactly as sampler.h does."""

import ctypes
import json
import math
import os
import sys
from pathlib import Path
from typing import Any, NoReturn

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Read as ONNX Runtime loads.

import numpy as np
import onnxruntime
from pythonfmu.enums import Fmi2Status
from pythonfmu.fmi2slave import Fmi2Slave

# pythonfmu 0.7 runs this file for each instance, and then releases a reference to these globals that it
# never took. This one makes up for it, so that they cannot be freed while in use.
ctypes.pythonapi.Py_IncRef(ctypes.py_object(globals()))

SKIPPED = "The host skips samples at t = {:g} s. Step at the sample time, {:g} s, or a fraction of it."
LATE = "The sample at t = {:g} s is late. The host's step should divide the sample time, {:g} s."
PAST_THE_TRIP = (
    "At t = {:g} s the run is past trip_duration, so the controller acts as at the trip's end."
    " Set that parameter to the length of the run."
)


class Controller(Fmi2Slave):
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        resources = Path(self.resources)
        settings = json.loads((resources / "controller.json").read_bytes())
        self.step, self.signals, self.table = settings["step"], settings["signals"], settings["variables"]
        self.trip_duration, self.has_bounds = settings["trip_duration"], settings["has_bounds"]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        graph = (resources / "policy.onnx").read_bytes()
        self.session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self.printed: set[str] = set()

        self.values = [variable["start"] for variable in self.table]
        self.state = np.zeros((1, settings["states"]))
        self.initialized = False
        self.origin = 0.0  # The time of the first sample.
        self.taken = 0  # Samples taken or skipped.
        self.holding = False
        self.reported: list[str] = []  # The misuses of which the host has been warned.

    def exit_initialization_mode(self) -> None:
        self._evaluate()
        self.initialized = True

    def do_step(self, current_time: float, step_size: float) -> bool:
        if not self.initialized:
            self._refuse("A step is not allowed before initialisation.")
        if not (math.isfinite(current_time + step_size) and step_size >= 0):
            self._refuse("The time must be finite, and the step must not be negative.")
        if not self.taken:
            self.origin = current_time
        due = self._due(current_time, step_size)
        if due > self.taken + 1:
            self._report(SKIPPED, current_time)
        if due > self.taken:
            self.taken = due
            fault = self._evaluate()
            if fault and not self.holding:
                self._warn(
                    f"{fault} is not finite at t = {current_time:g} s. Holding the last commands.", fault
                )
            self.holding = bool(fault)
            self._check_sample(current_time, step_size)
        if self._due(current_time + step_size, step_size) > self.taken + 1:
            self._report(SKIPPED, current_time)
        return True

    def _check_sample(self, time: float, host_step: float) -> None:
        elapsed = (self.taken - 1) * self.step
        slack = 0.01 * min(host_step or self.step, self.step) + 1e-6 * self.step + 1e-7 * abs(time)
        if time - self.origin - elapsed > slack and not {SKIPPED, LATE} & set(self.reported):
            self._report(LATE, time)
        elif self.trip_duration >= 0 and elapsed > self.values[self.trip_duration] + self.step / 2:
            self._report(PAST_THE_TRIP, time)

    def _report(self, misuse: str, time: float) -> None:
        if misuse not in self.reported:
            self.reported = [*self.reported, misuse]
            self._warn(misuse.format(time, self.step), misuse)

    def _due(self, time: float, host_step: float) -> int:
        """How many samples are due by `time`, allowing for a host clock that runs a little behind."""
        slack = 1e-6 * self.step + 0.01 * min(host_step, self.step) + 1e-15 * abs(time)
        return math.floor((time - self.origin + slack) / self.step) + 1

    def _evaluate(self) -> str:
        """Compute the outputs, and once initialised the state, as decision.h does. Returns any fault."""
        signals = self.values[: self.signals]
        pairs = zip(self.table, signals, strict=False)
        fault = next((f"'{variable['name']}'" for variable, value in pairs if not math.isfinite(value)), "")
        feed = {"signals": np.array([signals], dtype=np.float64), "state": self.state}
        commands, state = self.session.run(["commands", "next_state"], feed)
        if not (np.isfinite(commands).all() and np.isfinite(state).all()):
            fault, state = fault or "The policy's result", np.where(np.isfinite(state), state, self.state)
        if fault and not self.has_bounds:
            return fault
        for index, command in enumerate(commands[0].tolist(), self.signals):
            if math.isfinite(command):
                variable = self.table[index]
                value = min(max(command, variable["low"]), variable["high"])
                self.values[index] = value if variable["type"] == "Real" else round(value)
        if self.initialized:
            self.state = state
        return fault

    def _warn(self, message: str, cause: str) -> None:
        # The host reads the message as a printf format, with #...# for a variable's name.
        self.log(message.replace("%", "%%").replace("#", "##"), Fmi2Status.warning)
        # pythonfmu cannot return a warning status, and drops the log unless the host turned it on.
        if cause not in self.printed and sys.stderr:
            self.printed.add(cause)
            print(f"{self.instance_name}: {message}", file=sys.stderr, flush=True)

    def _refuse(self, message: str) -> NoReturn:
        # pythonfmu releases these three on an exception, and again when the host frees the instance.
        for held in (self, type(self), self.log_queue):
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(held))
        raise ValueError(message)

    def _check(self, references: list[int], fmi_type: str, end: int) -> None:
        for reference in references:
            if not (0 <= reference < end and self.table[reference]["type"] == fmi_type):
                self._refuse(f"No {fmi_type} with value reference {reference} allows this call.")

    def _get(self, references: list[int], fmi_type: str) -> list[float]:
        self._check(references, fmi_type, len(self.table))
        if not self.initialized:
            self._evaluate()
        return [self.values[reference] for reference in references]

    def _set(self, references: list[int], values: list[Any], fmi_type: str) -> None:
        self._check(references, fmi_type, self.signals)
        for reference, value in zip(references, values, strict=True):
            self.values[reference] = float(value)

    def get_real(self, references: list[int]) -> list[float]:
        return self._get(references, "Real")

    def get_integer(self, references: list[int]) -> list[int]:
        return [int(value) for value in self._get(references, "Integer")]

    def get_boolean(self, references: list[int]) -> list[bool]:
        return [bool(value) for value in self._get(references, "Boolean")]

    def get_string(self, references: list[int]) -> list[str]:
        self._check(references, "String", 0)
        return []

    def set_real(self, references: list[int], values: list[float]) -> None:
        self._set(references, values, "Real")

    def set_integer(self, references: list[int], values: list[int]) -> None:
        self._set(references, values, "Integer")

    def set_boolean(self, references: list[int], values: list[bool]) -> None:
        self._set(references, values, "Boolean")

    def set_string(self, references: list[int], values: list[str]) -> None:
        self._check(references, "String", 0)

    def _get_fmu_state(self) -> dict[str, Any]:
        clock = [self.initialized, self.origin, self.taken, self.holding, self.reported]
        return {"values": list(self.values), "state": self.state.tolist(), "clock": clock}

    def _set_fmu_state(self, saved: dict[str, Any]) -> None:
        state = np.array(saved["state"], dtype=np.float64)
        if state.shape != self.state.shape or len(saved["values"]) != len(self.values):
            self._refuse("The state is not one of this FMU.")
        self.values, self.state = list(saved["values"]), state
        self.initialized, self.origin, self.taken, self.holding, self.reported = saved["clock"]
