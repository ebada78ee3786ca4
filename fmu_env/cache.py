"""The one cache. An entry holds while its key and fmu-env's code stay the same, and may go at any time."""

import hashlib
import os
import pickle
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from filelock import FileLock

from fmu_env.storage import replacing

MAX_BYTES = 4_000_000_000
CHECKSUM_BYTES = 32


def cache_folder(kind: str) -> Path:
    root = os.environ.get("FMU_ENV_CACHE") or platformdirs.user_cache_dir("fmu-env")
    folder = Path(root).resolve() / kind
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@cache
def code_digest() -> str:
    """Of all of fmu-env's Python, however it is installed."""
    spec = find_spec("fmu_env.controllers")
    assert spec and spec.origin
    roots = Path(__file__).parent, Path(spec.origin).parent
    sources = {path.resolve() for root in roots for path in root.rglob("*.py")}
    sources = {path for path in sources if path.parent.name not in ("models", "fmus")}
    texts = sorted(path.read_bytes().replace(b"\r", b"") for path in sources)
    return hashlib.sha256(b"".join(texts)).hexdigest()


class Entry:
    """The parts of the key are bytes, arrays, or values that their `repr` tells apart."""

    def __init__(self, kind: str, *key: object) -> None:
        digest = hashlib.sha256(code_digest().encode())
        for part in key:
            content = part.tobytes() if isinstance(part, np.ndarray) else part
            digest.update(
                hashlib.sha256(content if isinstance(content, bytes) else repr(part).encode()).digest()
            )
        self.path = cache_folder("entries") / f"{kind}-{digest.hexdigest()[:32]}"

    def read(self) -> Any:
        """None if the entry is missing or damaged, or was written with other libraries that it needs."""
        with suppress(OSError, pickle.UnpicklingError, ImportError, AttributeError):
            content = self.path.read_bytes()
            if hashlib.sha256(content[CHECKSUM_BYTES:]).digest() == content[:CHECKSUM_BYTES]:
                with suppress(OSError):
                    os.utime(self.path)
                return pickle.loads(content[CHECKSUM_BYTES:])
        return None

    def write(self, value: object) -> None:
        """On a full disk, the value is simply not kept."""
        content = pickle.dumps(value)
        with suppress(OSError):
            with replacing(self.path) as draft:
                draft.write_bytes(hashlib.sha256(content).digest() + content)
            _evict(self.path.parent)

    def get[Value](self, compute: Callable[[], Value]) -> Value:
        """Of the processes that ask at once, only the first computes."""
        with ExitStack() as held:
            if (value := self.read()) is None:
                with suppress(OSError):
                    held.enter_context(FileLock(self.path.with_suffix(".lock")))
                if (value := self.read()) is None:
                    self.write(value := compute())
        return value


def _evict(folder: Path) -> None:
    """Past the limit, the entries that were used longest ago go."""
    files = sorted((each.stat().st_mtime, each.stat().st_size, each.path) for each in os.scandir(folder))
    excess = sum(size for _, size, _ in files) - MAX_BYTES
    for _, size, path in files[:-1]:
        if excess > 0 and size:
            Path(path).unlink(missing_ok=True)
            Path(path).with_suffix(".lock").unlink(missing_ok=True)
            excess -= size
