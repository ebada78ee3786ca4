"""Replacing a file safely."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

REPLACE_ATTEMPTS, REPLACE_PAUSE = 10, 0.05


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a file name to write to. `path` gets the whole new content, or keeps the old."""
    if path.exists() and not path.is_file():  # A pipe or a device, such as /dev/stdout, must stay one.
        yield path
        return
    path = path.resolve() if path.is_symlink() else path
    draft = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield draft
        _replace(draft, path)
    except OSError as error:  # A full disk names no file, and the draft's name would mean nothing.
        if error.filename in (None, str(draft)):
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def _replace(draft: Path, path: Path) -> None:
    """Windows refuses while anyone has either file open, as a virus scanner does for a moment."""
    for _ in range(REPLACE_ATTEMPTS):
        with suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(REPLACE_PAUSE)
    try:
        draft.replace(path)
    except PermissionError as error:
        reason = "Cannot replace a file that is protected, or open in another program"
        raise PermissionError(error.errno, reason, str(path)) from None


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
