"""What a written FMU holds, and that it computes what its graph does."""

import html
import math
import shutil
import struct
import subprocess
import zipfile
from pathlib import Path

import fmpy
import numpy as np
import pytest
from fmpy.validation import validate_fmu

from fmu_env.compiler import compile_library
from fmu_env.controllers.interface import Interface, Port
from fmu_env.errors import FmuEnvError
from fmu_env.export.archive import model_identifier
from fmu_env.export.native_fmu import FMI_HEADERS, write_native_fmu
from fmu_env.export.python_fmu import write_python_fmu
from fmu_env.export.runner import ControllerFmu
from fmu_env.export.variables import variables

from support import graphs
from support.hosts import needs_gcc


def commands_of(path: Path, signals: np.ndarray) -> np.ndarray:
    with ControllerFmu(path) as controller:
        step, inputs = controller.step, len(controller.inputs)
        controller.start(dict(zip(controller.parameters, signals[0, inputs:], strict=True)))
        return np.array(
            [controller.sample(row[:inputs], tick * step, step) for tick, row in enumerate(signals)]
        )


@pytest.mark.parametrize("name", ["truck", "every_type", "blind"])
def test_validation_finds_nothing(fmu_of, name, kind):
    assert validate_fmu(str(fmu_of(name, kind))) == []


def test_the_description_has_the_ports_of_the_interface(fmu_of, kind):
    description = fmpy.read_model_description(fmu_of("truck", kind))
    found = {variable.name: variable for variable in description.modelVariables}
    assert float(description.defaultExperiment.stepSize) == 1
    assert (description.modelExchange is None) == (kind == "pythonfmu")
    assert (found["soc"].causality, found["soc"].start, found["soc"].description) == (
        "input",
        "0.85",
        "State of charge",
    )
    assert (found["trip_distance"].causality, float(found["trip_distance"].start)) == ("parameter", 165e3)
    assert found["engine_on"].type == "Boolean"
    speed = found["engine_speed"]
    assert (speed.causality, speed.unit, float(speed.min), float(speed.max)) == ("output", "rad/s", 80, 220)


def test_a_network_gives_the_commands_of_its_graph(fmu_of, graph_of, kind):
    signals = graphs.truck_signals(500)
    expected, actual = graphs.episode(graph_of("truck"), signals), commands_of(fmu_of("truck", kind), signals)
    assert set(expected[:, 0]) == {0, 1}
    assert (np.abs(actual - expected) <= 1e-5 * np.array([0, 140, 1500])).all()


def test_nan_inside_the_graph_is_not_lost_on_the_way_to_the_commands(fmu_of, kind):
    signals = graphs.truck_signals(6)
    signals[2, 3] = -1  # Its root passes through ReLUs.
    signals[:, 4], signals[4, 1] = 0, 0  # 0 / 0 passes through Min, while x / 0 becomes 1.
    commands = commands_of(fmu_of("truck", kind), signals)
    held = [(commands[tick] == commands[tick - 1]).all() for tick in range(1, 6)]
    assert held == [False, True, False, True, False]


def test_features_keep_float64_and_their_order_of_operations(fmu_of, graph_of):
    signals = np.vstack(
        [np.random.default_rng(0).uniform(-3, 3, (100, 2)), [[0.5, 0.5], [-2.5, 1], [1.5, 2]]]
    )
    expected = graphs.episode(graph_of("features"), signals)
    np.testing.assert_allclose(
        commands_of(fmu_of("features", "native2"), signals), expected, rtol=1e-13, atol=1e-15
    )


def test_a_controller_needs_no_inputs(fmu_of, kind):
    assert commands_of(fmu_of("blind", kind), np.zeros((4, 0)))[:, 0] == pytest.approx(np.cos(range(4)))


def test_every_type_passes_through(fmu_of, graph_of, kind):
    path = fmu_of("every_type", kind)
    row = [0.1, -7, 1, 5, 0.25, 1e300, -128, -3e4, -2e9, -2e9, 255, 6e4, 2e9, 2e9]
    assert commands_of(path, np.array([[*row, 0, 0, 0, 0]]))[0].tolist() == row
    types = [v.type for v in fmpy.read_model_description(path).modelVariables if v.causality == "output"]
    sized = [port.type for port in graph_of("every_type").interface.outputs[4:]]
    if kind == "native3":
        assert types == ["Float64", "Int32", "Boolean", "Enumeration", *sized]
    else:
        assert types == ["Real", "Integer", "Boolean", "Enumeration", "Real", "Real", *["Integer"] * 8]


@pytest.mark.parametrize("kind", ["pythonfmu", "native2"])
def test_outputs_stay_within_the_range_of_the_plant_type(fmu_of, kind):
    row = [0, 0, 0, 9, 0, 0, -999, 0, 0, 0, 999, -1, 0, 0, 0, 0, 0, 0]
    commands = commands_of(fmu_of("every_type", kind), np.array([row], float))[0]
    assert commands[[3, 6, 10, 11]].tolist() == [5, -128, 255, 0]


def test_odd_text_stays_text(fmu_of, graph_of, kind, capfd):
    path, interface = fmu_of("every_type", kind), graph_of("every_type").interface
    with ControllerFmu(path) as controller:
        assert controller.parameters == list(graphs.ODD_NAMES)
        assert controller.outputs == [port.name for port in interface.outputs]
        controller.start({})
        controller.sample(np.array([math.nan] + [0] * 13), 0.0, 0.5)
    assert interface.inputs[0].name in "".join(capfd.readouterr()).replace("##", "#")
    page = zipfile.ZipFile(path).read("documentation/index.html").decode()
    assert "<b>&" not in page
    assert all(name in html.unescape(page) for name in graphs.ODD_NAMES)


def test_the_documentation_gives_signals_units_sample_time_and_origin(fmu_of, kind):
    archive = zipfile.ZipFile(fmu_of("truck", kind))
    page = archive.read("documentation/index.html").decode()
    assert all(text in page for text in ("engine_torque", "N.m", "max 1500", "<b>1 s</b>", "series-truck"))
    part = "PythonFMU" if kind == "pythonfmu" else "FMI-headers"
    assert f"{part}.txt" in archive.read("documentation/licenses/license.txt").decode()
    assert b"Copyright" in archive.read(f"documentation/licenses/{part}.txt")


@needs_gcc
def test_the_library_needs_only_the_c_runtime_and_shows_only_fmi(fmu_of, tmp_path):
    fmpy.extract(fmu_of("truck", "native2"), tmp_path)
    library = next(tmp_path.glob("binaries/*/truck.so"))
    dynamic = subprocess.check_output(["readelf", "-d", library], text=True)
    needed = {line.split("[")[1].split(".")[0] for line in dynamic.splitlines() if "NEEDED" in line}
    assert needed <= {"libc", "libm"}
    subprocess.check_call(["gcc", "-c", f"-I{FMI_HEADERS}", "sources/controller.c"], cwd=tmp_path)
    symbols = [
        line.split()[-2:]
        for line in subprocess.check_output(["nm", "controller.o"], cwd=tmp_path, text=True).splitlines()
    ]
    assert all(name.startswith("fmi2") for section, name in symbols if section in "TRDB")
    # The constant table holds pointers, which puts it among relocated data.
    assert {name for section, name in symbols if section in "dDbB"} <= {"variables"}
    policy = (tmp_path / "sources/policy.h").read_text()
    assert "alloc" not in policy
    assert policy.count("    ANY_ORDER") == 3


@pytest.mark.parametrize(
    ("fmi_version", "folders"),
    [
        (2, ["aarch64-linux", "darwin64"]),
        (3, ["aarch64-darwin", "aarch64-linux", "x86_64-darwin"]),
    ],
)
def test_other_platforms_on_request(graph_of, tmp_path, fmi_version, folders):
    path = tmp_path / "7 größe-x.fmu"
    platforms = ["darwin-arm64", "linux-arm64", "darwin64"]
    write_native_fmu(graph_of("accumulator"), path, fmi_version=fmi_version, platforms=platforms)
    archive = zipfile.ZipFile(path)
    binaries = sorted(name for name in archive.namelist() if name.startswith("binaries/"))
    assert [name.split("/")[1] for name in binaries] == folders
    assert {Path(name).stem for name in binaries} == {"controller_7_gr_e_x"}
    libraries = [archive.read(name) for name in binaries]
    if fmi_version == 2:  # One universal library serves both kinds of Mac.
        linux, universal = libraries
        assert struct.unpack_from(">II", universal) == (0xCAFEBABE, 2)
        (arm, _, *first), (x86, _, *second) = (struct.unpack_from(">4I", universal, at) for at in (8, 28))
        libraries = [universal[first[0] :][: first[1]], linux, universal[second[0] :][: second[1]]]
        assert (arm, x86) == (0x0100000C, 0x01000007) and len(universal) == sum(second)
    heads = [b"\xcf\xfa\xed\xfe\x0c", b"\x7fELF\x02", b"\xcf\xfa\xed\xfe\x07"]
    assert [library[:5] for library in libraries] == heads
    # With no binary for this machine, the runner builds one from the sources.
    assert commands_of(path, np.array([[4.0, 2.0]])).tolist() == [[8, 1, 2]]


@pytest.mark.parametrize(("stem", "expected"), [("a.b c", "a_b_c"), ("速度", "controller"), ("_x", "x")])
def test_the_identifier_is_safe(stem, expected):
    assert model_identifier(Path(f"{stem}.fmu")) == expected


def test_the_same_graph_gives_the_same_file(fmu_of, graph_of, tmp_path):
    write_python_fmu(graph_of("truck"), tmp_path / "truck.fmu")
    assert (tmp_path / "truck.fmu").read_bytes() == fmu_of("truck", "pythonfmu").read_bytes()


def test_a_failed_export_keeps_the_old_file(fmu_of, graph_of, tmp_path):
    path = Path(shutil.copy(fmu_of("blind", "native2"), tmp_path))
    before = path.read_bytes()
    with pytest.raises(FmuEnvError, match="Did you mean 'win64'"):
        write_native_fmu(graph_of("blind"), path, platforms=["win46"])
    with pytest.raises(FmuEnvError, match="2 or 3"):
        write_native_fmu(graph_of("blind"), path, fmi_version=1)
    with pytest.raises(FmuEnvError, match="Cannot write"):
        write_python_fmu(graph_of("blind"), path / "inside.fmu")
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (Port(name="u"), "2 signals named 'u'"),
        (Port(name="a\nb"), "does not allow"),
        (Port(name="y", type="String"), "needs numbers"),
        (Port(name="y", type="Integer", minimum=0.2, maximum=0.8), "within the limits"),
    ],
)
def test_ports_that_fmi_cannot_hold_are_refused(output, message):
    interface = Interface(inputs=(Port(name="u"),), parameters=(), outputs=(output,), state_size=0, step=1)
    with pytest.raises(FmuEnvError, match=message):
        variables(interface, 2)


def test_a_compiler_error_is_passed_on(tmp_path):
    (tmp_path / "bad.c").write_text("int f(void) { return missing; }")
    with pytest.raises(FmuEnvError, match="undeclared identifier 'missing'"):
        compile_library([tmp_path / "bad.c"], tmp_path / "bad.so")
