"""Printing results, as tables for people or as JSON for programs."""

import json
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from fmu_env.workflow.columns import Column, Group, shown_columns

FIGURES_WIDTH = 100


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], left: int | None = None, widest: int = 1000
) -> None:
    """The first `left` columns, or all, are text. The others are numbers."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, heading in enumerate(headings):
        is_text = left is None or index < left
        table.add_column(heading, justify="left" if is_text else "right", overflow="fold")
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False, highlight=False, emoji=False)
    # A pipe has no width to fit.
    console.width = min(console.width, widest) if console.is_terminal else widest
    console.print(table)


def print_figures(results: Sequence[dict[str, Any]], as_json: bool = False) -> None:
    """One table, or two where one would be too wide, and then the reasons for invalid runs."""
    if as_json:
        return print_json(results)
    columns = shown_columns(results)
    names, main, details = ([each for each in columns if each.group is group] for group in Group)
    fits = sum(_width(column, results) + 1 for column in columns) <= FIGURES_WIDTH
    for index, figures in enumerate([main + details] if fits or not main else [main, details]):
        if index:
            print()
        rows = ([column.text(result) for column in names + figures] for result in results)
        print_table([column.title for column in names + figures], rows, len(names), FIGURES_WIDTH)
    if invalid := [result for result in results if result.get("invalid_reason")]:
        print()
    for result in invalid:
        run = " on ".join(column.text(result) for column in names)
        print(textwrap.fill(f"{run} is invalid: {result['invalid_reason']}", FIGURES_WIDTH))


def _width(column: Column, results: Sequence[dict[str, Any]]) -> int:
    return 1 + max(map(len, [column.title, *map(column.text, results)]))
