"""Where fmu-env keeps files between runs, and how it replaces them safely."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

REPLACE_ATTEMPTS, REPLACE_PAUSE = 10, 0.05


def cache_folder(kind: str) -> Path:
    """The folder for one kind of cached result. Anything in it may be deleted at any time."""
    root = os.environ.get("FMU_ENV_CACHE") or platformdirs.user_cache_dir("fmu-env")
    folder = Path(root).resolve() / kind
    folder.mkdir(parents=True, exist_ok=True)
    return folder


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
