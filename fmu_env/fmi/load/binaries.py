"""Find the library of an FMU that this machine can load, and say why one does not load."""

import re
import struct
from pathlib import Path

from fmpy.model_description import ModelDescription

from fmu_env.compiler import PLATFORMS, Platform, platform_name
from fmu_env.errors import PlantError
from fmu_env.fmi.load import archive, sources
from fmu_env.fmi.setup import Build, InterfaceName

# FMI 2 has no folder names for Arm, so its exporters put Arm and universal libraries in these.
_SHARED_FOLDERS = {".so": "linux64", ".dylib": "darwin64", ".dll": "win64"}
_ELF_PROCESSORS = {3: "x86", 62: "x86_64", 183: "aarch64"}
_MACH_O_PROCESSORS = {0x01000007: "x86_64", 0x0100000C: "aarch64"}

_MISSING_LIBRARY = re.compile(
    r"([^\s:]+): cannot open shared object file"  # glibc
    r"|Error loading shared library ([^\s:]+)"  # musl
    r"|Library not loaded: '?([^\s']+)"  # macOS
)
_REMEDIES = {
    "gfortran|quadmath": "It is GCC's Fortran runtime. Install exactly that version (libgfortran.so.3 is the "
    "package libgfortran3, or conda's libgfortran=3), or export the FMU again with a current tool.",
    "lapack|blas": "Install LAPACK and BLAS (on Debian and Ubuntu, the package liblapack3).",
    r"libmw|mclmcr|libmx\.|libmex\.|libmat\.|libeng\.": "It is part of MATLAB. Install the MATLAB Runtime of "
    "the release that exported the FMU and add it to the library search path, or export a standalone FMU.",
    "python": "The FMU embeds that version of Python. Install it with its shared library.",
    "sundials": "It is SUNDIALS. Export the FMU with its dependencies inside (in OpenModelica, "
    "--fmuRuntimeDepends=modelica).",
}


class LoadError(PlantError):
    """The operating system refuses the FMU's library."""


def library_path(
    fmu: Path, unpacked: Path, description: ModelDescription, interface: InterfaceName, build: Build = "own"
) -> Path:
    """The FMU's own library for this machine in `unpacked`, or else one that is built from its sources.

    `unpacked` is the caller's private copy. Its resources are adapted to a library that is built here.
    """
    offer = description.modelExchange if interface == "me" else description.coSimulation
    if offer is None:
        kind = "Model Exchange" if interface == "me" else "Co-Simulation"
        raise PlantError(f"{fmu} was not exported for {kind}.")
    identifier = offer.modelIdentifier or ""
    if not re.fullmatch(r"\w[\w.\- ]*", identifier):
        raise PlantError(f"{fmu} is refused: its modelIdentifier '{identifier}' is not a plain name.")
    host = platform_name()
    if build == "own" and (library := _own_library(unpacked, identifier, PLATFORMS[host])):
        return library
    if sources.can_build(fmu):
        library = unpacked / "binaries" / f"{build}-{interface}" / (identifier + PLATFORMS[host].suffix)
        library.parent.mkdir(parents=True, exist_ok=True)
        library.write_bytes(sources.built_library(fmu, description, identifier, host, build == "tuned"))
        if interface == "cs":
            sources.drop_cvode(unpacked / "resources")
        return library

    folders = {name.split("/")[1] for name in archive.members(fmu) if re.match("binaries/[^/]+/", name)}
    has = f"It has binaries for {', '.join(sorted(folders))}" if folders else "It has no binaries"
    wanted = (
        f"binaries/{PLATFORMS[host].folder(description.fmiMajorVersion)}/{identifier}{PLATFORMS[host].suffix}"
    )
    raise PlantError(
        f"{fmu} cannot run on this machine, which needs {wanted} built for {host}. {has}, and no C sources "
        "to compile. Export it again on this kind of machine or with its source code, or run fmu-env on "
        "a platform that it has."
    )


def _own_library(unpacked: Path, identifier: str, host: Platform) -> Path | None:
    name = (identifier + host.suffix).lower()
    for folder in (host.fmi3_folder, host.fmi2_folder, _SHARED_FOLDERS[host.suffix]):
        for path in sorted((unpacked / "binaries" / folder).glob("*")):
            if path.name.lower() == name and path.is_file() and suits(path, host):
                return path
    return None


def suits(library: Path, host: Platform) -> bool:
    """False if the library's header says that it is for other processors only."""
    processor = host.target.partition("-")[0]
    with library.open("rb") as stream:
        head = stream.read(128).ljust(128, b"\0")
    if head.startswith(b"\x7fELF"):
        return _ELF_PROCESSORS.get(struct.unpack_from("<H", head, 18)[0]) == processor
    if head.startswith(b"\xcf\xfa\xed\xfe"):
        return _MACH_O_PROCESSORS.get(struct.unpack_from("<I", head, 4)[0]) == processor
    if head.startswith(b"\xca\xfe\xba\xbe"):  # a universal library: 20 bytes describe each of its parts
        parts = range(min(struct.unpack_from(">I", head, 4)[0], 6))
        return any(
            _MACH_O_PROCESSORS.get(struct.unpack_from(">I", head, 8 + 20 * i)[0]) == processor for i in parts
        )
    return True


def explain_load_failure(error: Exception) -> str:
    """Sentences on why the operating system refused an FMU's library, and what to do."""
    text = str(error).strip()
    if match := _MISSING_LIBRARY.search(text):
        name = next(filter(None, match.groups())).rpartition("/")[2]
        remedy = next(
            (remedy for pattern, remedy in _REMEDIES.items() if re.search(pattern, name, re.IGNORECASE)),
            "Install it, or ask for an FMU that is exported with its dependencies inside.",
        )
        return f"It needs the library {name}, which was not found. {remedy}"
    if match := re.search(r"version .((?:GLIBC|GLIBCXX|CXXABI|GFORTRAN)_[\d.]+). not found", text):
        return (
            f"It was built on a newer Linux than this one, and needs {match[1]}. Run it on a newer system, "
            "or export it again here or with its source code."
        )
    if match := re.search(r"(?:undefined symbol: |[Ss]ymbol not found[^:']*[:'] ?)(\w+)", text):
        return (
            f"It calls {match[1]}, which neither it nor its libraries define. Export it again with the "
            "external libraries that the model uses."
        )
    if "Could not find module" in text:  # Windows does not say which
        return (
            "A DLL that it needs was not found. Install the runtime of the tool that exported it (the "
            "Visual C++ Redistributable, or the MATLAB Runtime), or export it with its dependencies inside."
        )
    if re.search(r"ELF|file too short|not a valid Win32|incompatible architecture|not a mach-o", text):
        return f"Its library is damaged, or built for another processor. Export it again. ({text})"
    if "failed to map segment" in text:
        return (
            "Programs may not run from the temporary folder, or memory is short. Set TMPDIR to a folder "
            f"that is not mounted noexec. ({text})"
        )
    return f"The system says: {text}"
