"""Find the table in a CSV, text or xlsx file, as spreadsheets and loggers save them."""

import csv
import datetime
import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from fmu_env.errors import TaskError
from fmu_env.task.cycle_headings import TIME, Heading

MAX_BYTES = 256 * 2**20  # of a text file, or of a workbook once unzipped
MAX_ROWS = 2_000_000
MAX_CELLS = 20_000_000
MAX_TITLE_ROWS = 200

# Commas come late, since the other formats use them inside cells. " " is any run of white space.
DELIMITERS = ("\t", ";", "|", ",", " ")

_STARTS_AS_NUMBER = re.compile(r"[-+.,]?\d")
_DATE_WITH_MONTH_NAME = re.compile(r"[A-Za-z]{3,9}\.? \d{1,2},? \d{4}")
# EPA's files have tabs between their numbers, but not between their two names.
_EPA_NAMES = re.compile(r"(Test Time, \w+) +(Target Speed, [\w/]+)", re.IGNORECASE)

Row = tuple[int, list[str]]  # the line number, and the cells


@dataclass(frozen=True)
class Column:
    heading: Heading
    cells: list[str]


@dataclass(frozen=True)
class Table:
    source: str  # the file, for messages
    delimiter: str  # empty for a workbook
    lines: list[int]
    columns: list[Column]

    def error(self, column: Column, row: int, problem: str) -> TaskError:
        value = f"'{column.cells[row][:60]}'" if column.cells[row] else "the empty cell"
        return TaskError(f"{self.source}, line {self.lines[row]}: {value} under '{column.heading}' {problem}")


def read_table(path: Path) -> Table:
    """The named columns under the first row that has a time heading, without titles, blanks or footers."""
    try:
        _check_size(path, path.stat().st_size)
        table = _read_workbook(path) if path.suffix.lower() in (".xlsx", ".xlsm") else _read_text(path)
    except (OSError, csv.Error) as error:
        raise TaskError(f"{path} cannot be read: {error}") from error
    if table is None:
        raise TaskError(
            f"{path}: found no table. A cycle file is UTF-8 text or an xlsx workbook, with a row of column "
            "names such as 'time (s), speed (km/h)' and rows of numbers under it."
        )
    return table


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise TaskError(f"{path} holds more than the limit of {MAX_BYTES // 2**20} MiB. Split it into trips.")


def _read_text(path: Path) -> Table | None:
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        for delimiter in DELIMITERS:
            stream.seek(0)
            if table := _find_table(str(path), delimiter, _text_rows(stream, delimiter)):
                return table
    return None


def _text_rows(stream: io.TextIOBase, delimiter: str) -> Iterator[Row]:
    if delimiter == " ":
        # A unit in brackets stays with its name.
        cell = re.compile(r'"[^"]*"|\S+(?: [(\[][^()\[\]]{0,20}[)\]])?')
        for number, line in enumerate(stream, start=1):
            yield number, [text.strip('"') for text in cell.findall(line.lstrip("#% "))]
    else:
        reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True)
        for cells in reader:
            yield reader.line_num, cells


def _read_workbook(path: Path) -> Table | None:
    from python_calamine import CalamineError, CalamineWorkbook

    tables = {}
    try:
        _check_workbook_size(path)
        with CalamineWorkbook.from_path(path) as workbook:
            for name in workbook.sheet_names:
                sheet = workbook.get_sheet_by_name(name).to_python(skip_empty_area=False)
                rows = ((number, list(map(_cell_text, row))) for number, row in enumerate(sheet, start=1))
                if table := _find_table(f"{path}, sheet '{name}'", "", rows):
                    tables[name] = table
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise TaskError(f"{path} cannot be read as an xlsx workbook: {error}") from error
    if len(tables) > 1:
        raise TaskError(f"{path}: the sheets {', '.join(tables)} each hold a cycle. Save one to a file.")
    return next(iter(tables.values()), None)


def _check_workbook_size(path: Path) -> None:
    """The reader allocates a sheet's whole rectangle, so one far cell could take all the memory."""
    with zipfile.ZipFile(path) as archive:
        _check_size(path, sum(entry.file_size for entry in archive.infolist()))
        for name in archive.namelist():
            content = archive.read(name) if "worksheets/" in name else b""
            columns = set(re.findall(rb"\sr=.([A-Z]{1,7})\d", content))
            width = max((sum((c - 64) * 26**i for i, c in enumerate(x[::-1])) for x in columns), default=0)
            height = max((int(row[1]) for row in re.finditer(rb"\sr=.[A-Z]+(\d{1,12})", content)), default=0)
            if width * height > MAX_CELLS:
                raise TaskError(
                    f"{path}: a sheet spans {height:,} rows by {width:,} columns, over the limit of "
                    f"{MAX_CELLS:,} cells. Delete what lies outside the table."
                )


def _cell_text(value: object) -> str:
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    text = str(value)
    # A fourth decimal keeps 1.234 from looking like a thousand.
    return text + "0" if isinstance(value, float) and text[-4:-3] == "." and "e" not in text else text


def _find_table(source: str, delimiter: str, rows: Iterable[Row]) -> Table | None:
    stripped = ((line, [cell.strip() for cell in cells]) for line, cells in rows)
    filled = (row for row in stripped if any(row[1]))
    top = list(islice(filled, MAX_TITLE_ROWS + 3))
    for index, (_, names) in enumerate(top[:-1]):
        if epa := _EPA_NAMES.fullmatch(" ".join(names).strip()):
            names = list(epa.groups())
        if sum(map(bool, names)) < 2 or any(re.fullmatch(r"[-+\d.,:/ T]*\d", name) for name in names):
            continue
        clock = next((i for i, name in enumerate(names) if TIME.is_named_by(Heading.parse(name))), None)
        if clock is None:
            continue
        below = top[index + 1][1] + [""] * len(names)
        has_units = not any(_is_data(cell) for cell in below if not re.fullmatch("1|1/[a-z]+", cell))
        has_units = has_units and not _is_data(below[clock])
        if has_units and TIME.is_named_by(Heading.parse(below[clock])) and not TIME.is_unit(below[clock]):
            continue  # a title row that mentions time, right above the names
        headings = [Heading.parse(name, below[i] if has_units else "") for i, name in enumerate(names)]
        body = top[index + 1 + has_units :]
        if body and any(map(_is_data, body[0][1][clock : clock + 1])):
            return _collect(source, delimiter, headings, clock, chain(body, filled))
    return None


def _is_data(cell: str) -> bool:
    return bool(_STARTS_AS_NUMBER.match(cell) or _DATE_WITH_MONTH_NAME.match(cell))


def _collect(source: str, delimiter: str, headings: list[Heading], clock: int, rows: Iterable[Row]) -> Table:
    width = len(headings)
    most_rows = min(MAX_ROWS, MAX_CELLS // width)
    lines: list[int] = []
    cells: list[str] = []
    end = 0  # rows after this one are a footer, such as a total
    overflow = None
    for line, row in rows:
        if row[0].startswith("#") and not row[0].endswith(("!", "N/A", "#")):  # not a spreadsheet's error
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
    columns = [Column(heading, cells[i : end * width : width]) for i, heading in enumerate(headings)]
    return Table(source, delimiter, lines[:end], [column for column in columns if column.heading.name])
