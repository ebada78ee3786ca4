"""The rows of a text file or a workbook, as cells of text."""

import csv
import datetime
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from decimal import Decimal
from pathlib import Path
from xml.etree.ElementTree import ParseError

from fmu_env.errors import TaskError
from fmu_env.task.cycles.percentages import column_number, percent_cells

MAX_BYTES = 256 * 2**20  # of a text file, or of a workbook once unzipped
MAX_CELLS = 20_000_000

# A unit in brackets stays with its name.
_SPACED_CELL = re.compile(r'"[^"]*"|\S+(?: [(\[][^()\[\]]{0,20}[)\]])?')

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError, ParseError, KeyError)

type Row = tuple[int, list[str]]  # the line number, and the cells


def check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise TaskError(f"{path} holds more than the limit of {MAX_BYTES // 2**20} MiB. Split it into trips.")


def text_rows(path: Path, lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    """A delimiter of " " stands for any run of white space."""
    if delimiter == " ":
        for number, line in enumerate(lines, start=1):
            yield number, [cell.strip('"') for cell in _SPACED_CELL.findall(line.lstrip("#% "))]
        return
    swallowed_row = re.compile(rf"\n[-\d][-\d.,:/ T]*{re.escape(delimiter)}[- ]?\d")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    start = 1
    for cells in reader:
        if reader.line_num > start and any(map(swallowed_row.search, cells)):
            raise TaskError(f"{path}, line {start}: a quotation mark is not closed, and hides the next rows.")
        yield start, cells
        start = reader.line_num + 1


def sheet_rows(path: Path) -> Iterator[tuple[str, Iterator[Row]]]:
    """The name and the rows of each sheet."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        _check_workbook_size(path)
        with CalamineWorkbook.from_path(path) as workbook, zipfile.ZipFile(path) as archive:
            for name in workbook.sheet_names:
                sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
                yield name, _shown_rows(sheet.to_python(skip_empty_area=False), percent_cells(archive, name))
    except (CalamineError, *_DAMAGE) as error:
        raise TaskError(f"{path} cannot be read as an xlsx workbook: {error}") from error


def _check_workbook_size(path: Path) -> None:
    """The reader allocates a sheet's whole rectangle, so one far cell could take all the memory."""
    with zipfile.ZipFile(path) as archive:
        check_size(path, sum(entry.file_size for entry in archive.infolist()))
        for name in archive.namelist():
            content = archive.read(name) if "worksheets/" in name else b""
            columns = set(re.findall(rb"\sr=.([A-Z]{1,7})\d", content))
            width = max((column_number(letters.decode()) for letters in columns), default=0)
            height = max((int(row[1]) for row in re.finditer(rb"\sr=.[A-Z]+(\d{1,12})", content)), default=0)
            if width * height > MAX_CELLS:
                raise TaskError(
                    f"{path}: a sheet spans {height:,} rows by {width:,} columns, over the limit of "
                    f"{MAX_CELLS:,} cells. Delete what lies outside the table."
                )


def _shown_rows(rows: Iterable[Iterable[object]], percentages: set[tuple[int, int]]) -> Iterator[Row]:
    for line, row in enumerate(rows, start=1):
        yield line, [_cell_text(value, (line, column) in percentages) for column, value in enumerate(row, 1)]


def _cell_text(value: object, as_percentage: bool) -> str:
    if as_percentage and type(value) in (int, float):
        return _cell_text(float(100 * Decimal(str(value))), False) + "%"
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    text = str(value)
    # A fourth decimal keeps 1.234 from looking like a thousand.
    return text + "0" if isinstance(value, float) and text[-4:-3] == "." and "e" not in text else text
