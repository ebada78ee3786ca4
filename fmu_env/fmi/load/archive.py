"""Read the files of an FMU, zipped or unpacked, without trusting them or running their code."""

import hashlib
import io
import shutil
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import IO

from fmpy.model_description import ModelDescription

from fmu_env.errors import PlantError
from fmu_env.fmi.load.description_xml import parse_description

DESCRIPTION = "modelDescription.xml"
ZIPPED_ON_UNIX = 3

MIB = 2**20
MAX_FILES = 100_000
MAX_BYTES = 8192 * MIB
MAX_DESCRIPTION_BYTES = 256 * MIB
# Binaries deflate about 3-fold and XML about 30-fold. Bombs need a thousand-fold.
MAX_EXPANSION = 100
ANY_EXPANSION_BELOW = 64 * MIB


@dataclass(frozen=True)
class _File:
    size: int
    mode: int
    open: Callable[[], IO[bytes]]


def members(path: Path) -> list[str]:
    """The FMU's files, sorted, as relative names with forward slashes."""
    with _opened(path) as files:
        return sorted(files)


def digest(path: Path) -> str:
    """The SHA-256 of the FMU's file names and contents. Zipping or unpacking it changes nothing."""
    total = hashlib.sha256()
    with _opened(path) as files:
        for name, file in sorted(files.items()):
            total.update(f"{name}\0{file.size}\0".encode(errors="surrogateescape"))
            with file.open() as stream:
                while block := stream.read(MIB):
                    total.update(block)
    return total.hexdigest()


def read_description(path: Path) -> ModelDescription:
    """The description of an FMI 2 or FMI 3 FMU. Flaws that do not stop it from running are let pass."""
    return parse_description(io.BytesIO(description_xml(path)), f"{path}: {DESCRIPTION}")


def description_xml(path: Path) -> bytes:
    with _opened(path) as files:
        file = files[DESCRIPTION]
        if file.size > MAX_DESCRIPTION_BYTES:
            raise PlantError(
                f"{path}: {DESCRIPTION} is larger than the limit of {MAX_DESCRIPTION_BYTES // MIB} MiB."
            )
        with file.open() as stream:
            return stream.read()


def unpack(path: Path, folder: Path, *, only: Sequence[str] | None = None) -> None:
    """Write the FMU's files under `folder`: all of them, or those in the top-level folders `only`."""
    with _opened(path) as files:
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name, file in files.items():
            if only is not None and name.partition("/")[0] not in only:
                continue
            target = Path(folder, name)
            target.parent.mkdir(parents=True, exist_ok=True)
            with file.open() as stream, target.open("wb") as copy:
                shutil.copyfileobj(stream, copy, MIB)
            if file.mode & stat.S_IXUSR:  # some FMUs start a program from their resources
                target.chmod(target.stat().st_mode | stat.S_IXUSR)


def contents(path: Path, only: Sequence[str]) -> Iterator[bytes]:
    """Each file that `only` names, or whose top-level folder it names."""
    with _opened(path) as files:
        for name, file in files.items():
            if name in only or name.partition("/")[0] in only:
                with file.open() as stream:
                    yield stream.read(MAX_DESCRIPTION_BYTES)


def leaves_folder(name: str) -> bool:
    """Whether a path, joined to a folder, would point outside it on any operating system."""
    path = PureWindowsPath(name)
    # Windows ignores the dots and spaces that end a name, and "./C:" is a drive once it is tidied.
    return bool(path.anchor) or ":" in "".join(path.parts[:1]) or any(not p.strip(". ") for p in path.parts)


@contextmanager
def _opened(path: Path) -> Iterator[dict[str, _File]]:
    """The FMU's files by name, all checked before any is read."""
    path = Path(path)
    try:
        if path.is_dir():
            yield _checked(path, _folder_files(path))
        elif path.is_file():
            with zipfile.ZipFile(path) as archive:
                yield _checked(path, _zip_files(path, archive))
        else:
            raise PlantError(f"{path}: there is no such FMU file or folder.")
    except (zipfile.BadZipFile, zlib.error, EOFError, UnicodeDecodeError, NotImplementedError) as error:
        raise PlantError(
            f"{path} is not an FMU, or is damaged: it cannot be read as a zip archive ({error}). "
            "Copy or export it again."
        ) from error
    except OSError as error:
        raise PlantError(f"{path} cannot be read or unpacked: {error}") from error


def _folder_files(folder: Path) -> Iterator[tuple[str, _File]]:
    if not (folder / DESCRIPTION).exists():
        return  # spares a walk through a large folder named by mistake
    for path in folder.rglob("*"):
        status = path.lstat()
        if not stat.S_ISDIR(status.st_mode):
            file = _File(status.st_size, status.st_mode, partial(_read_binary, path))
            yield path.relative_to(folder).as_posix(), file


def _read_binary(path: Path) -> IO[bytes]:
    return path.open("rb")


def _zip_files(path: Path, archive: zipfile.ZipFile) -> Iterator[tuple[str, _File]]:
    # zipfile inflates no more than the size that an entry declares, so declared sizes can be relied on.
    size = sum(entry.file_size for entry in archive.infolist())
    if size > max(ANY_EXPANSION_BELOW, MAX_EXPANSION * path.stat().st_size):
        raise PlantError(
            f"{path} would unpack to {size // MIB} MiB, over {MAX_EXPANSION} times its size, like an "
            "archive bomb. If you trust it, unzip it yourself and name the folder instead."
        )
    for entry in archive.infolist():
        name = entry.filename.replace("\\", "/")
        mode = entry.external_attr >> 16 if entry.create_system == ZIPPED_ON_UNIX else 0
        if name.endswith("/") or stat.S_ISDIR(mode):
            continue
        if entry.flag_bits & 1 or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise PlantError(
                f"{path}: '{name}' is encrypted, or compressed by another method than deflate, which FMI "
                "does not allow. Unzip the FMU yourself and name the folder instead."
            )
        yield name, _File(entry.file_size, mode, partial(archive.open, entry))


def _checked(path: Path, found: Iterator[tuple[str, _File]]) -> dict[str, _File]:
    files: dict[str, _File] = {}
    size = 0
    for count, (name, file) in enumerate(found, start=1):
        if leaves_folder(name):
            raise PlantError(f"{path} is refused: the path '{name}' leaves the archive.")
        if stat.S_IFMT(file.mode) not in (0, stat.S_IFREG):
            raise PlantError(f"{path} is refused: '{name}' is a link or a device. Put a plain file there.")
        size += file.size
        if count > MAX_FILES or size > MAX_BYTES:
            raise PlantError(f"{path} is over the limit of {MAX_FILES:,} files or {MAX_BYTES // MIB:,} MiB.")
        files[PureWindowsPath(name).as_posix()] = file
    if DESCRIPTION not in files:
        nested = next((name for name in files if name.endswith(f"/{DESCRIPTION}")), None)
        advice = f" It has '{nested}': zip the contents of that folder, not the folder." if nested else ""
        raise PlantError(f"{path} is not an FMU: it has no {DESCRIPTION} at its top level.{advice}")
    return files
