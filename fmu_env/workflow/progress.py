"""The progress bar of a training or an identification, on standard error."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

PLAIN_REPORTS = 10

type Report = Callable[[float, int, float], None]
"""Takes the share of the budget that is spent, the steps and the return."""


@contextmanager
def progress_bar(title: str, shown: bool) -> Iterator[Report]:
    """In a file or a pipe, where no bar can move, it prints a line for each tenth."""
    console = Console(stderr=True, quiet=not shown, highlight=False)
    moving = console.is_terminal or console.is_jupyter
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.fields[figures]}"),
        TimeRemainingColumn(),
        TextColumn("left"),
    )
    with Progress(
        *columns, console=console, disable=not (shown and moving), refresh_per_second=2
    ) as progress:
        bar = progress.add_task(title, total=1.0, figures="")
        printed = 0

        def report(share: float, steps: int, mean_return: float) -> None:
            nonlocal printed
            figures = f"{steps:,} steps," + ("" if math.isnan(mean_return) else f" return {mean_return:.5g},")
            progress.update(bar, completed=share, figures=figures)
            if not moving and int(share * PLAIN_REPORTS) > printed:
                printed, left = int(share * PLAIN_REPORTS), progress.tasks[0].time_remaining
                line = f"{title} {share:.0%}: {figures} {'?' if left is None else f'{left:.0f}'} s left"
                console.print(line, markup=False, soft_wrap=True)

        yield report


@contextmanager
def probing_bar(title: str, shown: bool) -> Iterator[Callable[[float, int], None]]:
    """For work that gives its share and its further plant steps."""
    with progress_bar(title, shown) as report:
        total = 0

        def show(share: float, steps: int) -> None:
            nonlocal total
            report(share, total := total + steps, math.nan)

        yield show
        show(1.0, 0)
