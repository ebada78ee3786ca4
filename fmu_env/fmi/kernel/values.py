"""Moving values between float64 rows and an FMU's variables, with one FMI call for each type."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from fmu_env.fmi.kernel.instance import Instance, address, invoke
from fmu_env.jit import compiled, inlined, keep_as_call
from fmu_env.variables import Variable

STORAGE = ("Float64", "Float32", "Int8", "UInt8", "Int16", "UInt16", "Int32", "UInt32", "Int64", "UInt64")
FLOAT64, FLOAT32, INT8, UINT8, INT16, UINT16, INT32, UINT32, INT64, UINT64 = range(len(STORAGE))
GROUP = np.dtype(
    [
        (name, np.intp)
        for name in ("function", "storage", "boolean", "first_reference", "references", "first_slot", "slots")
    ]
)
# An array element that the task does not name has no column, and keeps its start value.
SLOT = np.dtype([("column", np.intp), ("start", np.float64)])
NO_COLUMN = -1


class Transfer(NamedTuple):
    groups: np.ndarray
    references: np.ndarray
    slots: np.ndarray
    buffer: np.ndarray


def plan_transfer(
    variables: Sequence[Variable],
    verb: str,
    fmi3: bool,
    functions: list[str],
    only: Collection[int] | None = None,
) -> Transfer:
    """Plan to "Get" or "Set" the variables. The FMI functions that this needs join `functions`.

    `only` picks some columns. The other elements of their arrays come along.
    """
    wanted = {(each.type, each.reference) for at, each in enumerate(variables) if only is None or at in only}
    by_type: dict[str, list[tuple[int, Variable]]] = defaultdict(list)
    for column, variable in enumerate(variables):
        if (variable.type, variable.reference) not in wanted:
            continue
        enumeration = "Int64" if fmi3 else "Integer"
        by_type[enumeration if variable.type == "Enumeration" else variable.type].append((column, variable))

    groups = []
    references: list[int] = []
    slots: list[tuple[int, float]] = []
    for type_name, members in by_type.items():
        first_reference, first_slot = len(references), len(slots)
        array_slots: dict[tuple[str, int], int] = {}
        for column, variable in members:
            array = (variable.name.rpartition("[")[0], variable.reference)
            if not variable.array_starts or array not in array_slots:
                array_slots[array] = len(slots)
                references.append(variable.reference)
                slots += [(NO_COLUMN, start) for start in variable.array_starts or [variable.start]]
            slots[array_slots[array] + variable.element] = (column, variable.start)
        if verb + type_name not in functions:
            functions.append(verb + type_name)
        stored_as = {"Real": "Float64", "Integer": "Int32", "Boolean": "UInt8" if fmi3 else "Int32"}
        groups.append(
            (
                functions.index(verb + type_name),
                STORAGE.index(stored_as.get(type_name, type_name)),
                type_name == "Boolean",
                first_reference,
                len(references) - first_reference,
                first_slot,
                len(slots) - first_slot,
            )
        )
    return Transfer(
        np.array(groups, GROUP), np.array(references, np.uint32), np.array(slots, SLOT), np.zeros(len(slots))
    )


@compiled
def _load_converted(buffer: np.ndarray, storage: int, index: int) -> float:
    keep_as_call()
    if storage == FLOAT32:
        return np.float64(buffer.view(np.float32)[index])
    if storage == INT32:
        return float(buffer.view(np.int32)[index])
    if storage == UINT32:
        return float(buffer.view(np.uint32)[index])
    if storage == INT8:
        return float(buffer.view(np.int8)[index])
    if storage == UINT8:
        return float(buffer.view(np.uint8)[index])
    if storage == INT16:
        return float(buffer.view(np.int16)[index])
    if storage == UINT16:
        return float(buffer.view(np.uint16)[index])
    if storage == INT64:
        return float(buffer.view(np.int64)[index])
    return float(buffer.view(np.uint64)[index])


@compiled
def _store_converted(buffer: np.ndarray, storage: int, index: int, value: float) -> None:
    keep_as_call()
    if storage == FLOAT32:
        buffer.view(np.float32)[index] = value
    elif storage <= UINT8:
        buffer.view(np.int8)[index] = int(np.rint(value))
    elif storage <= UINT16:
        buffer.view(np.int16)[index] = int(np.rint(value))
    elif storage <= UINT32:
        buffer.view(np.int32)[index] = int(np.rint(value))
    elif storage == INT64:
        buffer.view(np.int64)[index] = np.rint(value)
    else:
        buffer.view(np.uint64)[index] = np.rint(value)


@inlined
def _exchange(fmu: Instance, transfer: Transfer, group: Instance) -> None:
    # FMI 2 functions ignore the last argument, FMI 3's number of values.
    references = address(transfer.references) + 4 * group.first_reference
    invoke(fmu, group.function, (references, group.references, address(transfer.buffer), group.slots))


@inlined
def set_values(fmu: Instance, transfer: Transfer, row: np.ndarray) -> None:
    for group in transfer.groups:
        for index in range(group.slots):
            slot = transfer.slots[group.first_slot + index]
            value = slot.start if slot.column == NO_COLUMN else row[slot.column]
            if group.boolean:
                value = 1.0 if value != 0 else 0.0
            if group.storage == FLOAT64:
                transfer.buffer[index] = value
            else:
                _store_converted(transfer.buffer, group.storage, index, value)
        _exchange(fmu, transfer, group)


@inlined
def get_values(fmu: Instance, transfer: Transfer, row: np.ndarray) -> None:
    for group in transfer.groups:
        _exchange(fmu, transfer, group)
        for index in range(group.slots):
            column = transfer.slots[group.first_slot + index].column
            if column != NO_COLUMN:
                value = transfer.buffer[index]
                if group.storage != FLOAT64:
                    value = _load_converted(transfer.buffer, group.storage, index)
                row[column] = 1.0 if group.boolean and value != 0 else value
