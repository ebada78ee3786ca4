"""The native controller FMU: the graph as C inside our FMI shell, with its sources and binaries."""

import re
import struct
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from fmu_env.cache import Entry
from fmu_env.compiler import PLATFORMS, compile_library, platform_name
from fmu_env.errors import FmuEnvError
from fmu_env.export.archive import SHELL, FmuModel, describe, licence, render, write_archive
from fmu_env.export.graphs.graph import Graph
from fmu_env.fmi.load.sources import FMI_HEADERS

MAIN_SOURCE = "controller.c"
PAGE_BITS = 14


def write_native_fmu(
    graph: Graph,
    path: Path,
    *,
    fmi_version: int = 2,
    platforms: Sequence[str] | None = None,
    plant: Path | None = None,
) -> None:
    """Write an FMU for Model Exchange and Co-Simulation that needs only the C runtime.

    `platforms` names keys of `PLATFORMS` or "host". The default is this machine's and win64.
    `plant` is the FMU whose definitions of units it takes over.
    """
    if fmi_version not in (2, 3):
        raise FmuEnvError(f"The FMI version must be 2 or 3, not {fmi_version}.")
    names = chosen_platforms(platforms)
    model = describe(graph, path, native=True, fmi_version=fmi_version, plant=plant)
    sources = _sources(graph, model)
    files: dict[str, str | bytes] = {f"sources/{name}": text for name, text in sources.items()}
    libraries: dict[str, list[bytes]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, text in sources.items():
            (folder / name).write_text(text, encoding="utf-8")
        for name in names:
            platform = PLATFORMS[name]
            library = folder / f"{model.identifier}{platform.suffix}"
            compile_controller(folder, library, name)
            libraries[f"binaries/{platform.folder(fmi_version)}/{library.name}"].append(library.read_bytes())
            if fmi_version == 2 and name == platform_name() == "linux-arm64" and "linux64" not in names:
                libraries[f"binaries/linux64/{library.name}"].append(library.read_bytes())  # As FMPy expects.
    files |= {name: each[0] if len(each) == 1 else _universal(each) for name, each in libraries.items()}
    if "win64" in names:
        _windows_marker().write(True)
    write_archive(path, model, files, _licences(fmi_version, names))


def _universal(libraries: Sequence[bytes]) -> bytes:
    """One Mach-O file for several processors: a big-endian table, and each library on a page of its own."""
    page = 2**PAGE_BITS
    table, body = struct.pack(">II", 0xCAFEBABE, len(libraries)), b""
    for library in libraries:
        body += bytes(-len(body) % page)
        processor = struct.unpack_from("<II", library, 4)
        table += struct.pack(">5I", *processor, page + len(body), len(library), PAGE_BITS)
        body += library
    return table.ljust(page, b"\0") + body


def chosen_platforms(platforms: Sequence[str] | None) -> list[str]:
    return sorted({platform_name(name) for name in (("host", "win64") if platforms is None else platforms)})


def is_first_windows_build(platforms: Sequence[str]) -> bool:
    """Whether the compiler probably has yet to build and cache the C runtime for Windows."""
    return "win64" in platforms and not _windows_marker().read()


def _windows_marker() -> Entry:
    return Entry("built-win64", version("ziglang"))


def compile_controller(sources: Path, library: Path, platform: str = "host") -> None:
    """Build a native controller from the folder of its sources."""
    flags = [f"-I{FMI_HEADERS}", "-DFMI3_OVERRIDE_FUNCTION_PREFIX", "-std=c99", "-fvisibility=hidden"]
    flags += ["-ffp-contract=off"]  # Fused multiply-adds would round features differently on ARM.
    compile_library([sources / MAIN_SOURCE], library, platform=platform, flags=flags)


def _sources(graph: Graph, model: FmuModel) -> dict[str, str]:
    from fmu_env.export.policy_code import policy_code  # The generator takes a second to import.

    shell = ("variable.h", "decision.h", "sampler.h", "instance.h", f"shell{model.fmi_version}.h")
    sources = {name: (SHELL / name).read_text(encoding="utf-8") for name in shell}
    sources |= {MAIN_SOURCE: render(MAIN_SOURCE, model), "policy.h": str(policy_code(graph))}
    if model.fmi_version == 3:
        sources["buildDescription.xml"] = render("buildDescription.xml", model)
    return sources


def _licences(fmi_version: int, platforms: Sequence[str]) -> dict[str, bytes]:
    header = (FMI_HEADERS / f"fmi{fmi_version}FunctionTypes.h").read_bytes()
    licences = {
        "FMI-headers": re.findall(rb"(?s)(Copyright.*?)\*/", header)[0],
        "emx-onnx-cgen": licence("emx-onnx-cgen"),
        # The compiler links in helpers of its own, some of which come from musl.
        "Zig": licence("ziglang", "ziglang/LICENSE"),
        "musl": licence("ziglang", "libc/musl/COPYRIGHT"),
    }
    if "win64" in platforms:
        licences["MinGW-w64"] = licence("ziglang", "libc/mingw/COPYING")
    return licences
