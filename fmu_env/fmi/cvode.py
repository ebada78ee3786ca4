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

from fmu_env.fmi.kernel.states import TOLERANCE, TRIAL
from fmu_env.fmi.kernel.stiff import right_hand_side

BDF = 2


def _create(library: Any, name: str, *arguments: object) -> c_void_p:
    # Indexing gives a function object of our own, and leaves FMPy's declarations alone.
    function = library[name]
    function.restype = c_void_p
    return c_void_p(function(*arguments))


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
            fmu["cvode"][field] = ctypes.cast(pointer, c_void_p).value

    def free(self) -> None:
        sundials_cvode["CVodeFree"](byref(self._memory))
        sundials_sunlinsoldense["SUNLinSolFree_Dense"](self._linear)
        sundials_sunmatrixdense["SUNMatDestroy_Dense"](self._matrix)
        for vector in self._vectors:
            sundials_nvecserial["N_VDestroy_Serial"](vector)
        sundials_core["SUNContext_Free"](byref(self._context))
