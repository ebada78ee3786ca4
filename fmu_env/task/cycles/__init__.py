"""Drive cycles and other scenarios: signals over time, built in or from the user's files."""

import copy
import csv
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np

from fmu_env import models
from fmu_env.errors import TaskError, suggest
from fmu_env.storage import replacing
from fmu_env.task.cycles.files import FileColumn, FileTable, content_digest, read_table
from fmu_env.task.cycles.headings import (
    ANGLES,
    GRADE,
    QUANTITIES,
    RARER_GRADE,
    RAW,
    SPEED,
    TIME,
    Heading,
    Quantity,
    may_tell_of_hills,
    unit_key,
)
from fmu_env.task.cycles.values import elapsed_seconds, holds_timestamps, in_percent, numbers

BUILTIN_FOLDER = Path(models.__file__).parent / "cycles"
KEPT_CYCLES = 32

STEEPEST_ROAD = 0.35  # rise over run
# FASTSim's cycle files name no unit for the grade. Their format defines it as rise over run.
FASTSIM_HEADERS = (
    {"cycSecs", "cycMps", "cycGrade"},
    {"time_s", "mps", "grade"},
    {"time_seconds", "speed_meters_per_second", "grade"},
)
SAME_SPEED = 0.05  # m/s; columns in two units, each rounded to a tenth, differ by less
LARGEST_SECONDS = 1e11  # Unix time is below this in seconds, and above it in milliseconds
SPREADSHEET_DAYS = (25569, 73051)  # the years 1970 to 2100


@dataclass(frozen=True)
class Cycle:
    name: str
    time: np.ndarray
    """Seconds from 0, strictly increasing, perhaps unevenly."""
    columns: dict[str, np.ndarray]
    """`speed` in m/s and `grade` as rise over run, and the file's other columns as written.

    A file with a speed always has a grade: zeros, if it gives none.
    """
    skipped: dict[str, str] = field(default_factory=dict)
    """The columns that a task cannot use, each with the reason: they are not numbers, or are in doubt."""


def builtin_cycles() -> list[str]:
    return sorted(path.stem for path in BUILTIN_FOLDER.glob("*.csv"))


def load_cycle(name_or_path: str, folder: Path, speed_unit: str | None = None) -> Cycle:
    """A built-in cycle, or a file relative to `folder`. `speed_unit` serves a header that names no unit."""
    if speed_unit is not None and not SPEED.is_unit(speed_unit):
        raise TaskError(f'speed_unit = "{speed_unit}" is not known. Use "km/h", "mph" or "m/s".')
    path = _locate(str(name_or_path), Path(folder))
    return copy.deepcopy(_read_cycle(path, speed_unit, content_digest(path)))


@lru_cache(maxsize=KEPT_CYCLES)
def _read_cycle(path: Path, speed_unit: str | None, digest: bytes) -> Cycle:
    """One command binds its task many times, and a long file is slow to parse. `digest` notices an edit."""
    table = read_table(path)
    if len(table.lines) < 2:
        raise TaskError(f"{table.source}: a cycle needs at least two rows.")
    unused = list(table.columns)
    time = _time(table, unused)
    columns = {}
    if speeds := _take(SPEED, unused):
        columns = {"speed": _speed(table, speeds, speed_unit), "grade": np.zeros(len(time))}
    skipped = {}
    if grades := _take(GRADE, unused):
        columns["grade"] = _grade(table, _only(table, GRADE, grades))
    elif speeds:
        try:
            columns["grade"] = _unnamed_grade(table, unused)
        except TaskError as error:
            skipped["grade"] = str(error)
    for name, column in _by_identifier(table, unused).items():
        try:
            columns[name] = numbers(table, column)
        except TaskError as error:
            skipped[name] = str(error)
    if not columns:
        raise TaskError(next(iter(skipped.values()), f"{table.source} has no column other than time."))
    return Cycle(path.stem, time, columns, skipped)


def save_cycle(cycle: Cycle, path: Path) -> None:
    """Write a CSV file from which `load_cycle` reads the same numbers, bit for bit."""
    header = ["time_s"]
    for name in cycle.columns:
        mistakable = any(quantity.is_named_by(Heading(name, "")) for quantity in QUANTITIES)
        other = f"{name} ({RAW})" if mistakable else name
        header.append({"speed": "speed_mps", "grade": "grade_fraction"}.get(name, other))
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(np.column_stack([cycle.time, *cycle.columns.values()]).tolist())


def _locate(name: str, folder: Path) -> Path:
    builtin = builtin_cycles()
    if name.lower() in builtin:
        return BUILTIN_FOLDER / f"{name.lower()}.csv"
    path = folder / Path(name.replace("\\", "/")).expanduser()
    if path.is_file():
        return path
    beside = (
        [Path(name).with_name(other.name).as_posix() for other in path.parent.glob("*.*")]
        if Path(name).name
        else []
    )
    raise TaskError(
        f"The cycle '{name}' is neither built in ({', '.join(builtin)}) nor a file in {folder}."
        + suggest(name, builtin + beside)
    )


def _take(quantity: Quantity, unused: list[FileColumn]) -> list[FileColumn]:
    """Remove and return the columns that best name a quantity: "speed", then "GPS speed", then "v"."""
    named = [column for column in unused if quantity.is_named_by(column.heading)]
    if quantity is TIME:
        named = _prefer(named, lambda column: column.heading.identifier() != "date")
    named = _prefer(named, lambda column: not column.heading.is_letter)
    if quantity is TIME:
        named = _prefer(named, lambda column: not holds_timestamps(column))
        named = _prefer(named, lambda column: "stamp" not in column.heading.name.lower())
    named = _prefer(named, lambda column: not column.heading.is_qualified)
    unused[:] = [column for column in unused if column not in named]
    return named


def _prefer(columns: list[FileColumn], wanted: Callable[[FileColumn], bool]) -> list[FileColumn]:
    return list(filter(wanted, columns)) or columns


def _only(table: FileTable, quantity: Quantity, columns: list[FileColumn]) -> FileColumn:
    if len(columns) > 1:
        names = " and ".join(f"'{column.heading}'" for column in columns)
        raise TaskError(f"{table.source}: {names} could each be the {quantity.key}. Rename all but one.")
    return columns[0]


def _unit(table: FileTable, quantity: Quantity, column: FileColumn, examples: str) -> str | None:
    units = quantity.stated_units(column.heading)
    if not quantity.units.keys() >= set(units) or len({quantity.units[unit] for unit in units}) > 1:
        raise TaskError(
            f"{table.source}: the unit of '{column.heading}' is not clear. Use {examples}. "
            f"If the column is not the cycle's {quantity.key}, rename it."
        )
    return units[0] if units else None


def _time(table: FileTable, unused: list[FileColumn]) -> np.ndarray:
    columns = _take(TIME, unused)
    if not columns:
        raise TaskError(f"{table.source} has no time column. Name one 'time (s)'.")
    column = _only(table, TIME, columns)
    if holds_timestamps(column):
        date = next((other for other in unused if other.heading.identifier() == "date"), None)
        if date and re.match(r"\d+:", column.cells[0]):
            unused.remove(date)
            column = FileColumn(
                column.heading, list(map(" ".join, zip(date.cells, column.cells, strict=True)))
            )
        time = elapsed_seconds(table, column, unit_key(column.heading.unit))
    else:
        time = _counted_seconds(table, column)
    late = np.diff(time) > 0
    if not late.all():
        row = int(late.argmin())
        raise table.error(
            column,
            row + 1,
            f"is not later than '{column.cells[row]}' before it. Times must rise: sort the rows, drop "
            "repeated ones, or save the times in full, with their dates and fractions of a second.",
        )
    return time


def _counted_seconds(table: FileTable, column: FileColumn) -> np.ndarray:
    unit = _unit(table, TIME, column, "s, ms, min, h or days")
    values = numbers(table, column)
    if unit is None and values[0] > LARGEST_SECONDS:
        raise table.error(column, 0, "is too large for seconds. Give its unit, as in 'time (ms)'.")
    like_days = values[-1] - values[0] < 1 or "date" in column.heading.name.lower()
    if unit is None and like_days and SPREADSHEET_DAYS[0] < values[0] < SPREADSHEET_DAYS[1]:
        raise table.error(column, 0, "may be a spreadsheet's date. Name it 'time (days)' or 'time (s)'.")
    factor = TIME.units[unit or "s"]
    # Rounding takes out the error that a large offset leaves.
    return values if values[0] == 0 and factor == 1 else np.round((values - values[0]) * factor, 6)


def _speed(table: FileTable, columns: list[FileColumn], default_unit: str | None) -> np.ndarray:
    speeds = []
    for column in columns:
        unit = _unit(table, SPEED, column, "km/h, mph or m/s") or default_unit
        if unit is None:
            raise TaskError(
                f"{table.source}: the speed column '{column.heading}' has no unit. Give one in the header, "
                f"as in '{column.heading.name} (km/h)', or set speed_unit = \"km/h\" under [scenario]. "
                "mph and m/s work too."
            )
        if in_percent(column):
            raise table.error(column, 0, "is not a speed.")
        speeds.append(numbers(table, column) * SPEED.units[unit_key(unit)])
    if np.ptp(speeds, axis=0).max() > SAME_SPEED:
        _only(table, SPEED, columns)
    return speeds[0]


def _unnamed_grade(table: FileTable, others: list[FileColumn]) -> np.ndarray:
    """The road is flat only if no column might say otherwise."""
    if rare := _take(RARER_GRADE, list(others)):
        return _grade(table, _only(table, GRADE, rare), RARER_GRADE)
    likely = [
        f"'{column.heading}'"
        for column in others
        if may_tell_of_hills(Heading(column.heading.name, "%") if in_percent(column) else column.heading)
        and any(re.search("[1-9]", cell) for cell in column.cells)
    ]
    if likely:
        raise TaskError(
            f"{table.source} has no grade column, but {' and '.join(likely)} might tell of hills. Head the"
            " grade 'grade (%)', 'grade (deg)' or 'grade (fraction)'. For a flat road, add such a column of"
            " zeros."
        )
    return np.zeros(len(table.lines))


def _grade(table: FileTable, column: FileColumn, quantity: Quantity = GRADE) -> np.ndarray:
    unit = "%" if in_percent(column) else _unit(table, quantity, column, "%, deg or fraction")
    values = numbers(table, column)
    steepest = int(np.abs(values).argmax())
    header = {unit_key(str(each.heading)) for each in table.columns}
    is_ratio = column.heading.unit == "-" or any(header >= set(map(unit_key, h)) for h in FASTSIM_HEADERS)
    if unit is None and abs(values[steepest]) > (STEEPEST_ROAD if is_ratio else 0):
        raise table.error(
            column,
            steepest,
            "has no unit. Name the column 'grade (%)', 'grade (deg)' or, for rise over run, "
            "'grade (fraction)'.",
        )
    values = values * GRADE.units[unit or "fraction"]
    return np.tan(values) if unit in ANGLES else values


def _by_identifier(table: FileTable, columns: list[FileColumn]) -> dict[str, FileColumn]:
    """Name the other columns. The unit joins a name that would otherwise be taken."""
    counts = Counter(["speed", "grade", *(column.heading.identifier() for column in columns)])
    named: dict[str, FileColumn] = {}
    for column in columns:
        name = column.heading.identifier(with_unit=counts[column.heading.identifier()] > 1)
        if name in named or name in ("speed", "grade"):
            raise TaskError(
                f"{table.source}: two columns would be called '{name}'. Rename '{column.heading}'."
            )
        named[name] = column
    return named
