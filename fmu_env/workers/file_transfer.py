"""Files that travel between a caller and a node, which share no disk."""

import stat
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from fmu_env.errors import RunError
from fmu_env.storage import replacing

MAX_BYTES = 2_000_000_000


class File(NamedTuple):
    content: bytes
    is_program: bool = False
    """Some FMUs start a program from their resources."""

    @classmethod
    def read(cls, path: Path) -> File:
        return cls(path.read_bytes(), bool(path.stat().st_mode & stat.S_IXUSR))


type Files = dict[str, File]
"""By relative paths, with forward slashes."""


def listed(path: Path, name: str) -> dict[str, Path]:
    """A file, or all that a folder holds, by the paths that they have when it is called `name`."""
    found = [each for each in sorted(path.rglob("*")) if each.is_file()] if path.is_dir() else [path]
    return {(name / each.relative_to(path)).as_posix(): each for each in found}


def read_files(paths: Mapping[str, Path]) -> Files:
    sizes = {path: path.stat().st_size for path in paths.values()}
    if sum(sizes.values()) > MAX_BYTES:
        raise RunError(
            f"At most {MAX_BYTES / 1e9:g} GB of files can be sent to a node, and these are"
            f" {sum(sizes.values()) / 1e9:.1f} GB. The largest is {max(sizes, key=sizes.__getitem__)}."
        )
    return {name: File.read(path) for name, path in paths.items()}


def write_files(files: Iterable[tuple[str, File]], folder: Path) -> None:
    """In the given order, and each one whole or not at all."""
    for name, file in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with replacing(folder / name) as draft:
            draft.write_bytes(file.content)
            if file.is_program:
                draft.chmod(draft.stat().st_mode | stat.S_IXUSR)
