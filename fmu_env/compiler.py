"""Compile C into a shared library for any FMI platform, with the compiler in the ziglang package."""

import os
import platform as machine
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from fmu_env.errors import FmuEnvError, suggest
from fmu_env.storage import replacing


@dataclass(frozen=True)
class Platform:
    """A compiler target, and where an FMU keeps its library under `binaries/`."""

    target: str
    fmi2_folder: str
    fmi3_folder: str
    suffix: str

    def folder(self, fmi_version: int) -> str:
        return self.fmi2_folder if fmi_version == 2 else self.fmi3_folder


# FMI 2 has no folders for Arm. Importers on macOS open darwin64, and Linux uses FMI 3's name.
# glibc 2.17 loads on every Linux still in use.
PLATFORMS = {
    "linux64": Platform("x86_64-linux-gnu.2.17", "linux64", "x86_64-linux", ".so"),
    "linux-arm64": Platform("aarch64-linux-gnu.2.17", "aarch64-linux", "aarch64-linux", ".so"),
    "win64": Platform("x86_64-windows-gnu", "win64", "x86_64-windows", ".dll"),
    "darwin64": Platform("x86_64-macos", "darwin64", "x86_64-darwin", ".dylib"),
    "darwin-arm64": Platform("aarch64-macos", "darwin64", "aarch64-darwin", ".dylib"),
}

_HOSTS = {
    ("Linux", "x86_64"): "linux64",
    ("Linux", "aarch64"): "linux-arm64",
    ("Windows", "AMD64"): "win64",
    ("Darwin", "x86_64"): "darwin64",
    ("Darwin", "arm64"): "darwin-arm64",
}


def platform_name(name: str = "host") -> str:
    """The key in `PLATFORMS` that a name stands for. "host" is this machine."""
    if name == "host":
        host = (machine.system(), machine.machine())
        if host not in _HOSTS:
            raise FmuEnvError(
                f"Cannot compile for {' '.join(host)}. The platforms are {', '.join(PLATFORMS)}."
            )
        return _HOSTS[host]
    if name not in PLATFORMS:
        known = ["host", *PLATFORMS]
        raise FmuEnvError(f"Unknown platform '{name}'. Choose from {', '.join(known)}.{suggest(name, known)}")
    return name


def host_platform() -> Platform:
    return PLATFORMS[platform_name()]


def compile_library(
    sources: Sequence[Path], output: Path, *, platform: str = "host", flags: Sequence[str] = ()
) -> None:
    """Compile and link `sources`, optimised and stripped. `flags` come last, so they can override that."""
    target = PLATFORMS[platform_name(platform)].target

    def run(*arguments: object) -> None:
        run_compiler(
            ["-target", target, "-fPIC", "-O2", "-s", *arguments, *flags], f"{output.name} for {target}"
        )

    # Linking for Windows leaves an import library beside its output, hence the scratch folder.
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.process_cpu_count()) as pool:
        library = Path(scratch, output.name)
        objects = {each: Path(scratch, f"{at}.o") for at, each in enumerate(sources) if each.suffix == ".c"}
        list(pool.map(lambda source: run("-c", source, "-o", objects[source]), objects))
        run("-shared", *(objects.get(each, each) for each in sources), "-o", library, "-lm")
        output.parent.mkdir(parents=True, exist_ok=True)
        with replacing(output) as draft:
            shutil.copy(library, draft)


def run_compiler(arguments: Sequence[object], product: str) -> None:
    command = [sys.executable, "-m", "ziglang", "cc", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    if result.returncode != 0:
        raise FmuEnvError(f"Compiling {product} failed:\n{_errors(result.stderr)}")


def _errors(message: str) -> str:
    """The compiler's message from its first error on, cut to a screenful."""
    lines = message.strip().splitlines()
    first = next((index for index, line in enumerate(lines) if "error" in line), 0)
    return "\n".join(lines[first : first + 30])
