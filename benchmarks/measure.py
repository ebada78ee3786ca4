"""Clocks and Markdown tables. It does not import fmu_env, so a peer's own Python can use it too."""

import argparse
import multiprocessing
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager, suppress
from typing import Any, NamedTuple

import psutil

MEMORY_PERIOD = 0.05


class Cost(NamedTuple):
    seconds: float
    megabytes: float


class Pace(NamedTuple):
    """In seconds. `make` lasts until the first reset has returned."""

    make: float
    reset: float
    step: float


def quick_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="a small size, which only shows that it works")
    return parser


def is_quick(description: str | None) -> bool:
    return quick_parser(description).parse_args().quick


def table(*headings: str, text: int = 1) -> None:
    """The first `text` columns are text, and the others numbers."""
    print()
    row(*headings)
    print("|" + "---|" * text + "--:|" * (len(headings) - text), flush=True)


def row(*cells: str | float | None) -> None:
    print("|", " | ".join(map(_shown, cells)), "|", flush=True)


def _shown(cell: str | float | None) -> str:
    if cell is None or isinstance(cell, str):
        return cell or ""
    return f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}" if cell >= 0.01 else f"{cell:.2g}"


def pace(make: Callable[[], Any], actions: Sequence[Any], seconds: float) -> Pace:
    """Episodes of these actions are played for about so long, and the median counts."""
    started = time.perf_counter()
    with closing(make()) as env:
        env.reset()
        made, resets, steps = time.perf_counter() - started, [], []
        while sum(resets) + sum(steps) < seconds:
            resets.append(seconds_of(env.reset))
            started = time.perf_counter()
            for action in actions:
                env.step(action)
            steps.append(time.perf_counter() - started)
    return Pace(made, statistics.median(resets), statistics.median(steps) / len(actions))


def seconds_of(function: Callable[..., object], *arguments: Any, **options: Any) -> float:
    started = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - started


def command(*words: object, env: dict[str, str] | None = None) -> Cost:
    """A whole command, from the start of its process."""
    with _children_memory() as samples:
        started = time.perf_counter()
        result = subprocess.run([*map(str, words)], capture_output=True, text=True, env=env)
        seconds = time.perf_counter() - started
    if result.returncode:
        raise RuntimeError(f"{result.args} failed:\n{result.stderr}")
    return Cost(seconds, max(samples))


def alone(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """A function's result from a new process, and the megabytes that this took with its workers."""
    with _children_memory() as samples, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        result = pool.submit(function, *arguments).result()
    return result, max(samples)


@contextmanager
def _children_memory() -> Iterator[list[float]]:
    """Samples of the resident megabytes of all descendants. Pages that they share count once for each."""
    samples, done = [0.0], threading.Event()

    def watch() -> None:
        while not done.wait(MEMORY_PERIOD):
            with suppress(psutil.NoSuchProcess):
                children = psutil.Process().children(recursive=True)
                samples.append(sum(child.memory_info().rss for child in children) / 1e6)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield samples
    finally:
        done.set()
