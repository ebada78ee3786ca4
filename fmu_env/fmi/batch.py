"""Instances of one FMU in this process, stepped together by the compiled core."""

import ctypes
from collections import defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from fmu_env.clock import period
from fmu_env.errors import PlantError
from fmu_env.fmi.exchange import BUSY, FAILED, Exchange
from fmu_env.fmi.failure import Failure
from fmu_env.fmi.kernel import stepping
from fmu_env.fmi.kernel.instance import FMI_DISCARD, FMI_ERROR, FMI_FATAL, INSTANCE, Fault
from fmu_env.fmi.kernel.model_exchange import MAX_SOLVER_STEPS
from fmu_env.fmi.kernel.states import DECLARED_NOMINAL, WORK_ROWS
from fmu_env.fmi.kernel.values import plan_transfer
from fmu_env.fmi.library import Library, function_names
from fmu_env.fmi.log import Log
from fmu_env.fmi.pulse import PULSE, initialising, not_in_the_fmu
from fmu_env.fmi.setup import Binary, Handling, Wiring
from fmu_env.jit import bind

if TYPE_CHECKING:
    from fmu_env.fmi.cvode import Cvode

# A shared library serves one batch at a time, and so one thread, and then waits here for the next.
_idle_libraries: dict[tuple[str, str], list[Library]] = defaultdict(list)


@dataclass
class _Seat:
    """What Python keeps for one row."""

    library: Library | None = None
    component: int = 0
    log: Log = field(default_factory=Log)
    cvode: Cvode | None = None


class Batch:
    """`reset` and `step` act on the rows that `selected` marks, and return the failures by row."""

    def __init__(
        self, binary: Binary, wiring: Wiring, handling: Handling, exchange: Exchange, selected: np.ndarray
    ) -> None:
        self._binary, self._wiring, self._handling, self.exchange = binary, wiring, handling, exchange
        self._selected = selected
        self._seats: dict[int, _Seat] = defaultdict(_Seat)
        self._names = function_names(binary.fmi3, handling.interface)
        self._shared_library: Library | None = None
        self.libraries_loaded = 0

        size = len(selected)
        self._instances = np.zeros(size, INSTANCE)
        self._work = np.zeros((size, WORK_ROWS, binary.state_count))
        self._work[:, DECLARED_NOMINAL] = binary.nominals
        self._prepare_cvode = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_ssize_t)(self._attach_cvode)
        self._fill_records()
        memory = stepping.Memory(
            instances=self._instances,
            work=self._work,
            indicators=np.zeros((size, 2, binary.indicator_count)),
            held_inputs=np.zeros_like(exchange.inputs),
            selected=selected,
            pulse=PULSE,
            set_inputs=plan_transfer(wiring.inputs, "Set", binary.fmi3, self._names),
            get_outputs=plan_transfer(wiring.outputs, "Get", binary.fmi3, self._names),
        )
        parameters = [
            plan_transfer(wiring.parameters, verb, binary.fmi3, self._names) for verb in ("Set", "Get")
        ]
        self._read_back, self._row = np.zeros(len(wiring.parameters)), np.zeros(1, np.intp)
        self._initialise = bind(
            stepping.initialise, memory, exchange, *parameters, self._read_back, self._row
        )
        self._step = bind(stepping.step, memory, exchange)

    def reset(self) -> dict[int, Failure]:
        failures = {}
        for row in np.flatnonzero(self._selected).tolist():
            self.exchange.status[row] = BUSY
            with initialising():
                failure = self._reset(row)
            if failure:
                self.exchange.status[row] = FAILED
                failures[row] = failure
        return failures

    def step(self) -> dict[int, Failure]:
        if not self._step():
            return {}
        failed = np.flatnonzero(self._selected & (self.exchange.status == FAILED))
        return {row: self._explain(row) for row in failed.tolist()}

    def close(self) -> None:
        for row, seat in self._seats.items():
            with initialising():
                self._free(row)
            if seat.cvode:
                seat.cvode.free()
        self._seats.clear()
        if self._shared_library and not (self._instances["fmi_status"] == FMI_FATAL).any():
            _idle_libraries[self._binary.digest, self._handling.interface].append(self._shared_library)
        self._shared_library = None

    def _fill_records(self) -> None:
        binary, handling, records = self._binary, self._handling, self._instances
        records["row"] = np.arange(len(records))
        records["fmi3"] = binary.fmi3
        records["model_exchange"] = handling.interface == "me"
        records["event_mode"] = binary.event_mode
        records["reports_steps"] = binary.reports_steps
        # FMI allows going on only after a discard, but OpenModelica answers a bad trial point with an error.
        records["forgiven_status"] = FMI_ERROR if binary.from_openmodelica else FMI_DISCARD
        records["state_count"] = binary.state_count
        records["indicator_count"] = binary.indicator_count
        records["step_numerator"], records["step_denominator"] = period(self._wiring.step).as_integer_ratio()
        records["substeps"] = handling.substeps
        records["tolerance"] = handling.tolerance
        records["cvode"]["prepare"] = ctypes.cast(self._prepare_cvode, ctypes.c_void_p).value

    def _reset(self, row: int) -> Failure | None:
        seat = self._seats[row]
        seat.log.messages.clear()
        # After a fault, only a new instance is known to be clean.
        reusable = seat.component and self._handling.resets and not self._instances["fault"][row]
        library = seat.library
        if not (reusable and library and library.call("Reset", seat.component)):
            library = self._renew(row)
        if not seat.component:
            return self._failure(row, "it could not be instantiated. It may need a licence or a tool")

        texts = self._wiring.texts
        accepted = [library.set_text(seat.component, variable.reference, text) for variable, text in texts]
        self._row[0] = row
        failed = self._initialise()
        for (variable, text), was_set in zip(texts, accepted, strict=True):
            if not was_set or (not failed and library.get_text(seat.component, variable.reference) != text):
                raise PlantError(f"{self._binary.name} does not keep the parameter '{variable.name}'.")
        return self._explain(row) if failed else None

    def _renew(self, row: int) -> Library:
        """Replace a row's instance by a new one."""
        seat, spoiled = self._seats[row], self._instances["fmi_status"][row] == FMI_FATAL
        # Freeing one OpenModelica instance frees memory that the others of its library still use.
        if self._handling.isolation != "shared":
            self._free(row)
        if spoiled and seat.library is self._shared_library:
            self._shared_library = None
        if seat.library is None or spoiled or self._handling.renewal != "instantiate":
            seat.library = self._load()
            self._instances["functions"][row, : len(self._names)] = seat.library.addresses(self._names)
        seat.component = self._instances["component"][row] = seat.library.instantiate(self._binary, seat.log)
        self._instances["fmi_status"][row] = 0
        return seat.library

    def _load(self) -> Library:
        if self._handling.isolation != "shared":
            self.libraries_loaded += 1
            return Library(self._binary, self._handling.interface)
        if self._shared_library is None:
            try:
                self._shared_library = _idle_libraries[self._binary.digest, self._handling.interface].pop()
            except IndexError:
                self._shared_library = Library(self._binary, self._handling.interface)
        return self._shared_library

    def _free(self, row: int) -> None:
        seat, fmu = self._seats[row], self._instances[row]
        # After a fatal status, FMI allows no further call.
        if seat.library and seat.component and fmu["fmi_status"] != FMI_FATAL:
            if not fmu["fault"] and self._handling.isolation != "shared":
                seat.library.call("Terminate", seat.component)
            seat.library.call("FreeInstance", seat.component)
        seat.component = 0

    def _attach_cvode(self, row: int) -> int:
        seat = self._seats[row]
        if seat.cvode is None:
            with not_in_the_fmu():
                try:
                    from fmu_env.fmi.cvode import Cvode
                except OSError:  # FMPy has no SUNDIALS for this machine, so the explicit method goes on.
                    return 0
                seat.cvode = Cvode(self._instances[row : row + 1], self._work[row])
        return 1

    def _explain(self, row: int) -> Failure:
        fmu = self._instances[row]
        culprit = fmu["culprit"]
        match Fault(fmu["fault"]):
            case Fault.PARAMETER_IGNORED:
                raise PlantError(
                    f"{self._binary.name} does not keep the parameter"
                    f" '{self._wiring.parameters[culprit].name}': it was set to"
                    f" {self.exchange.parameters[row, culprit]:g} and reads {self._read_back[culprit]:g}."
                    " Export the FMU with this parameter tunable, not evaluated."
                )
            case Fault.CALL_FAILED:
                status = {2: "discard", 3: "error", 4: "fatal"}.get(fmu["fmi_status"], fmu["fmi_status"])
                cause = f"fmi{3 if self._binary.fmi3 else 2}{self._names[culprit]} returned {status}"
            case Fault.NOT_FINITE:
                cause = f"'{self._wiring.outputs[culprit].name}' became {self.exchange.outputs[row, culprit]}"
            case Fault.SOLVER_STUCK:
                cause = f"the solver cannot pass {fmu['time']:.10g} s, where derivatives fail or diverge"
            case Fault.TOO_MANY_STEPS:
                cause = f"one tick takes over {MAX_SOLVER_STEPS:,} solver steps or events. It may chatter"
            case _:
                cause = "an event iteration does not settle"
        return self._failure(row, cause)

    def _failure(self, row: int, cause: str) -> Failure:
        return Failure.at(row, self.exchange, self._wiring, cause, self._seats[row].log.take())
