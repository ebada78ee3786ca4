"""No output replaces an input, a part of a run, or a file of another kind or origin."""

import hashlib
import re
import zipfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fmu_env.errors import FmuEnvError
from fmu_env.runs.run import CHECKPOINT, METRICS, POLICY
from fmu_env.runs.task_copy import CYCLE_FOLDER, FILE_FOLDER, PLANT_FOLDER
from fmu_env.task.migrations import CODE, RECORD, STEPPING, TASK_FILE

RUN_PARTS = {RECORD, TASK_FILE, STEPPING, CHECKPOINT, METRICS, POLICY}
RUN_PARTS |= {PLANT_FOLDER, CYCLE_FOLDER, FILE_FOLDER, CODE}
STAMP = re.compile(rb"fmu-env output (\w+)")


@dataclass(frozen=True)
class Output:
    """A file that a command writes. Where its format has room, its last bytes name its kind and origin."""

    path: Path
    kind: str
    origin: str

    @property
    def stamp(self) -> str:
        return f"fmu-env output {hashlib.sha256(repr((self.kind, self.origin)).encode()).hexdigest()[:16]}"

    def check(self, inputs: Iterable[Path], is_alike: Callable[[Path], bool]) -> None:
        """`is_alike` says whether a file without a stamp is an earlier version of this output."""
        path = self.path.resolve()
        for part in (path, *path.parents):
            if part.name.lower() in RUN_PARTS and (part.parent / RECORD).is_file():
                self._refuse(f"it is a part of the run {part.parent}")
        if path.is_dir():
            self._refuse("it is a folder")
        if not path.is_file():
            return
        if any(each.exists() and path.samefile(each) for each in inputs):
            self._refuse("it is an input of this command")
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - 100, 0))
            ending = file.read()
        is_own = not ending
        with suppress(OSError, ValueError, KeyError, zipfile.BadZipFile, FmuEnvError):
            is_own |= found[0].decode() == self.stamp if (found := STAMP.search(ending)) else is_alike(path)
        if not is_own:
            self._refuse(f"it holds something else than {self.kind} from the same source")

    def stamp_archive(self, draft: Path) -> None:
        with zipfile.ZipFile(draft, "a") as archive:
            archive.comment = self.stamp.encode()

    def _refuse(self, reason: str) -> None:
        raise FmuEnvError(f"{self.path} is not written, as {reason}. Choose another place for it.")


def begins_with(path: Path, text: str) -> bool:
    with path.open(encoding="utf-8") as file:
        return file.read(len(text) + 100).lstrip().startswith(text)
