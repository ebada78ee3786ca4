"""CVODE's linear algebra for many states, of which each acts on only a few others.

The couplings are measured, since descriptions often lack them. Sorted by these, the states give a Jacobian
with a narrow band. That takes a few evaluations of the plant to measure, not one for each state, and is
factorised in linear time. A plant with no such order has a band as wide as the matrix.
"""

import math
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fmu_env.fmi.kernel.instance import call, call_for_address
from fmu_env.jit import OPTIONS, compiled, keyed_on_package

type Band = Any
"""One record of the dtype `BAND`, which CVODE takes for its matrix and hands to our callbacks."""

BAND = np.dtype(
    [
        ("header", np.intp, (3,)),  # that of a SUNMatrix
        ("size", np.intp),
        ("width", np.intp),  # on each side of the diagonal; 0 until the couplings have been measured
        *((name, np.intp) for name in ("matrices", "vectors", "indices")),
        *((name, np.intp) for name in ("memory", "derivatives", "get_weights", "vector_data")),
    ]
)
# Matrices are indexed by column and then row. FACTORS alone is in the sorted order.
JACOBIAN, COUPLED, FACTORS = MATRICES = (0, 1, 2)
INCREMENTS, SORTED = VECTORS = (0, 1)
ORDER, PIVOTS, NEIGHBOURS = INDICES = (0, 1, 2)

ROUNDING = float(np.finfo(float).eps)
# A band is measured anew if it misses this share of a derivative's change.
MOST_MISSED = 1e-4
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
RECOVERABLE = 1


@intrinsic
def _view(typing_context: Any, address: Any, shape: Any, kind: Any) -> Any:
    """`numba.carray`, for code that counts no references."""
    result = types.Array(kind.dtype, len(shape), "C")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array, sizes = context.make_array(result)(context, builder), cgutils.unpack_tuple(builder, values[1])
        strides = [context.get_constant(types.intp, kind.dtype.bitwidth // 8)]
        for size in reversed(sizes[1:]):
            strides.insert(0, builder.mul(strides[0], size))
        data = builder.inttoptr(values[0], array.data.type)
        context.populate_array(
            array, data=data, shape=sizes, strides=strides, itemsize=strides[-1], meminfo=None
        )
        return array._getvalue()

    return result(address, shape, kind), generate


# Such code cannot return an array either, so these two are pasted into their callers.
@numba.njit(inline="always")
def _arrays(band: Band) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return (
        _view(band.matrices, (len(MATRICES), band.size, band.size), np.float64),
        _view(band.vectors, (len(VECTORS), band.size), np.float64),
        _view(band.indices, (len(INDICES), band.size), np.intp),
    )


@numba.njit(inline="always")
def _values(band: Band, vector: int) -> np.ndarray:
    return _view(call_for_address(band.vector_data, (vector,)), (band.size,), np.float64)


@compiled
def _around(place: int, width: int, size: int) -> range:
    return range(max(place - width, 0), min(place + width + 1, size))


@compiled
def _choose_increments(band: Band, gamma: float, now: np.ndarray, slopes: np.ndarray, spare: int) -> None:
    """As CVODE's own difference quotients do: small, but clear of rounding."""
    call(band.get_weights, (band.memory, spare))
    weights, increments, total = _values(band, spare), _arrays(band)[1][INCREMENTS], 0.0
    for state in range(band.size):
        total += (slopes[state] * weights[state]) ** 2
    least = 1000 * gamma * ROUNDING * math.sqrt(total * band.size) if total else 1.0
    for state in range(band.size):
        increments[state] = max(math.sqrt(ROUNDING) * abs(now[state]), least / weights[state])


@compiled
def _measure(band: Band, now: np.ndarray, slopes: np.ndarray, probe: tuple[float, int, int, int]) -> bool:
    """Fill in the Jacobian's band. States that share no row of it are moved together."""
    (matrices, vectors, indices), size = _arrays(band), band.size
    order, moved, changed = indices[ORDER], _values(band, probe[1]), _values(band, probe[2])
    spacing = 2 * band.width + 1
    for first in range(min(spacing, size)):
        for state in range(size):
            moved[state] = now[state]
        for place in range(first, size, spacing):
            moved[order[place]] += vectors[INCREMENTS, order[place]]
        if call(band.derivatives, probe):
            return False
        for place in range(first, size, spacing):
            state = order[place]
            for near in _around(place, band.width, size):
                row = order[near]
                matrices[JACOBIAN, state, row] = (changed[row] - slopes[row]) / vectors[INCREMENTS, state]
    return True


@compiled
def _predicts(band: Band, now: np.ndarray, slopes: np.ndarray, probe: tuple[float, int, int, int]) -> bool:
    """Whether the band explains a move of all states, each by another share of its increment."""
    (matrices, vectors, indices), size = _arrays(band), band.size
    order, moved, changed = indices[ORDER], _values(band, probe[1]), _values(band, probe[2])
    for state in range(size):
        moved[state] = now[state] + vectors[INCREMENTS, state] * (0.5 + state * GOLDEN_RATIO % 1)
    if call(band.derivatives, probe):
        return False
    for place in range(size):
        row = order[place]
        missed, allowed = changed[row] - slopes[row], 100 * ROUNDING * abs(slopes[row])
        for near in _around(place, band.width, size):
            state = order[near]
            slope, move = matrices[JACOBIAN, state, row], moved[state] - now[state]
            missed -= slope * move
            allowed += abs(slope) * (MOST_MISSED * move + 100 * ROUNDING * abs(now[state]))
        if not abs(missed) <= allowed:
            return False
    return True


@compiled
def sort_states(coupled: np.ndarray, order: np.ndarray, neighbours: np.ndarray) -> int:
    """Order the states breadth first, as Cuthill and McKee do. Returns the band's width."""
    size, placed, width = len(order), 0, 1
    for state in range(size):
        neighbours[state] = 0
        for other in range(size):
            neighbours[state] += coupled[state, other] != 0
    taken = size + 1
    for place in range(size):
        if place == placed:
            loneliest = 0
            for state in range(size):
                loneliest = state if neighbours[state] < neighbours[loneliest] else loneliest
            order[placed], neighbours[loneliest] = loneliest, taken
            placed += 1
        for other in range(size):
            if coupled[order[place], other] and neighbours[other] != taken:
                order[placed], neighbours[other] = other, taken
                width = max(width, placed - place)
                placed += 1
    return width


@compiled
def _update_jacobian(
    band: Band, now: np.ndarray, slopes: np.ndarray, probe: tuple[float, int, int, int]
) -> bool:
    (matrices, _, indices), size, known = _arrays(band), band.size, band.width > 0
    narrow = known and 4 * band.width < size
    if narrow and _measure(band, now, slopes, probe) and _predicts(band, now, slopes, probe):
        return True
    if not known:
        for state in range(size):
            indices[ORDER, state] = state
            matrices[COUPLED, state] = 0
    band.width = size
    if not _measure(band, now, slopes, probe):
        return False
    for state in range(size):
        for row in range(size):
            if matrices[JACOBIAN, state, row] != 0:
                matrices[COUPLED, state, row] = matrices[COUPLED, row, state] = 1
    band.width = sort_states(matrices[COUPLED], indices[ORDER], indices[NEIGHBOURS])
    return True


@compiled
def _subtract(target: np.ndarray, factor: float, source: np.ndarray) -> None:
    if factor != 0:
        for index in range(len(target)):
            target[index] -= factor * source[index]


@compiled
def factorise(matrix: np.ndarray, pivots: np.ndarray, width: int) -> bool:
    """LU in place, with row swaps, which make U twice as wide. False if the matrix is singular."""
    size = len(pivots)
    for place in range(size):
        column, end, pivot = matrix[place], min(place + width + 1, size), place
        for row in range(place + 1, end):
            pivot = row if abs(column[row]) > abs(column[pivot]) else pivot
        if column[pivot] == 0:
            return False
        pivots[place] = pivot
        column[place], column[pivot] = column[pivot], column[place]
        for row in range(place + 1, end):
            column[row] /= column[place]
        for later in range(place + 1, min(place + 2 * width + 1, size)):
            other = matrix[later]
            other[place], other[pivot] = other[pivot], other[place]
            _subtract(other[place + 1 : end], other[place], column[place + 1 : end])
    return True


@compiled
def substitute(matrix: np.ndarray, pivots: np.ndarray, width: int, values: np.ndarray) -> None:
    """Replace a right-hand side by the solution."""
    for place in range(len(values)):
        values[place], values[pivots[place]] = values[pivots[place]], values[place]
        end = place + width + 1
        _subtract(values[place + 1 : end], values[place], matrix[place, place + 1 : end])
    for place in range(len(values) - 1, -1, -1):
        values[place] /= matrix[place, place]
        start = max(place - 2 * width, 0)
        _subtract(values[start:place], values[place], matrix[place, start:place])


@keyed_on_package
def _set_up(
    time: float,
    states: int,
    derivatives: int,
    band: Band,
    jacobian_holds: int,
    jacobian_is_new: Any,
    gamma: float,
    instance: int,
    moved: int,
    changed: int,
    spare: int,
) -> int:
    """Factorise I - gamma * J."""
    jacobian_is_new[0] = not jacobian_holds
    if not jacobian_holds:
        now, slopes = _values(band, states), _values(band, derivatives)
        _choose_increments(band, gamma, now, slopes, spare)
        if not _update_jacobian(band, now, slopes, (time, moved, changed, instance)):
            return RECOVERABLE
    matrices, _, indices = _arrays(band)
    order = indices[ORDER]
    for place in range(band.size):
        column = matrices[FACTORS, place]
        column[max(place - 2 * band.width, 0) : place] = 0
        for near in _around(place, band.width, band.size):
            column[near] = (near == place) - gamma * matrices[JACOBIAN, order[place], order[near]]
    return 0 if factorise(matrices[FACTORS], indices[PIVOTS], band.width) else RECOVERABLE


@keyed_on_package
def _solve(solver: int, band: Band, solution: int, right_side: int, tolerance: float) -> int:
    matrices, vectors, indices = _arrays(band)
    given, wanted = _values(band, right_side), _values(band, solution)
    for place in range(band.size):
        vectors[SORTED, place] = given[indices[ORDER, place]]
    substitute(matrices[FACTORS], indices[PIVOTS], band.width, vectors[SORTED])
    for place in range(band.size):
        wanted[indices[ORDER, place]] = vectors[SORTED, place]
    return 0


@cache
def callbacks() -> tuple[Any, Any]:
    """A CVLsLinSysFn, and the `solve` of a SUNLinearSolver."""
    band, word, real, flag = numba.from_dtype(BAND), types.intp, types.float64, types.int32
    set_up = flag(real, word, word, band, flag, types.CPointer(flag), real, word, word, word, word)
    return (
        numba.cfunc(set_up, cache=True, **OPTIONS)(_set_up),
        numba.cfunc(flag(word, band, word, word, real), cache=True, **OPTIONS)(_solve),
    )
