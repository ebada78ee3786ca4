"""A report as one HTML file that needs no other file and no network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2

from fmu_env.chart import SIZE, Chart
from fmu_env.columns import Column, Group
from fmu_env.storage import replacing


@dataclass(frozen=True)
class PageTable:
    headings: Sequence[tuple[str, str]]
    """A name and a unit for each column."""
    rows: Sequence[Sequence[str]]
    text_columns: int = 1
    flagged: Sequence[int] = ()
    """The rows that show a fault."""

    @classmethod
    def of(
        cls, columns: Sequence[Column], results: Sequence[Mapping[str, Any]], flagged: Sequence[int] = ()
    ) -> PageTable:
        return cls(
            [(column.heading, column.unit) for column in columns],
            [[column.text(result) for column in columns] for result in results],
            sum(column.group is Group.NAME for column in columns),
            flagged,
        )


@dataclass(frozen=True)
class Section:
    title: str
    tables: Sequence[PageTable] = ()
    faults: Sequence[str] = ()
    note: str = ""
    charts: Sequence[Chart] = ()
    folded: bool = False


def is_page(path: Path) -> bool:
    return b"Written by fmu-env" in path.read_bytes()


def write_page(
    path: Path, title: str, facts: Mapping[str, str], sections: Sequence[Section], stamp: str = ""
) -> None:
    """Empty sections are left out."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    shown = [section for section in sections if section.tables or section.charts or section.faults]
    text = environment.get_template("page.html.j2").render(
        title=title, facts=facts, sections=shown, size=SIZE, version=version("fmu-env")
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        draft.write_text(text + f"\n<!-- {stamp} -->\n" * bool(stamp), encoding="utf-8", errors="replace")
