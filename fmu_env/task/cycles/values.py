"""Turn a table's cells into numbers and seconds. What has two readings is refused."""

import math
import re
from contextlib import suppress
from datetime import datetime

import numpy as np

from fmu_env.task.cycles.files import GROUPED, NUMBER, OTHER_MARK, FileColumn, FileTable, proven_mark

_TRUTH = {"true": "1", "false": "0"}
_GROUPING_SPACE = re.compile(r"(?<=\d)[ \u00a0\u202f'\u2019](?=\d{3}(?!\d))")

_STAMP = re.compile(
    r"(?:(?P<date>[^:]{6,20}?)(?:T|,? +|$))?"
    r"(?:(?P<hours>\d{1,4}):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d))?(?P<fraction>[.,]\d+)?"
    r"\s?(?P<half>[AP]M)? ?(?:Z|UTC|GMT)?(?:(?P<zone>[-+]\d\d):?(?P<zone_minutes>\d\d)?)?)?",
    re.IGNORECASE,
)
_DATE_FORMATS = ["%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d"]
_DATE_FORMATS += ["%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y"]


def numbers(table: FileTable, column: FileColumn) -> np.ndarray:
    """A column's finite values. A percent sign after them is left to the caller."""
    if table.delimiter in (",", ""):  # a point cannot mark thousands in these
        with suppress(ValueError):
            values = np.array(column.cells, dtype=float)
            if np.isfinite(values).all():
                return values
    cells = _tidy(column)
    mark = _decimal_mark(table, column, cells)
    values = np.array([_number(cell, mark) for cell in cells])
    if not np.isfinite(values).all():
        raise table.error(
            column, int(np.isfinite(values).argmin()), "is not a number. Mend or delete the row."
        )
    return values


def in_percent(column: FileColumn) -> bool:
    return column.cells[0].endswith("%")


def _tidy(column: FileColumn) -> list[str]:
    cells = column.cells
    if in_percent(column):
        cells = [cell[:-1].rstrip() if cell.endswith("%") else "" for cell in cells]
    return [
        _TRUTH.get(cell.lower()) or _GROUPING_SPACE.sub("", cell.replace("\u2212", "-")) for cell in cells
    ]


def _number(cell: str, mark: str) -> float:
    if OTHER_MARK[mark] in cell:
        if not GROUPED[OTHER_MARK[mark]].fullmatch(cell.partition(mark)[0]):
            return math.nan
        cell = cell.replace(OTHER_MARK[mark], "")
    try:
        return float(cell.replace(mark, "."))
    except ValueError:
        return math.nan


def _decimal_mark(table: FileTable, column: FileColumn, cells: list[str]) -> str:
    if mark := proven_mark(cells):
        return mark
    row = next((i for i, cell in enumerate(cells) if any(g.fullmatch(cell) for g in GROUPED.values())), None)
    if row is None:
        return "."
    marks = table.decimal_marks
    if len(marks) == 1:
        return next(iter(marks))
    if not marks and "." in cells[row] and table.delimiter != ";":
        return "."
    raise table.error(
        column, row, "may have a decimal mark or a thousands separator. Write it with four decimals, or none."
    )


def holds_timestamps(column: FileColumn) -> bool:
    """Judged by two cells, so that one bad cell is blamed itself."""
    cells = [_GROUPING_SPACE.sub("", cell) for cell in column.cells[:2]]
    return all(not NUMBER.fullmatch(cell) or re.fullmatch(r"\d+\.\d\d?\.\d+", cell) for cell in cells)


def elapsed_seconds(table: FileTable, column: FileColumn, unit: str) -> np.ndarray:
    """Seconds since the first row, for clock times, dates, or both. `unit` may be "hhmm" or "mmss"."""
    dates: dict[str, int] = {}  # each date, and the first row that has it
    first_rows, clock = [], []
    for row, cell in enumerate(column.cells):
        stamp = _STAMP.fullmatch(cell)
        if not cell or not stamp:
            raise table.error(column, row, "is not a time. Write seconds, 14:05:09 or 2024-03-21 14:05:09.")
        date, hours, minutes, seconds, fraction, half, zone, zone_minutes = stamp.groups("")
        if hours and not seconds and not (date or half or unit == "hhmm"):
            if not fraction and unit != "mmss":
                raise table.error(column, row, "may be hh:mm or mm:ss. Say which, as in 'time (mm:ss)'.")
            hours, minutes, seconds = "0", hours, minutes
        hour = int(hours or 0) % 12 + 12 * (half.upper() == "PM") if half else int(hours or 0)
        offset = int(zone or 0) * 60 + int(zone[:1] + (zone_minutes or "0"))
        whole = (hour * 60 + int(minutes or 0) - offset) * 60 + int(seconds or 0)
        clock.append(whole + float("0" + fraction.replace(",", ".")))
        first_rows.append(dates.setdefault(date, row))
    days = np.zeros(len(clock))
    days[list(dates.values())] = _days(table, column, dates)
    return np.round(days[first_rows] * 86400 + (np.array(clock) - clock[0]), 6)


def _days(table: FileTable, column: FileColumn, dates: dict[str, int]) -> tuple[int, ...]:
    """Days since the first date. The order of day and month matters only if it changes the answer."""
    if list(dates) == [""]:
        return (0,)
    readings: dict[str, list[int]] = {pattern: [] for pattern in _DATE_FORMATS}
    for date, row in dates.items():
        for pattern in list(readings):
            try:
                readings[pattern].append(datetime.strptime(re.sub(r"\W+", " ", date), pattern).toordinal())
            except ValueError:
                del readings[pattern]
        if not readings:
            raise table.error(column, row, "has no date like those above it. Write dates as 2024-03-21.")
    answers = {tuple(day - days[0] for day in days) for days in readings.values()}
    if len(answers) > 1:
        raise table.error(
            column, list(dates.values())[1], "may give the day or the month first. Write dates as 2024-03-21."
        )
    return answers.pop()
