"""Modelica to FMU, with OpenModelica."""

import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from fmu_env import fmus, models
from fmu_env.errors import FmuEnvError, suggest
from fmu_env.storage import replacing

LIBRARY = Path(models.__file__).resolve().parent / "Powertrain"
BUILT_IN_FMUS = Path(fmus.__file__).resolve().parent
LICENCES = BUILT_IN_FMUS / "THIRD_PARTY_LICENSES.txt"
DIGEST_ENTRY = "documentation/modelica_sources.sha256"

_CLASS_NAME = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*", re.ASCII)
_STRING_OR_COMMENT = re.compile(r'"(?:\\.|[^"\\])*"|//[^\n]*|/\*.*?\*/', re.DOTALL)

# What OpenModelica packs into every FMU and ours do not use: table readers, CSV and FMI 1 headers, and an
# Autoconf build beside the CMake one. Dropping them spares users their licences, some of which are GPL.
_UNUSED = re.compile(
    r"sources/(ModelicaExternalC/.*|util/(libcsv|read_csv)\.h|fmi/fmiModel\w+\.h"
    r"|config\.(guess|sub)|configure(\.ac)?|install-sh|[\w.]+\.in)"
)

# The generated equations call libm for every min, max and checked division. These do the same inline.
_INLINE_MATH = """\
#define _GNU_SOURCE
#include <math.h>
#undef isnan
#undef isinf
#define isnan __builtin_isnan
#define isinf __builtin_isinf
static inline double inline_fmin(double a, double b) { return b != b ? a : a < b ? a : b; }
static inline double inline_fmax(double a, double b) { return b != b ? a : a > b ? a : b; }
#define fmin inline_fmin
#define fmax inline_fmax
"""

# They are also called one by one through a table, which keeps the compiler from merging them.
_EQUATION_LOOP = re.compile(rb"for \(int id = 0; id < (\d+); id\+\+\) \{\s*eqFunctions\[id\](\(.*\);)\s*\}")


def build(model: str | None = None, out: Path | None = None) -> list[Path]:
    """Build FMI 2 FMUs with Model Exchange, CVODE co-simulation and sources, and return their paths.

    `model` is a built-in vehicle (`SeriesTruck` or `series-truck`), a file (`Tank.mo`), or a file or package
    folder with a class in it (`Plants:Plants.Tank`). Without it, all built-in vehicles are built.
    `out` is a folder. It defaults to the current one, and for built-in vehicles in a checkout to `fmus/`.
    """
    vehicles = built_in_vehicles()
    if model is not None:
        vehicles = [name for name in vehicles if name.lower() == model.replace("-", "").lower()]
        if not vehicles:
            source, name = _locate(model)
            return [_build_user_model(source, name, Path(out or Path.cwd()))]
    in_checkout = (BUILT_IN_FMUS.parent / "pyproject.toml").is_file()
    folder = Path(out or (BUILT_IN_FMUS if in_checkout else Path.cwd()))
    return [_build_vehicle(name, folder) for name in vehicles]


def built_in_vehicles() -> list[str]:
    return sorted(file.stem for file in (LIBRARY / "Vehicles").glob("*.mo") if file.stem != "package")


def source_digest(vehicle: str, library: Path = LIBRARY) -> str:
    """SHA-256 of a vehicle's file and of every class and unit type that it names, directly or not."""
    classes: dict[str, list[str]] = {}
    for file in library.rglob("*.mo"):
        text = file.read_text(encoding="utf-8")  # Reading turns every line ending into "\n".
        if file.stem == "Units":
            for match in re.finditer(r"\btype (\w+)[^;]*;", text):
                classes.setdefault(match[1], []).append(match[0])
        else:
            name = file.parent.name if file.stem == "package" else file.stem
            classes.setdefault(name, []).append(text)
    used, waiting = set(), {vehicle}
    while waiting:
        used |= waiting
        code = " ".join(_STRING_OR_COMMENT.sub(" ", text) for name in waiting for text in classes[name])
        waiting = (set(re.findall(r"\w+", code)) & classes.keys()) - used
    texts = sorted(text for name in used for text in classes[name])
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()


def modelica_string(text: str) -> str:
    """`text` as a Modelica string literal."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def run_omc(script: str, folder: Path) -> str:
    """Run an OpenModelica script in `folder`, and return what it printed."""
    (folder / "script.mos").write_text(script, encoding="utf-8")
    return _run([str(_find_omc()), "script.mos"], folder)


def _run(command: list[str], folder: Path) -> str:
    result = subprocess.run(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )
    return result.stdout.strip()


def _find_omc() -> Path:
    omc = shutil.which("omc")
    if omc is None:
        raise FmuEnvError(
            "Building an FMU needs OpenModelica, and 'omc' is not on PATH. Install it, for example with "
            "'micromamba install -c conda-forge openmodelica'. The built-in plants run without it."
        )
    return Path(omc).absolute()


def _locate(model: str) -> tuple[Path, str]:
    """The file to load and the class to build, from `PATH` or `PATH:CLASS`."""
    location, name = model, ""
    if not Path(model).exists() and Path(model.rpartition(":")[0] or model).exists():
        location, _, name = model.rpartition(":")
    source = Path(location).resolve()
    if source.is_dir():
        source /= "package.mo"
    if not source.is_file():
        vehicles = built_in_vehicles()
        raise FmuEnvError(
            f"'{model}' is not a Modelica file, a folder with a package.mo, or a built-in vehicle "
            f"({', '.join(vehicles)}).{suggest(model, vehicles)}"
        )
    if source.suffix != ".mo":
        raise FmuEnvError(f"{source} is not a Modelica file: its name must end in .mo.")

    code = _STRING_OR_COMMENT.sub(" ", source.read_text(encoding="utf-8", errors="replace"))
    within = re.search(r"\bwithin\s+([\w.]+)\s*;", code)
    first = re.search(r"\b(model|block|class|package)\s+(\w+)", code)
    if not name:
        if first is None or first[1] == "package":
            example = f"{location}:{first[2] if first else 'Package'}.Model"
            raise FmuEnvError(
                f"{source} does not begin with a model. Name the one to build, as in '{example}'."
            )
        name = f"{within[1]}.{first[2]}" if within else first[2]
    if not _CLASS_NAME.fullmatch(name):
        raise FmuEnvError(f"'{name}' is not the name of a Modelica class, such as Plants.Tank.")

    if within:  # One file of a package needs the others, so load from the top.
        folder = source.parent
        while (folder / "package.mo").is_file() and folder != folder.parent:
            source, folder = folder / "package.mo", folder.parent
    return source, name


def _export(source: Path, name: str, folder: Path, *, binary: bool = True) -> Path:
    """Have OpenModelica build the class `name` in `folder`, with a binary or with sources only."""
    stem = name.rpartition(".")[2]
    platforms = '{"static"}' if binary else 'fill("", 0)'
    messages = run_omc(
        f"""echo(false);
setCommandLineOptions("--fmiFlags=s:cvode");
loadFile({modelica_string(source.as_posix())});
print(getErrorString());
buildModelFMU({name}, version="2.0", fmuType="me_cs", fileNamePrefix="{stem}", platforms={platforms});
print(getErrorString());
""",
        folder,
    )
    fmu = folder / f"{stem}.fmu"
    if not fmu.is_file():
        raise FmuEnvError(f"OpenModelica could not build {name} from {source}:\n{messages}")
    return fmu


def _make_folder(out: Path) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    except OSError as error:
        raise FmuEnvError(f"Cannot write FMUs to the folder {out}: {error.strerror}.") from error


def _build_user_model(source: Path, name: str, out: Path) -> Path:
    _find_omc()
    _make_folder(out)
    with tempfile.TemporaryDirectory(prefix="fmu-env-") as folder:
        fmu = _export(source, name, Path(folder))
        with replacing(out / fmu.name) as draft:
            shutil.copyfile(fmu, draft)
    return out / fmu.name


def _build_vehicle(vehicle: str, out: Path) -> Path:
    """Build a built-in vehicle for distribution: fast, licensed, and free of this machine's paths."""
    home = _find_omc().resolve().parents[1]
    _make_folder(out)
    with tempfile.TemporaryDirectory(prefix="fmu-env-") as temporary:
        folder = Path(temporary).resolve()
        library = shutil.copytree(LIBRARY, folder / LIBRARY.name)
        tuned = sys.platform == "linux"
        fmu = _export(library / "package.mo", f"{LIBRARY.name}.Vehicles.{vehicle}", folder, binary=not tuned)
        entries = _portable_entries(fmu, folder, home)
        if tuned:
            entries |= _compile(vehicle, entries, folder / "compile", home)
        entries[DIGEST_ENTRY] = source_digest(vehicle, library).encode()
    entries[f"documentation/licenses/{LICENCES.name}"] = LICENCES.read_bytes()
    with replacing(out / fmu.name) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, content in sorted(entries.items()):
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED, compresslevel=9)
    return out / fmu.name


def _portable_entries(fmu: Path, folder: Path, home: Path) -> dict[str, bytes]:
    """The FMU's files, without unused ones and without the paths of the build `folder` and omc's `home`."""
    with zipfile.ZipFile(fmu) as archive:
        names = [name for name in archive.namelist() if not (name.endswith("/") or _UNUSED.fullmatch(name))]
        entries = {name: archive.read(name) for name in names}
    built_in, installed_in = os.fsencode(folder.as_posix()), os.fsencode(home.as_posix() + "/bin/..")
    for name, content in entries.items():
        if name == "modelDescription.xml":
            content = re.sub(rb'\s*<File name="ModelicaExternalC/[^>]*>', b"", content)
        elif name.startswith("sources/"):
            stand_in = b"$ENV{OPENMODELICAHOME}" if name.endswith("CMakeLists.txt") else b"."
            content = content.replace(built_in, b".").replace(installed_in, stand_in)
        entries[name] = content
    return entries


def _compile(vehicle: str, entries: dict[str, bytes], folder: Path, home: Path) -> dict[str, bytes]:
    """The FMU's Linux binary, from its own CMake project. It runs about twice as fast as omc's build."""
    for name, content in entries.items():
        if name == f"sources/{vehicle}.c":
            content = _EQUATION_LOOP.sub(_unrolled, content).replace(
                b"static void functionODE_system", b"__attribute__((flatten)) static void functionODE_system"
            )
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    (folder / "sources" / "inline_math.h").write_text(_INLINE_MATH)

    cmake = shutil.which("cmake")
    if cmake is None:
        raise FmuEnvError("OpenModelica needs CMake to build an FMU, and 'cmake' is not on PATH.")
    flags = "-flto -fvisibility=hidden -fno-math-errno -include inline_math.h"
    settings = {
        "CMAKE_C_COMPILER": run_omc("print(getCompiler());", folder),
        "CMAKE_C_FLAGS_RELEASE": f"-O3 -DNDEBUG {flags} {shlex.quote(f'-ffile-prefix-map={folder}=.')}",
        "CMAKE_SHARED_LINKER_FLAGS": "-s",
    }
    with_home = [cmake, "-E", "env", f"OPENMODELICAHOME={home}", cmake]
    options = [f"-D{key}={value}" for key, value in settings.items()]
    messages = _run([*with_home, "-S", "sources", "-B", "objects", *options], folder)
    messages += "\n" + _run([*with_home, "--build", "objects", "--target", "install", "-j", "2"], folder)
    binary = next(folder.glob(f"binaries/*/{vehicle}.so"), None)
    if binary is None:
        raise FmuEnvError(f"Could not compile {vehicle}:\n{messages}")
    # Conda's compiler adds its own folder to the RPATH. Nothing is loaded from there.
    content = re.sub(rb"(?<=\$ORIGIN):[^\0]*", lambda match: bytes(len(match[0])), binary.read_bytes())
    return {binary.relative_to(folder).as_posix(): content}


def _unrolled(loop: re.Match[bytes]) -> bytes:
    return b" ".join(b"eqFunctions[%d]%s" % (index, loop[2]) for index in range(int(loop[1])))
