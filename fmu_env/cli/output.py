"""Printing results, as tables for people or as JSON for programs."""

import json
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from fmu_env.columns import Column, Group, Results, figure_tables, invalid_runs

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
        table.add_column(
            heading,
            justify="left" if is_text else "right",
            overflow="fold",
            no_wrap=is_text and left is not None and index == 0,
        )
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
    for index, columns in enumerate(figure_tables(results, FIGURES_WIDTH)):
        if index:
            print()
        print_columns(columns, results, FIGURES_WIDTH)
    if reasons := invalid_runs(results):
        print("", *(textwrap.fill(reason, FIGURES_WIDTH) for reason in reasons), sep="\n")


def print_columns(columns: Sequence[Column], results: Results, widest: int) -> None:
    rows = ([column.text(result) for column in columns] for result in results)
    names = sum(column.group is Group.NAME for column in columns)
    print_table([column.title for column in columns], rows, names, widest)
