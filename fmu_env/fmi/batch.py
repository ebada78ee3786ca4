"""Instances of one FMU in this process, stepped together by the compiled core."""

import ctypes
import os
import warnings
from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np

from fmu_env.clock import period
from fmu_env.errors import PlantError
from fmu_env.fmi.exchange import BUSY, FAILED, Exchange
from fmu_env.fmi.failure import Failure
from fmu_env.fmi.kernel import stepping
from fmu_env.fmi.kernel.instance import FMI_DISCARD, FMI_ERROR, FMI_FATAL, INSTANCE, Fault
from fmu_env.fmi.kernel.jacobian import INDICES, MATRICES
from fmu_env.fmi.kernel.model_exchange import MAX_SOLVER_STEPS
from fmu_env.fmi.kernel.states import DECLARED_NOMINAL, WORK_ROWS
from fmu_env.fmi.kernel.values import plan_transfer
from fmu_env.fmi.load.library import Library, function_names
from fmu_env.fmi.load.log import Log
from fmu_env.fmi.load.plant_files import is_absolute, stage, staged_path
from fmu_env.fmi.setup import DEFAULT_TOLERANCE, Binary, SteppingPlan, Wiring
from fmu_env.jit import bind
from fmu_env.workers.pulse import PULSE, initialising

# A step that fails is tried again at this share of the tolerance. That takes the episode's inputs so far.
RETRY_TOLERANCE = 1e-3
MAX_HISTORY_VALUES = 50_000_000

# A shared library serves one batch at a time, and so one thread, and then waits here for the next.
_idle_libraries: dict[tuple[str, ...], list[Library]] = defaultdict(list)


def with_staged_files(wiring: Wiring) -> Wiring:
    """In a worker, put the plant's files in place. A parameter that holds an absolute path names the copy."""
    if not wiring.files:
        return wiring
    folder = stage(wiring.files)
    copies = {text: staged_path(text, folder) for _, text in wiring.texts if is_absolute(text)}
    moved = {text: f"{path}{os.sep * (text[-1] in '/\\')}" for text, path in copies.items() if path.exists()}
    return replace(wiring, texts=tuple((each, moved.get(text, text)) for each, text in wiring.texts))


@dataclass
class _Seat:
    """What Python keeps for one row."""

    library: Library | None = None
    component: int = 0
    log: Log = field(default_factory=Log)
    matrices: tuple[np.ndarray, ...] = ()
    first_tick: int = 0


class Batch:
    """`reset` and `step` act on the rows that `selected` marks, and return the failures by row."""

    def __init__(
        self, binary: Binary, wiring: Wiring, plan: SteppingPlan, exchange: Exchange, selected: np.ndarray
    ) -> None:
        self._binary, self._wiring, self._plan, self.exchange = binary, wiring, plan, exchange
        self._selected = selected
        self._seats: dict[int, _Seat] = defaultdict(_Seat)
        self._names = function_names(binary.fmi3, plan.interface)
        self._shared_library: Library | None = None
        self.libraries_loaded = 0

        size = len(selected)
        self._instances = np.zeros(size, INSTANCE)
        self._work = np.zeros((size, WORK_ROWS, binary.state_count))
        self._work[:, DECLARED_NOMINAL] = binary.nominals
        self._allocate = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_ssize_t)(self._allocate_matrices)
        self._library_key = binary.digest, plan.interface, plan.build
        self._fill_records()

        moving = wiring.waveforms.columns if wiring.waveforms else ()
        width, room = exchange.inputs.shape[1], wiring.episode_ticks + 1
        retries = plan.interface == "me" and plan.tolerance > DEFAULT_TOLERANCE and plan.renewal != "restart"
        self._memory = memory = stepping.Memory(
            instances=self._instances,
            work=self._work,
            indicators=np.zeros((size, 2, binary.indicator_count)),
            held_inputs=np.zeros_like(exchange.inputs),
            history=np.zeros(
                (size, retries * min(room, MAX_HISTORY_VALUES // size // (width + 1)), width + 1)
            ),
            history_ticks=np.zeros(size, np.intp),
            selected=selected,
            is_held=~np.isin(np.arange(len(wiring.inputs)), moving),
            pulse=PULSE,
            set_inputs=plan_transfer(wiring.inputs, "Set", binary.fmi3, self._names),
            get_outputs=plan_transfer(wiring.outputs, "Get", binary.fmi3, self._names),
        )
        self._sample = wiring.waveforms and wiring.waveforms.sampler(
            exchange.inputs, exchange.ticks, selected
        )
        self._connect_moving_inputs(moving)
        parameters = [
            plan_transfer(wiring.parameters, verb, binary.fmi3, self._names) for verb in ("Set", "Get")
        ]
        self._read_back, self._row = np.zeros(len(wiring.parameters)), np.zeros(1, np.intp)
        self._initialise = bind(
            stepping.initialise, memory, exchange, *parameters, self._read_back, self._row
        )
        self._pieces = np.zeros((0, 0))
        self._step = bind(stepping.step, memory, exchange, self._pieces)
        self._previews = plan.tick_events == "previewed" and hasattr(os, "fork")
        if self._previews:
            self._take_waiting_events = bind(stepping.take_waiting_events, memory, exchange)

    @property
    def calls(self) -> int:
        """Of FMI functions, so far."""
        return int(self._instances["calls"].sum())

    @property
    def has_time_events(self) -> bool:
        return bool(self._instances["has_time_events"].any())

    def reset(self) -> dict[int, Failure]:
        failures = {}
        for row in np.flatnonzero(self._selected).tolist():
            self.exchange.status[row] = BUSY
            with initialising():
                failure = self._reset(row)
            if failure:
                self.exchange.status[row] = FAILED
                failures[row] = failure
        if self._previews:
            self._preview_events()
        return failures

    def step(self) -> dict[int, Failure]:
        failures = {}
        if self._advance():
            failed = np.flatnonzero(self._selected & (self.exchange.status == FAILED)).tolist()
            failures = {row: self._explain(row) for row in failed}
            failures = {row: failure for row, failure in failures.items() if not self._retry(row)}
        if self._previews:
            self._preview_events()
        return failures

    def close(self) -> None:
        for row in self._seats:
            with initialising():
                self._free(row)
        self._seats.clear()
        if self._shared_library and not (self._instances["fmi_status"] == FMI_FATAL).any():
            _idle_libraries[self._library_key].append(self._shared_library)
        self._shared_library = None

    def _advance(self) -> int:
        if self._sample and (pieces := self._sample()) is not self._pieces:
            self._pieces, self._step = pieces, bind(stepping.step, self._memory, self.exchange, pieces)
        return self._step()

    def _retry(self, row: int) -> bool:
        """No FMU can be trusted to go back a step, so a new instance repeats the episode up to there."""
        memory, exchange, fmu = self._memory, self.exchange, self._instances[row]
        count = memory.history_ticks[row]
        if count > memory.history.shape[1]:
            return False
        history, selected = memory.history[row, :count].copy(), self._selected.copy()
        history[-1, 0] *= RETRY_TOLERANCE
        tick, self._selected[:] = exchange.ticks[row], np.arange(len(selected)) == row
        exchange.inputs[row], exchange.ticks[row] = history[0, 1:], self._seats[row].first_tick
        with initialising():
            failed = bool(self._reset(row))
        for entry in history[1:]:
            fmu["tolerance"], exchange.inputs[row] = entry[0], entry[1:]
            failed = failed or bool(self._advance())
        fmu["tolerance"], self._selected[:] = self._plan.tolerance, selected
        if failed:
            exchange.ticks[row], exchange.status[row] = tick, FAILED
        return not failed

    def _preview_events(self) -> None:
        """A time event at a tick must read the coming command, and the controller must see its result.

        So a copy of this process takes it at once, only to publish the outputs.
        """
        if (self._selected & self._instances["event_waits"]).any():
            # The child runs only the FMU, and needs no lock that the watchdog's thread might hold.
            with initialising(), warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                if not (child := os.fork()):
                    os._exit(self._take_waiting_events())
                os.waitpid(child, 0)

    def _connect_moving_inputs(self, columns: tuple[int, ...]) -> None:
        moving, held = self._instances["moving"], self._memory.held_inputs
        transfer = plan_transfer(self._wiring.inputs, "Set", self._binary.fmi3, self._names, columns)
        self._moving = np.array(columns, np.intp), transfer  # The records hold only their addresses.
        moving["count"], moving["columns"] = len(columns), self._moving[0].ctypes.data
        moving["held"], moving["width"] = (
            held.ctypes.data + held.strides[0] * np.arange(len(held)),
            held.shape[1],
        )
        for name, array in transfer._asdict().items():
            moving[name] = array.ctypes.data, len(array)

    def _fill_records(self) -> None:
        binary, plan, records = self._binary, self._plan, self._instances
        records["row"] = np.arange(len(records))
        records["fmi3"] = binary.fmi3
        records["model_exchange"] = plan.interface == "me"
        records["event_mode"] = binary.event_mode
        records["reports_steps"] = binary.reports_steps
        # FMI allows going on only after a discard, but OpenModelica answers a bad trial point with an error.
        records["forgiven_status"] = FMI_ERROR if binary.from_openmodelica else FMI_DISCARD
        records["state_count"] = binary.state_count
        records["indicator_count"] = binary.indicator_count
        records["step_numerator"], records["step_denominator"] = period(self._wiring.step).as_integer_ratio()
        records["substeps"] = plan.substeps
        records["tolerance"] = plan.tolerance
        records["starts_stiff"], records["fixed_step"] = plan.implicit, plan.fixed_step
        records["commands_first"] = plan.tick_events != "before_inputs"
        records["start_time"], records["late_start"] = self._wiring.start_time, plan.late_start
        records["implicit"]["allocate"] = ctypes.cast(self._allocate, ctypes.c_void_p).value
        records["clock_count"] = len(binary.clocks)
        for index, clock in enumerate(binary.clocks):
            is_constant, interval = clock.variability == "constant", clock.interval or 0
            records["clocks"][:, index] = clock.reference, interval > 0, is_constant, interval, clock.shift, 0

    def _reset(self, row: int) -> Failure | None:
        seat = self._seats[row]
        seat.log.messages.clear()
        seat.first_tick = int(self.exchange.ticks[row])
        # After a fault, only a new instance is known to be clean.
        reusable = seat.component and self._plan.resets and not self._instances["fault"][row]
        library = seat.library
        if not (reusable and library and library.call("Reset", seat.component)):
            library = self._renew(row)
        if not seat.component:
            guess = "" if seat.log.messages else ", and does not say why. It may need a licence or a tool"
            return self._failure(row, f"it could not be instantiated{guess}")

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
        if self._plan.isolation != "shared":
            self._free(row)
        if spoiled and seat.library is self._shared_library:
            self._shared_library = None
        if seat.library is None or spoiled or self._plan.renewal != "instantiate":
            seat.library = self._load()
            self._instances["functions"][row, : len(self._names)] = seat.library.addresses(self._names)
        seat.component = self._instances["component"][row] = seat.library.instantiate(self._binary, seat.log)
        self._instances["fmi_status"][row] = 0
        return seat.library

    def _load(self) -> Library:
        if self._plan.isolation != "shared":
            self.libraries_loaded += 1
            return Library(self._binary, self._plan.interface)
        if self._shared_library is None:
            try:
                self._shared_library = _idle_libraries[self._library_key].pop()
            except IndexError:
                self._shared_library = Library(self._binary, self._plan.interface)
        return self._shared_library

    def _free(self, row: int) -> None:
        seat, fmu = self._seats[row], self._instances[row]
        # After a fatal status, FMI allows no further call.
        if seat.library and seat.component and fmu["fmi_status"] != FMI_FATAL:
            if not fmu["fault"] and self._plan.isolation != "shared":
                seat.library.call("Terminate", seat.component)
            seat.library.call("FreeInstance", seat.component)
        seat.component = 0

    def _allocate_matrices(self, row: int) -> int:
        size, implicit = self._binary.state_count, self._instances["implicit"][row]
        arrays = np.zeros((len(MATRICES), size, size)), np.zeros((len(INDICES), size), np.intp)
        self._seats[row].matrices = arrays
        implicit["matrices"], implicit["indices"] = (array.ctypes.data for array in arrays)
        return 0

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
            case Fault.NO_CLOCK_INTERVAL:
                cause = f"it gives no interval for its clock '{self._binary.clocks[culprit].name}'"
            case _:
                cause = "an event iteration does not settle"
        return self._failure(row, cause)

    def _failure(self, row: int, cause: str) -> Failure:
        return Failure.at(row, self.exchange, self._wiring, cause, self._seats[row].log.take())
