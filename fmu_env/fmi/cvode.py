"""Creating a CVODE solver, from FMPy's copy of SUNDIALS, for one stiff instance."""

import ctypes
from ctypes import byref, c_double, c_int64, c_void_p
from typing import Any

import numpy as np
from fmpy.sundials.libraries import (
    sundials_core,
    sundials_cvode,
    sundials_nvecserial,
    sundials_sunlinsoldense,
    sundials_sunmatrixdense,
)

from fmu_env.fmi import banded
from fmu_env.fmi.kernel.states import TOLERANCE, TRIAL
from fmu_env.fmi.kernel.stiff import right_hand_side

BDF = 2
# With fewer states, a band saves nothing.
BANDED_STATES = 24
# Every SUNDIALS 7 has at least this many operations in a linear solver's table, `solve` among them.
SOLVER_OPERATIONS = 15
# Both hold the dense solver, and the system's loader may take either's.
_DENSE_LIBRARIES = (sundials_sunlinsoldense, sundials_cvode)


def _create(library: Any, name: str, *arguments: object) -> c_void_p:
    # Indexing gives a function object of our own, and leaves FMPy's declarations alone.
    function = library[name]
    function.restype = c_void_p
    return c_void_p(function(*arguments))


def _address(function: Any) -> int | None:
    return ctypes.cast(function, c_void_p).value


def _words(address: int | None, count: int) -> np.ndarray:
    return np.ctypeslib.as_array((ctypes.c_ssize_t * count).from_address(address or 0))


class Cvode:
    """Works directly on the instance's work rows, and enters itself in the instance's record."""

    def __init__(self, record: np.ndarray, work: np.ndarray) -> None:
        fmu = record[0]
        size = c_int64(fmu["state_count"])
        self._context = context = c_void_p()
        sundials_core["SUNContext_Create"](0, byref(context))
        sundials_core["SUNContext_ClearErrHandlers"](context)
        self._vectors = states, tolerances = [
            _create(sundials_nvecserial, "N_VMake_Serial", size, c_void_p(work[row].ctypes.data), context)
            for row in (TRIAL, TOLERANCE)
        ]
        self._matrix = _create(sundials_sunmatrixdense, "SUNDenseMatrix", size, size, context)
        self._linear = _create(sundials_sunlinsoldense, "SUNLinSol_Dense", states, self._matrix, context)
        self._memory = memory = _create(sundials_cvode, "CVodeCreate", BDF, context)
        longest_step = fmu["step_numerator"] / (fmu["step_denominator"] * fmu["substeps"])
        sundials_cvode["CVodeInit"](memory, c_void_p(right_hand_side().address), c_double(0), states)
        sundials_cvode["CVodeSetUserData"](memory, c_void_p(record.ctypes.data))
        if size.value < BANDED_STATES or not self._use_band(fmu):
            sundials_cvode["CVodeSetLinearSolver"](memory, self._linear, self._matrix)
        sundials_cvode["CVodeSetMaxStep"](memory, c_double(longest_step))
        sundials_cvode["CVodeSetMaxHnilWarns"](memory, -1)

        for field, pointer in {
            "memory": memory,
            "states": states,
            "tolerances": tolerances,
            "re_init": sundials_cvode["CVodeReInit"],
            "set_tolerances": sundials_cvode["CVodeSVtolerances"],
            "set_stop_time": sundials_cvode["CVodeSetStopTime"],
            "advance": sundials_cvode["CVode"],
            "interpolate": sundials_cvode["CVodeGetDky"],
            "vector_data": sundials_nvecserial["N_VGetArrayPointer_Serial"],
        }.items():
            fmu["cvode"][field] = _address(pointer)

    def _use_band(self, fmu: np.void) -> bool:
        """Put our operations in place of the dense solver's, whose places vary between versions."""
        operations = _words(_words(self._linear.value, 2)[1].item(), SOLVER_OPERATIONS)
        sets_up, solves = (
            np.isin(operations, [_address(getattr(each, name, None)) or -1 for each in _DENSE_LIBRARIES])
            for name in ("SUNLinSolSetup_Dense", "SUNLinSolSolve_Dense")
        )
        if not (sets_up.any() and solves.any()):
            return False
        (set_up, solve), size = banded.callbacks(), fmu["state_count"]
        operations[sets_up], operations[solves] = 0, solve.address

        self._arrays = {
            "matrices": np.zeros((len(banded.MATRICES), size, size)),
            "vectors": np.zeros((len(banded.VECTORS), size)),
            "indices": np.zeros((len(banded.INDICES), size), np.intp),
        }
        self._band = band = np.zeros((), banded.BAND)
        for field, array in self._arrays.items():
            band[field] = array.ctypes.data
        band["header"], band["size"], band["memory"] = _words(self._matrix.value, 3), size, self._memory.value
        band["derivatives"] = right_hand_side().address
        band["get_weights"] = _address(sundials_cvode["CVodeGetErrWeights"])
        band["vector_data"] = _address(sundials_nvecserial["N_VGetArrayPointer_Serial"])
        sundials_cvode["CVodeSetLinearSolver"](self._memory, self._linear, c_void_p(band.ctypes.data))
        sundials_cvode["CVodeSetLinSysFn"](self._memory, c_void_p(set_up.address))

        def prepare(row: int) -> int:
            """Each later episode measures its own couplings, so that no result depends on an earlier one."""
            band["width"] = 0
            return 1

        self._prepare = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_ssize_t)(prepare)
        fmu["cvode"]["prepare"] = _address(self._prepare)
        return True

    def free(self) -> None:
        sundials_cvode["CVodeFree"](byref(self._memory))
        sundials_sunlinsoldense["SUNLinSolFree_Dense"](self._linear)
        sundials_sunmatrixdense["SUNMatDestroy_Dense"](self._matrix)
        for vector in self._vectors:
            sundials_nvecserial["N_VDestroy_Serial"](vector)
        sundials_core["SUNContext_Free"](byref(self._context))
