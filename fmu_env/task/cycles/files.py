"""Find the table in a CSV, text or xlsx file, as spreadsheets and loggers save them."""

import csv
import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

from fmu_env.errors import TaskError
from fmu_env.task.cycles.headings import TIME, Heading
from fmu_env.task.cycles.rows import MAX_CELLS, Row, check_size, sheet_rows, text_rows

MAX_ROWS = 2_000_000
MAX_TITLE_ROWS = 200

# Commas come late, since the other formats use them inside cells. " " is any run of white space.
DELIMITERS = ("\t", ";", "|", ",", " ")

_STARTS_AS_NUMBER = re.compile(r"[-+.,]?\d")
_DATE_WITH_MONTH_NAME = re.compile(r"[A-Za-z]{3,9}\.? \d{1,2},? \d{4}")
# EPA's files have tabs between their numbers, but not between their two names.
_EPA_NAMES = re.compile(r"(Test Time, \w+) +(Target Speed, [\w/]+)", re.IGNORECASE)

NUMBER = re.compile(r"[-+]?[\d.,]+(?:[eE][-+]?\d+)?")
# Either thousands, or a number with three decimals.
GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:\{mark}\d{{3}})+") for mark in ".,"}
OTHER_MARK = {".": ",", ",": "."}


@dataclass(frozen=True, eq=False)
class FileColumn:
    heading: Heading
    cells: list[str]


@dataclass(frozen=True)
class FileTable:
    source: str  # the file, for messages
    delimiter: str  # empty for a workbook
    lines: list[int]
    columns: list[FileColumn]

    @cached_property
    def decimal_marks(self) -> set[str]:
        return {mark for column in self.columns if (mark := proven_mark(column.cells))}

    def error(self, column: FileColumn, row: int, problem: str) -> TaskError:
        value = f"'{column.cells[row][:60]}'" if column.cells[row] else "the empty cell"
        return TaskError(f"{self.source}, line {self.lines[row]}: {value} under '{column.heading}' {problem}")


def proven_mark(cells: list[str]) -> str | None:
    """The decimal mark of the first cell that has only one reading."""
    for cell in cells:
        position = max(cell.rfind("."), cell.rfind(","))
        if position >= 0 and NUMBER.fullmatch(cell):
            mark = cell[position]
            grouped, repeated = bool(GROUPED[mark].fullmatch(cell)), cell.count(mark) > 1
            if grouped == repeated:
                return OTHER_MARK[mark] if grouped else mark
    return None


def read_table(path: Path) -> FileTable:
    """The named columns under the first row that has a time heading, without titles, blanks or footers."""
    with _reading(path):
        table = _read_workbook(path) if path.suffix.lower() in (".xlsx", ".xlsm") else _read_text(path)
    if table is None:
        raise TaskError(
            f"{path}: found no table. A cycle file is UTF-8 text or an xlsx workbook, with a row of column "
            "names such as 'time (s), speed (km/h)' and rows of numbers under it."
        )
    return table


def content_digest(path: Path) -> bytes:
    with _reading(path), path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        check_size(path, path.stat().st_size)
        yield
    except (OSError, csv.Error) as error:
        raise TaskError(f"{path} cannot be read: {error}") from error


def _read_text(path: Path) -> FileTable | None:
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        for delimiter in DELIMITERS:
            stream.seek(0)
            if table := _find_table(str(path), delimiter, text_rows(path, stream, delimiter)):
                return table
    return None


def _read_workbook(path: Path) -> FileTable | None:
    found = {name: _find_table(f"{path}, sheet '{name}'", "", rows) for name, rows in sheet_rows(path)}
    tables = {name: table for name, table in found.items() if table}
    if len(tables) > 1:
        raise TaskError(f"{path}: the sheets {', '.join(tables)} each hold a cycle. Save one to a file.")
    return next(iter(tables.values()), None)


def _find_table(source: str, delimiter: str, rows: Iterable[Row]) -> FileTable | None:
    stripped = ((line, [cell.strip() for cell in cells]) for line, cells in rows)
    filled = (row for row in stripped if any(row[1]))
    top = list(islice(filled, MAX_TITLE_ROWS + 3))
    for index, (_, names) in enumerate(top[:-1]):
        if epa := _EPA_NAMES.fullmatch(" ".join(names) if delimiter == " " else names[0]):
            names = [*epa.groups(), *(names[2:] if delimiter != " " else [])]
        clock = _time_position(names)
        if clock is None:
            continue
        below = top[index + 1][1] + [""] * len(names)
        has_units = not any(_is_data(cell) for cell in below if not re.fullmatch("1|1/[a-z]+", cell))
        if has_units and _time_position(below) is not None and not TIME.is_unit(below[clock]):
            continue  # a title that mentions time, right above the names
        body = top[index + 1 + has_units :]
        if _starts_data([cells for _, cells in body[:2]], clock):
            headings = [Heading.parse(name, below[i] if has_units else "") for i, name in enumerate(names)]
            return _collect(source, delimiter, headings, clock, chain(body, filled))
    return None


def _time_position(names: list[str]) -> int | None:
    """Where a row of column names has its time. None for any other row."""
    if sum(map(bool, names)) < 2 or any(re.fullmatch(r"[-+]?\d[-+\d.,:/ T]*", name) for name in names):
        return None
    return next((i for i, name in enumerate(names) if name and TIME.is_named_by(Heading.parse(name))), None)


def _starts_data(rows: list[list[str]], clock: int) -> bool:
    """A bad first time does not hide the table: it is reported later, with its line."""
    has_time = any(len(row) > max(clock, 1) and _is_data(row[clock]) for row in rows)
    return has_time and any(map(_is_data, rows[0]))


def _is_data(cell: str) -> bool:
    return bool(_STARTS_AS_NUMBER.match(cell) or _DATE_WITH_MONTH_NAME.match(cell))


def _collect(
    source: str, delimiter: str, headings: list[Heading], clock: int, rows: Iterable[Row]
) -> FileTable:
    width = len(headings)
    most_rows = min(MAX_ROWS, MAX_CELLS // width)
    lines: list[int] = []
    cells: list[str] = []
    end = 0  # rows after this one are a footer, such as a total
    overflow = None
    for line, row in rows:
        if row[0].startswith("#") and not row[0].endswith(
            ("!", "?", "N/A", "#")
        ):  # not a spreadsheet's error
            continue
        if len(row) != width:
            if overflow is None and any(row[width:]):
                overflow = len(lines), row
            row = row[:width] + [""] * (width - len(row))
        lines.append(line)
        cells += row
        if _is_data(row[clock]) or _is_data(next(filter(None, row), "")):
            end = len(lines)
        if len(lines) > most_rows:
            raise TaskError(f"{source} is over the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells.")
    if overflow and overflow[0] < end:
        index, row = overflow
        raise TaskError(
            f"{source}, line {lines[index]}: '{(delimiter or ' ').join(row)[:80]}' has {len(row)} cells "
            f"under {width} column names. If commas are decimal marks, put semicolons between the cells."
        )
    columns = [FileColumn(heading, cells[i : end * width : width]) for i, heading in enumerate(headings)]
    return FileTable(source, delimiter, lines[:end], [column for column in columns if column.heading.name])
