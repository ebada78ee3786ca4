"""Find the cells that a workbook shows as percentages. The workbook reader gives values, but no formats."""

import posixpath
import re
import zipfile
from xml.etree import ElementTree

BUILT_IN_PERCENT_FORMATS = ("9", "10")
# A percent sign that is quoted, escaped or used as padding does not scale the value.
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')


def column_number(letters: str) -> int:
    """A is 1, and AA is 27."""
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def percent_cells(archive: zipfile.ZipFile, sheet: str) -> set[tuple[int, int]]:
    """The row and column, from 1, of each cell that shows a hundred times its value."""
    styles, cells = _percent_styles(archive), set[tuple[int, int]]()
    if not styles:
        return cells
    row = 0
    with archive.open(_sheet_member(archive, sheet)) as stream:
        for _, element in ElementTree.iterparse(stream):
            if element.tag.rpartition("}")[2] != "row":
                continue
            # Rows and cells without an address follow the one before.
            row, column = int(element.get("r", row + 1)), 0
            for cell in element:
                address = re.fullmatch(r"([A-Z]+)(\d+)", cell.get("r", ""))
                row, column = (int(address[2]), column_number(address[1])) if address else (row, column + 1)
                if cell.get("s", "0") in styles:
                    cells.add((row, column))
            element.clear()
    return cells


def _percent_styles(archive: zipfile.ZipFile) -> set[str]:
    if "xl/styles.xml" not in archive.namelist():
        return set()
    root = ElementTree.fromstring(archive.read("xl/styles.xml"))
    scales: dict[str | None, bool] = dict.fromkeys(BUILT_IN_PERCENT_FORMATS, True)
    for custom in root.iterfind("{*}numFmts/{*}numFmt"):
        scales[custom.get("numFmtId")] = "%" in _LITERAL.sub("", custom.get("formatCode", ""))
    styles = enumerate(root.iterfind("{*}cellXfs/{*}xf"))
    return {str(index) for index, style in styles if scales.get(style.get("numFmtId"))}


def _sheet_member(archive: zipfile.ZipFile, name: str) -> str:
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    sheet = {each.get("name"): each for each in book.iterfind("{*}sheets/{*}sheet")}[name]
    link = {key.rpartition("}")[2]: value for key, value in sheet.items()}["id"]
    target = {each.get("Id"): each.get("Target", "") for each in links}[link]
    return posixpath.join("" if target.startswith("xl/") else "xl", target).lstrip("/")
