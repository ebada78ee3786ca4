"""A loaded copy of an FMU's shared library, and the calls that create and destroy its instances."""

import ctypes
import itertools
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_uint, c_void_p

from fmu_env.errors import PlantError
from fmu_env.fmi.kernel.instance import FMI_WARNING, Call
from fmu_env.fmi.load import log
from fmu_env.fmi.load.binaries import LoadError, explain_load_failure
from fmu_env.fmi.setup import Binary, InterfaceName

_copy_numbers = itertools.count()


def function_names(fmi3: bool, interface: InterfaceName) -> list[str]:
    """The FMI function for each `Call`, without its prefix."""
    names = {
        Call.SETUP_EXPERIMENT: "SetupExperiment",
        Call.ENTER_INITIALIZATION: "EnterInitializationMode",
        Call.EXIT_INITIALIZATION: "ExitInitializationMode",
        Call.ENTER_EVENT_MODE: "EnterEventMode",
        Call.UPDATE_DISCRETE_STATES: "UpdateDiscreteStates" if fmi3 else "NewDiscreteStates",
        Call.LEAVE_EVENT_MODE: "EnterContinuousTimeMode" if interface == "me" else "EnterStepMode",
        Call.DO_STEP: "DoStep",
        Call.GET_BOOLEAN_STATUS: "GetBooleanStatus",
        Call.SET_TIME: "SetTime",
        Call.SET_STATES: "SetContinuousStates",
        Call.GET_STATES: "GetContinuousStates",
        Call.GET_NOMINALS: "GetNominalsOfContinuousStates",
        Call.GET_DERIVATIVES: "GetContinuousStateDerivatives" if fmi3 else "GetDerivatives",
        Call.GET_INDICATORS: "GetEventIndicators",
        Call.COMPLETED_STEP: "CompletedIntegratorStep",
        Call.SET_CLOCK: "SetClock",
        Call.SET_INTERVAL: "SetIntervalDecimal",
        Call.GET_INTERVAL: "GetIntervalDecimal",
        Call.GET_SHIFT: "GetShiftDecimal",
    }
    return [names[call] for call in Call]


@ctypes.CFUNCTYPE(c_int)
def _missing_function() -> int:
    log.record(None, "The FMU's library lacks a function that its description promises.")
    return 3


class Library:
    """Each object loads a private copy, whose globals no other shares. It is never unloaded."""

    openmodelica_copies = 0
    """How many of OpenModelica's runtimes this process holds."""

    def __init__(self, binary: Binary, interface: InterfaceName) -> None:
        Library.openmodelica_copies += binary.from_openmodelica
        self._name = binary.name
        self._interface = interface
        self._prefix = "fmi3" if binary.fmi3 else "fmi2"
        # The copy lies beside the original, where the libraries that it depends on are.
        copy = binary.library.with_stem(f"{binary.library.stem}-{os.getpid()}-{next(_copy_numbers)}")
        shutil.copy(binary.library, copy)
        try:
            self._library = ctypes.CDLL(str(copy))
        except OSError as error:
            raise LoadError(f"{binary.name} cannot be loaded. {explain_load_failure(error)}") from None
        finally:
            with suppress(PermissionError):  # Windows keeps a loaded file.
                copy.unlink()

    def addresses(self, names: Sequence[str]) -> list[int]:
        functions = (getattr(self._library, self._prefix + name, _missing_function) for name in names)
        return [ctypes.cast(function, c_void_p).value or 0 for function in functions]

    def instantiate(self, binary: Binary, messages: log.Log) -> int:
        """A new instance, or 0. A library can outlive the folder that it was loaded from."""
        resources = binary.folder / "resources"
        name, token = f"plant{messages.key}".encode(), binary.token.encode()
        if not binary.fmi3:
            kind = 0 if self._interface == "me" else 1
            location = resources.as_uri().encode()
            component = self._create("Instantiate", name, kind, token, location, messages.callbacks, 0, 0)
        else:
            head = (name, token, os.fsencode(f"{resources}{os.sep}"), c_bool(False), c_bool(False))
            logger = (c_void_p(messages.key), log.fmi3_logger)
            if self._interface == "me":
                component = self._create("InstantiateModelExchange", *head, *logger)
            else:
                # Event mode comes with early return, so that events are handled when they happen.
                events = (c_bool(binary.event_mode), c_bool(binary.event_mode), None, c_size_t(0))
                component = self._create("InstantiateCoSimulation", *head, *events, *logger, None)
        if component and (names := binary.log_categories) is not None:
            categories = (c_char_p * len(names))(*(each.encode() for each in names)) if names else None
            switch_on = getattr(self._library, self._prefix + "SetDebugLogging", None)
            if switch_on:
                switch_on(c_void_p(component), 1, c_size_t(len(names)), categories)
        return component

    def set_text(self, component: int, reference: int, text: str) -> bool:
        given, one = (c_char_p * 1)(text.encode()), c_size_t(1)
        return self.call("SetString", component, (c_uint * 1)(reference), one, given, one)

    def get_text(self, component: int, reference: int) -> str | None:
        kept, one = (c_char_p * 1)(), c_size_t(1)
        found = self.call("GetString", component, (c_uint * 1)(reference), one, kept, one)
        return (kept[0] or b"").decode(errors="replace") if found else None

    def call(self, name: str, component: int, *arguments: object) -> bool:
        """Call an FMI function on an instance, and say whether it succeeded."""
        function = getattr(self._library, self._prefix + name, _missing_function)
        return bool(function(c_void_p(component), *arguments) <= FMI_WARNING)

    def _create(self, name: str, *arguments: object) -> int:
        function = getattr(self._library, self._prefix + name, None)
        if function is None:
            raise PlantError(f"The library of {self._name} has no function {self._prefix}{name}.")
        function.restype = c_void_p
        return function(*arguments) or 0
