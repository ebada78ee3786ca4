"""Where fmu-env keeps files between runs, and how it replaces them safely."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs


def cache_folder(kind: str) -> Path:
    """The folder for one kind of cached result. Anything in it may be deleted at any time."""
    root = os.environ.get("FMU_ENV_CACHE") or platformdirs.user_cache_dir("fmu-env")
    folder = Path(root).resolve() / kind
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a file name to write to. `path` gets the whole new content, or keeps the old."""
    draft = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
