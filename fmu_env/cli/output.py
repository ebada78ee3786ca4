"""Printing results, as tables for people or as JSON for programs."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

# The heading and the format of each figure that tables show.
COLUMNS = {
    "controller": ("Controller", "{}"),
    "cycle": ("Cycle", "{}"),
    "fuel_g": ("Fuel, g", "{:,.0f}"),
    "fuel_corrected_g": ("Corrected, g", "{:,.0f}"),
    "soc_final": ("Final SOC", "{:.4f}"),
    "engine_starts": ("Starts", "{}"),
    "return": ("Return", "{:.5g}"),
    "limit_violations": ("Breaches", "{}"),
}


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], left: int | None = None) -> None:
    """The first `left` columns, or all, are text. The others are numbers."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, heading in enumerate(headings):
        table.add_column(
            heading, justify="left" if left is None or index < left else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False, highlight=False, emoji=False)
    # A pipe has no width to fit.
    console.width = console.width if console.is_terminal else 1000
    console.print(table)


def print_figures(results: Sequence[dict[str, Any]], as_json: bool = False) -> None:
    if as_json:
        return print_json(results)
    keys = [key for key in COLUMNS if any(result.get(key) is not None for result in results)]
    rows = (
        ["-" if row.get(key) is None else COLUMNS[key][1].format(row[key]) for key in keys] for row in results
    )
    print_table([COLUMNS[key][0] for key in keys], rows, left=1 + ("cycle" in keys))
