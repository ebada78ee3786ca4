"""Compile an FMU's C sources, once, where no binary of its own runs or a faster one can be had."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import fmpy
from fmpy.model_description import ModelDescription

from fmu_env.cache import Entry
from fmu_env.compiler import PLATFORMS, compile_library, platform_name
from fmu_env.errors import FmuEnvError, PlantError
from fmu_env.fmi.load import archive, tuned_sources
from fmu_env.fmi.load.description_xml import parse_xml

FMI_HEADERS = Path(fmpy.__file__).parent / "c-code"
TUNED_ENTRY = "documentation/modelica_sources.sha256"
"""An FMU that has it got its binary from tuned sources."""

FLAGS = (
    # Source FMUs put the model's name before each function's, unless told not to.
    *("-DFMI2_OVERRIDE_FUNCTION_PREFIX", "-DFMI3_OVERRIDE_FUNCTION_PREFIX", "-DDISABLE_PREFIX"),
    # Generated code is written for older compilers, which let these pass.
    *("-std=gnu17", "-w", "-fcommon", "-fno-strict-aliasing", "-Wno-error=implicit-function-declaration"),
    *("-Wno-error=incompatible-pointer-types", "-Wno-error=incompatible-function-pointer-types"),
    *("-Wno-error=int-conversion", "-Wno-error=implicit-int"),
    # Arm would fuse multiplications and additions, and round differently from x86.
    "-ffp-contract=off",
)
OPENMODELICA_FLAGS = ("-DOMC_MINIMAL_RUNTIME=1", "-DOMC_FMI_RUNTIME=1", "-DCMINPACK_NO_DLL")


@dataclass
class _Recipe:
    files: list[str] = field(default_factory=list)  # these and `includes` are relative to sources/
    includes: list[str] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)


def can_build(fmu: Path) -> bool:
    return any(name.startswith("sources/") and name.endswith((".c", ".cpp")) for name in archive.members(fmu))


def can_tune(fmu: Path, interface: str) -> bool:
    """Not if that was done when it was built, or if its co-simulation needs CVODE, which its sources lack."""
    members = archive.members(fmu)
    if "sources/openmodelica.h" not in members or (TUNED_ENTRY in members and platform_name() == "linux64"):
        return False
    flags = [name for name in members if name.endswith("_flags.json")]
    return interface == "me" or not any(b"cvode" in each for each in archive.contents(fmu, flags))


def built_library(
    fmu: Path, description: ModelDescription, identifier: str, platform: str, tuned: bool = False
) -> bytes:
    """The library for a key of `PLATFORMS`. It is compiled once."""
    entry = Entry("binary", archive.digest(fmu), identifier, platform, tuned)
    return entry.get(lambda: _compile(fmu, description, identifier, platform, tuned))


def drop_cvode(resources: Path) -> None:
    """Make OpenModelica's co-simulation use Euler steps. Its sources call CVODE, but do not include it."""
    for path in resources.glob("*_flags.json"):
        path.write_bytes(re.sub(rb'("s"\s*:\s*)"cvode"', rb'\1"euler"', path.read_bytes()))


def _compile(fmu: Path, description: ModelDescription, identifier: str, platform: str, tuned: bool) -> bytes:
    with tempfile.TemporaryDirectory(prefix="fmu-env-") as scratch:
        archive.unpack(fmu, Path(scratch), only=["sources"])
        root, library = Path(scratch, "sources"), Path(scratch, identifier + PLATFORMS[platform].suffix)
        recipe = _recipe(fmu, root, description, library.stem, platform)
        if tuned:
            tuned_sources.tune(library.stem, root)
            recipe.flags += tuned_sources.FLAGS
        listed = _inside(fmu, root, recipe.files)
        # Dymola lists nothing, and includes every source in all.c.
        files = listed or [*root.glob("all.c")] or sorted(root.rglob("*.c")) or sorted(root.rglob("*.cpp"))
        for file in files:
            if file.suffix != ".c" or not file.is_file():
                raise PlantError(
                    f"{fmu} has no binary that runs on {platform}, and cannot be compiled: its source "
                    f"'{file.name}' is missing or is not C. Export it again on this kind of machine."
                )
        includes = [FMI_HEADERS, root, *_inside(fmu, root, recipe.includes)]
        flags = [*FLAGS, *recipe.flags, *(f"-I{folder}" for folder in includes)]
        try:
            compile_library(files, library, platform=platform, flags=flags)
        except FmuEnvError as error:
            unlisted = "" if listed else " Its description lists none, so all were tried."
            raise PlantError(
                f"{fmu} has no binary that runs on {platform}, and its sources do not compile.{unlisted} "
                f"Export it again on this kind of machine. {error}"
            ) from error
        return library.read_bytes()


def _recipe(fmu: Path, root: Path, description: ModelDescription, identifier: str, platform: str) -> _Recipe:
    if (root / "buildDescription.xml").is_file():
        recipe = _read_build_description(fmu, root / "buildDescription.xml", identifier, platform)
    else:
        listed = [c for c in description.buildConfigurations if c.modelIdentifier == identifier]
        recipe = _Recipe(list(listed[0].sourceFileSets[0].sourceFiles) if listed else [])
    if (root / "openmodelica.h").is_file():
        recipe.flags += OPENMODELICA_FLAGS
    return recipe


def _read_build_description(fmu: Path, path: Path, identifier: str, platform: str) -> _Recipe:
    """Its files, include folders and definitions. Compiler options could do anything, and are left out."""
    with path.open("rb") as stream:
        document = parse_xml(stream, f"{fmu}: {path.name}")
    found = list(document.iter("BuildConfiguration"))
    # Some FMUs misname their only configuration.
    configurations = [c for c in found if c.get("modelIdentifier") == identifier or len(found) == 1]
    specific = [
        c for c in configurations if c.get("platform", "").startswith(PLATFORMS[platform].fmi3_folder)
    ]
    usable = specific or [c for c in configurations if not c.get("platform")]
    if not usable:
        return _Recipe()
    recipe = _Recipe(usable[0].xpath(".//SourceFile/@name"), usable[0].xpath(".//IncludeDirectory/@name"))
    for definition in usable[0].iter("PreprocessorDefinition"):
        name, value = definition.get("name", ""), definition.get("value")
        if not name.isidentifier():
            raise PlantError(f"{fmu} is refused: {path.name} defines '{name}', which is not a C name.")
        if value is not None or definition.get("optional") not in ("true", "1"):
            recipe.flags.append(f"-D{name}" if value is None else f"-D{name}={value}")
    return recipe


def _inside(fmu: Path, root: Path, names: Sequence[str]) -> list[Path]:
    for name in names:
        if not name or archive.leaves_folder(name):
            raise PlantError(f"{fmu} is refused: the source path '{name}' leaves its sources folder.")
    return list(dict.fromkeys(root / name.replace("\\", "/") for name in names))
