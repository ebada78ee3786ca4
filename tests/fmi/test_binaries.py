import ctypes
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fmpy
import numpy as np
import pytest

from fmu_env import fmus
from fmu_env.compiler import PLATFORMS, compile_library, host_platform
from fmu_env.errors import PlantError
from fmu_env.fmi.load import archive, binaries, sources
from fmu_env.fmi.load.binaries import explain_load_failure, library_path

from support.plants import plant
from support.third_party import third_party_fmus

TRUCK = Path(fmus.__file__).parent / "SeriesTruck.fmu"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux binaries and messages")


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FMU_ENV_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def stripped(tmp_path):
    def without_binaries(fmu):
        archive.unpack(fmu, tmp_path / "fmu", only=["modelDescription.xml", "resources", "sources"])
        return tmp_path / "fmu"

    return without_binaries


def find(fmu, unpacked, interface="me"):
    archive.unpack(fmu, unpacked, only=["binaries", "resources"])
    return library_path(fmu, unpacked, archive.read_description(fmu), interface)


def rebuilt(fmu, folder):
    """A folder that FMPy can simulate, around the library that is compiled for `fmu`."""
    library = find(fmu, folder, "cs")
    place = folder / "binaries" / host_platform().folder(archive.read_description(fmu).fmiMajorVersion)
    place.mkdir(parents=True)
    shutil.copy(library, place)
    shutil.copy(fmu / "modelDescription.xml", folder)
    return folder


def assert_same_run(original, copy, interface, tolerance):
    variables = archive.read_description(original).modelVariables
    inputs = {v.name: 5.0 for v in variables if v.causality == "input" and v.type == "Real"}
    settings = {"fmi_type": interface, "stop_time": 2, "output_interval": 0.001, "start_values": inputs}
    expected, found = (fmpy.simulate_fmu(fmu, validate=False, **settings) for fmu in (original, copy))
    assert any(np.ptp(expected[name] * 1.0) > 0 for name in expected.dtype.names[1:])
    for name in expected.dtype.names:
        scale = np.abs(expected[name]).max()
        np.testing.assert_allclose(found[name], expected[name], rtol=0, atol=tolerance * scale, err_msg=name)


def test_an_own_binary_goes_before_sources(tmp_path):
    host = host_platform()
    assert find(plant("lag"), tmp_path) == tmp_path / "binaries" / host.fmi2_folder / f"lag{host.suffix}"


@linux_only
@pytest.mark.parametrize("name", ["BouncingBall2", "BouncingBall3", "StateSpace3", "Mass_Damper"])
def test_third_party_sources_run_as_their_binaries_do(name, stripped, tmp_path):
    original = third_party_fmus()[name]
    copy = rebuilt(stripped(original), tmp_path / "copy")
    for interface in ("ModelExchange", "CoSimulation"):
        assert_same_run(original, copy, interface, 1e-9)


@linux_only
def test_the_truck_runs_from_its_sources_without_cvode(stripped, tmp_path):
    copy = rebuilt(stripped(TRUCK), tmp_path / "copy")
    assert_same_run(TRUCK, copy, "ModelExchange", 1e-9)
    assert_same_run(TRUCK, copy, "CoSimulation", 1e-2)  # Euler against CVODE


def test_sources_are_compiled_once_however_many_ask(stripped, tmp_path, monkeypatch):
    fmu, compiled = stripped(plant("lag")), []

    def counted(*arguments, **options):
        compiled.append(arguments)
        compile_library(*arguments, **options)

    monkeypatch.setattr(sources, "compile_library", counted)
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda i: find(fmu, tmp_path / str(i), ["me", "cs"][i % 2]), range(4))
        libraries = {each.read_bytes() for each in found}
    assert len(libraries) == len(compiled) == 1

    with (fmu / "sources/fmi2.c").open("a") as source:
        source.write("int added;\n")
    assert find(fmu, tmp_path / "changed").read_bytes() not in libraries


@linux_only
def test_a_library_for_another_processor_is_passed_over(tmp_path, monkeypatch):
    fmu = third_party_fmus()["BouncingBall3"]
    monkeypatch.setattr(binaries, "platform_name", lambda: "darwin-arm64")
    assert find(fmu, tmp_path).parent.name == "aarch64-darwin"

    # FMI 2 exporters put Arm libraries in the folder for x86.
    description = archive.read_description(fmu)
    for name in ("linux-arm64", "darwin-arm64"):
        monkeypatch.setattr(binaries, "platform_name", lambda name=name: name)
        monkeypatch.setattr(sources, "built_library", lambda *_, **__: b"compiled")
        folders, x86 = tmp_path / "binaries", PLATFORMS[name.replace("-arm", "")]
        (folders / x86.fmi3_folder).rename(folders / x86.fmi2_folder)
        (folders / PLATFORMS[name].fmi3_folder).rename(folders / "aside")
        assert library_path(fmu, tmp_path, description, "me").read_bytes() == b"compiled"
        shutil.rmtree(folders / x86.fmi2_folder)
        (folders / "aside").rename(folders / x86.fmi2_folder)
        assert library_path(fmu, tmp_path, description, "me").parent.name == x86.fmi2_folder


def test_neither_binary_nor_sources(stripped, tmp_path):
    fmu = stripped(plant("lag"))
    shutil.rmtree(fmu / "sources")
    (fmu / "binaries/win32").mkdir(parents=True)
    (fmu / "binaries/win32/lag.dll").touch()
    with pytest.raises(PlantError, match=r"binaries for win32, and no C sources.*Export it again"):
        find(fmu, tmp_path / "out")


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("sources/fmi2.c", "free(c);", "free(c)", r"(?s)do not compile.*fmi2\.c:\d+"),
        ("modelDescription.xml", "fmi2.c", "../../other.c", "leaves its sources folder"),
        ("modelDescription.xml", "fmi2.c", "absent.c", "'absent.c' is missing"),
        ("modelDescription.xml", 'modelIdentifier="lag"', 'modelIdentifier="../lag"', "not a plain name"),
        ("modelDescription.xml", "ModelExchange", "Other", "not exported for Model Exchange"),
    ],
)
def test_bad_sources(file, old, new, message, stripped, tmp_path):
    fmu = stripped(plant("lag"))
    (fmu / file).write_text((fmu / file).read_text().replace(old, new))
    with pytest.raises(PlantError, match=message):
        find(fmu, tmp_path / "out")


def load_failure(library):
    with pytest.raises(OSError) as failure:
        ctypes.CDLL(str(library))
    return explain_load_failure(failure.value)


@linux_only
def test_real_load_failures_are_explained(tmp_path):
    (tmp_path / "runtime.c").write_text("int solve(void) { return 1; }")
    (tmp_path / "plant.c").write_text("int solve(void); int step(void) { return solve(); }")
    runtime, library = tmp_path / "libruntime.so", tmp_path / "plant.so"
    compile_library([tmp_path / "runtime.c"], runtime, flags=["-Wl,-soname,libgfortran.so.1"])
    compile_library([tmp_path / "plant.c", runtime], library)
    assert "needs the library libgfortran.so.1, which was not found. It is GCC's" in load_failure(library)
    compile_library([tmp_path / "plant.c"], library)
    assert "calls solve," in load_failure(library)
    library.write_text("not a library")
    assert "damaged" in load_failure(library)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("liblapack.so.3: cannot open shared object file: No such file or directory", "liblapack3"),
        ("dlopen(m.dylib, 6): Library not loaded: @rpath/libmwmclmcrrt.9.dylib", "MATLAB Runtime"),
        ("libacme.so: cannot open shared object file", "needs the library libacme.so"),
        ("libm.so.6: version `GLIBC_2.38' not found (required by m.so)", "needs GLIBC_2.38"),
        ("Could not find module 'm.dll' (or one of its dependencies).", "Redistributable"),
        ("something new", "something new"),
    ],
)
def test_other_load_failures(text, advice):
    assert advice in explain_load_failure(OSError(text))
