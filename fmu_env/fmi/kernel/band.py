"""Linear systems whose matrix is a band, by column and then row. A full matrix is the widest band."""

import numpy as np

from fmu_env.jit import compiled, inlined


@compiled
def around(place: int, width: int, size: int) -> range:
    return range(max(place - width, 0), min(place + width + 1, size))


@compiled
def sort_states(coupled: np.ndarray, order: np.ndarray, neighbours: np.ndarray) -> int:
    """Order the states breadth first, as Cuthill and McKee do. Returns the band's width."""
    size, placed, width = len(order), 0, 1
    for state in range(size):
        neighbours[state] = 0
        for other in range(size):
            neighbours[state] += coupled[state, other] != 0 or coupled[other, state] != 0
    taken = size + 1
    for place in range(size):
        if place == placed:
            loneliest = 0
            for state in range(size):
                loneliest = state if neighbours[state] < neighbours[loneliest] else loneliest
            order[placed], neighbours[loneliest] = loneliest, taken
            placed += 1
        for other in range(size):
            if (coupled[order[place], other] or coupled[other, order[place]]) and neighbours[other] != taken:
                order[placed], neighbours[other] = other, taken
                width = max(width, placed - place)
                placed += 1
    return width


@inlined
def _subtract(target: np.ndarray, factor: float, source: np.ndarray, start: int, end: int) -> None:
    if factor != 0:
        # Unsigned, an index needs no test for being negative.
        for index in range(np.uintp(start), np.uintp(end)):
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
        inverse = column[place] = 1 / column[place]
        for row in range(place + 1, end):
            column[row] *= inverse
        for later in range(place + 1, min(place + 2 * width + 1, size)):
            other = matrix[later]
            other[place], other[pivot] = other[pivot], other[place]
            _subtract(other, other[place], column, place + 1, end)
    return True


@compiled
def substitute(matrix: np.ndarray, pivots: np.ndarray, width: int, values: np.ndarray) -> None:
    """Replace a right-hand side by the solution."""
    size = len(values)
    for place in range(size):
        values[place], values[pivots[place]] = values[pivots[place]], values[place]
        _subtract(values, values[place], matrix[place], place + 1, min(place + width + 1, size))
    for place in range(size - 1, -1, -1):
        values[place] *= matrix[place, place]
        _subtract(values, values[place], matrix[place], max(place - 2 * width, 0), place)
