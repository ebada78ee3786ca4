"""The inputs that move within a tick, along the present piece of their waveforms."""

import numpy as np

from fmu_env.fmi.kernel.instance import Instance, floats_at, integers_at, period, time_at, viewer
from fmu_env.fmi.kernel.values import GROUP, SLOT, Transfer, set_values
from fmu_env.jit import compiled, keep_as_call
from fmu_env.waveform import MIDDLE, RADIUS, SERIES, TERMS

# A smaller step between two pieces, as a share of the input's size, is the error of their series.
SMALLEST_JUMP = 1e-6

_groups_at, _references_at, _slots_at = viewer(GROUP), viewer(np.uint32), viewer(SLOT)


@compiled
def move_inputs(fmu: Instance, time: float) -> bool:
    """Put their values at a time into the instance's row of inputs. Returns whether one of them jumps."""
    keep_as_call()
    moving = fmu.moving
    piece = floats_at(moving.piece, (SERIES + TERMS * moving.count,))
    held, columns = floats_at(moving.held, (moving.width,)), integers_at(moving.columns, (moving.count,))
    x = ((time - time_at(fmu, 0)) / period(fmu) - piece[MIDDLE]) / piece[RADIUS]
    jumps = False
    for index in range(moving.count):
        # Clenshaw's recurrence.
        first, later, latest = SERIES + TERMS * index, 0.0, 0.0
        for term in range(first + TERMS - 1, first, -1):
            later, latest = piece[term] + 2 * x * later - latest, later
        value = piece[first] + x * later - latest
        size = abs(piece[first]) + abs(piece[first + 1]) + abs(held[columns[index]])
        jumps |= not abs(value - held[columns[index]]) <= SMALLEST_JUMP * size
        held[columns[index]] = value
    return jumps


@compiled
def set_moving_inputs(fmu: Instance, time: float) -> None:
    keep_as_call()
    moving = fmu.moving
    move_inputs(fmu, time)
    transfer = Transfer(
        _groups_at(moving.groups[0], (moving.groups[1],)),
        _references_at(moving.references[0], (moving.references[1],)),
        _slots_at(moving.slots[0], (moving.slots[1],)),
        floats_at(moving.buffer[0], (moving.buffer[1],)),
    )
    set_values(fmu, transfer, floats_at(moving.held, (moving.width,)))
