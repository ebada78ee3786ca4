"""The files outside its FMU that a plant opens. Each worker gets a copy, which protects the originals."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath, PureWindowsPath

from fmu_env.errors import PlantError
from fmu_env.fmi.load import archive

MAX_BYTES, MAX_FILES = 500_000_000, 10_000
# Larger files hold data, and name no others.
SEARCHED_BYTES = 100_000
LONGEST_NAME = 260
# Binaries name their sources, libraries and logs too.
NO_DATA = {".mo", ".mos", ".c", ".h", ".cpp", ".o", ".so", ".dll", ".dylib", ".exe", ".fmu", ".log", ".toml"}

_SUFFIX = re.compile(rb"\.[A-Za-z]\w{0,4}(?=[\0\"'\r\n]|$)")
_STEM = re.compile(rb"[\w.%/\\ +\-\x80-\xff]*")
_FORMAT = re.compile(r"%\d*l?[dius]")


@dataclass(frozen=True)
class PlantFile:
    name: str
    """The path as the plant spells it."""
    digest: str
    content: bytes = field(repr=False)


def is_absolute(name: str) -> bool:
    return bool(PureWindowsPath(name).anchor)


def find_files(fmu: Path, texts: Iterable[str], folders: Sequence[Path]) -> dict[str, Path]:
    """The files that String parameters name, or the FMU's own code and data, or those files in turn.

    A relative name is looked for in each of the folders.
    """
    found = {text: path for text in texts if (path := _locate(text, folders))}
    waiting = [
        *archive.contents(fmu, ("binaries", "resources", archive.DESCRIPTION)),
        *_small(found.values()),
    ]
    while waiting:
        for pattern in set(_file_names(waiting.pop())):
            for name in _matches(pattern, folders):
                if name not in found and (path := _locate(name, folders)) and path.is_file():
                    found[name] = path
                    waiting += _small([path])
    return dict(sorted(found.items()))


def read_files(paths: Mapping[str, Path]) -> tuple[PlantFile, ...]:
    """A folder stands for all that it holds."""
    files: dict[str, Path] = {}
    size = 0
    for name, path in paths.items():
        if not path.exists():
            raise PlantError(f"The plant's file {path} does not exist.")
        for each in filter(Path.is_file, path.rglob("*") if path.is_dir() else [path]):
            inner = each.relative_to(path).as_posix()
            files[name if each == path else f"{name.rstrip('/\\')}/{inner}"] = each
            size += each.stat().st_size
            if size > MAX_BYTES or len(files) > MAX_FILES:
                raise PlantError(
                    f"With {path}, the plant's files are over the limit of {MAX_FILES:,} files or"
                    f" {MAX_BYTES // 10**6} MB. List those that it opens as `files` under [plant]."
                )
    contents = ((name, files[name].read_bytes()) for name in sorted(files))
    return tuple(PlantFile(name, hashlib.sha256(content).hexdigest(), content) for name, content in contents)


def stage(files: Sequence[PlantFile]) -> Path:
    """Write the files under the working directory, and change to the folder from which their names hold."""
    depth = max((_parts(each.name).count("..") for each in files), default=0)
    folder = Path.cwd().joinpath("files", *["below"] * depth)
    folder.mkdir(parents=True, exist_ok=True)
    for each in files:
        path = staged_path(each.name, folder)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(each.content)
    os.chdir(folder)
    return folder


def staged_path(name: str, folder: Path) -> Path:
    return Path(os.path.normpath(folder.joinpath(*["absolute"] * is_absolute(name), *_parts(name))))


def _parts(name: str) -> tuple[str, ...]:
    return PureWindowsPath(name).parts[is_absolute(name) :]


def _locate(name: str, folders: Sequence[Path]) -> Path | None:
    if not name.strip("./\\ ") or len(name) > LONGEST_NAME:
        return None
    return next((path for each in folders if os.path.exists(path := each / name.replace("\\", "/"))), None)  # noqa: PTH110


def _small(paths: Iterable[Path]) -> list[bytes]:
    return [path.read_bytes() for path in paths if path.is_file() and path.stat().st_size <= SEARCHED_BYTES]


def _file_names(content: bytes) -> Iterator[str]:
    for suffix in _SUFFIX.finditer(content):
        before = content[max(suffix.start() - LONGEST_NAME, 0) : suffix.start()]
        stem = _STEM.match(before[::-1])
        name = ((stem[0][::-1] if stem else b"") + suffix[0]).decode(errors="replace").strip()
        if not is_absolute(name) and suffix[0].decode().lower() not in NO_DATA:
            # A linker keeps a name only once, which may be at the end of a message.
            yield from (name[word.start() :] for word in re.finditer(r"\S+", name))


def _matches(pattern: str, folders: Sequence[Path]) -> list[str]:
    """A name may be a format, such as map%d.txt, if it begins with more than a placeholder."""
    wild = _FORMAT.sub("*", pattern.replace("\\", "/"))
    if "*" not in wild:
        return [pattern]
    if not PurePosixPath(wild).stem.strip("*_-. ") or wild.startswith("*") or "**" in wild:
        return []
    return [path.relative_to(folder).as_posix() for folder in folders for path in folder.glob(wild)]
