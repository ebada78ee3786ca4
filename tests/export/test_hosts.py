"""Controller FMUs in real importers. Each runs two instances in one process, which must exit cleanly."""

import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import fmpy
import numpy as np
import pytest
from fmpy.validation import validate_fmu

from fmu_env import fmus
from fmu_env.compiler import PLATFORMS
from fmu_env.export.hosts import advice, python_environment
from fmu_env.export.native_fmu import FMI_HEADERS, write_native_fmu
from fmu_env.export.python_fmu import write_python_fmu

from support import graphs, hosts

PROGRAMS = Path(__file__).with_name("hosts")
PYTHONFMU = pytest.param("pythonfmu", marks=hosts.needs_pythonfmu_binary)
EMBEDDED_PYTHONFMU = pytest.param("pythonfmu", marks=[hosts.needs_pythonfmu_binary, hosts.needs_libpython])
TOTALS = [80, 20]  # Ten samples of 2 * 4, and ten of the root of 4.


def run(command: list, folder: Path, environment: dict[str, str] | None = None, text: str = "") -> str:
    """What the program prints, or with `text` for its input, only its standard output."""
    result = subprocess.run(
        list(map(str, command)),
        cwd=folder,
        env=os.environ | (environment or {}),
        input=text,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout if text else result.stderr + result.stdout


def last_numbers(output: str) -> list[float]:
    return [float(word) for word in output.splitlines()[-1].split()]


OMSIMULATOR_SCRIPT = """
oms_setCommandLineOption("--mode={mode}")
oms_setTempDirectory("temp")
oms_newModel("m")
oms_addSystem("m.s", {system})
oms_addSubModel("m.s.first", "accumulator.fmu")
oms_addSubModel("m.s.second", "accumulator.fmu")
{connections}
oms_setResultFile("m", "")
oms_setStopTime("m", 0.95)
oms_setFixedStepSize("m.s", 0.01)
oms_instantiate("m")
oms_setReal("m.s.first.gain", 2)
{inputs}
assert(oms_initialize("m") == 0)
assert(oms_simulate("m") == 0)
print("totals", (oms_getReal("m.s.first.total")), (oms_getReal("m.s.second.total")))
oms_terminate("m")
oms_delete("m")
"""


def in_omsimulator(
    path: Path, folder: Path, mode: str, connections: list[tuple[str, str]], inputs: str
) -> str:
    shutil.copy(path, folder)
    script = OMSIMULATOR_SCRIPT.format(
        mode=mode,
        system={"cs": "oms_system_wc", "me": "oms_system_sc"}[mode],
        connections="\n".join(f'oms_addConnection("m.s.{a}", "m.s.{b}")' for a, b in connections),
        inputs=inputs,
    )
    (folder / "system.lua").write_text(script)
    native = "PythonFMU" not in fmpy.read_model_description(path).generationTool
    return run(["OMSimulator", "system.lua"], folder, {} if native else python_environment())


def totals(output: str) -> list[float]:
    return [float(word) for word in output.split("totals")[1].split()[:2]]


@hosts.needs_omsimulator
@pytest.mark.parametrize(
    ("kind", "mode"),
    [pytest.param("pythonfmu", "cs", marks=EMBEDDED_PYTHONFMU.marks), ("native2", "cs"), ("native2", "me")],
)
class TestOMSimulator:
    def test_a_chain(self, fmu_of, tmp_path, kind, mode):
        chain, inputs = [("first.root", "second.u")], 'oms_setReal("m.s.first.u", 4)'
        assert totals(in_omsimulator(fmu_of("accumulator", kind), tmp_path, mode, chain, inputs)) == TOTALS

    def test_a_ring_is_an_algebraic_loop_only_while_it_initialises(self, fmu_of, tmp_path, kind, mode):
        ring = [("first.root", "second.u"), ("second.root", "first.u")]
        output = in_omsimulator(fmu_of("accumulator", kind), tmp_path, mode, ring, "")
        assert output.lower().count("alg. loop") == 1
        assert totals(output) == [20, 10]

    def test_a_warning_does_not_end_the_simulation(self, fmu_of, tmp_path, kind, mode):
        inputs = 'oms_setReal("m.s.first.u", -1)'
        output = in_omsimulator(fmu_of("accumulator", kind), tmp_path, mode, [], inputs)
        assert "Holding the last commands" in output
        assert totals(output) == [0, 10]


CONNECT_TO_TRUCK = """
oms_setCommandLineOption("--mode=cs")
oms_setTempDirectory("temp")
oms_newModel("m")
oms_addSystem("m.s", oms_system_wc)
oms_addSubModel("m.s.controller", "controller.fmu")
oms_addSubModel("m.s.truck", "SeriesTruck.fmu")
for _, name in ipairs({"soc", "distance", "power_demand", "shaft_speed"}) do
  assert(oms_addConnection("m.s.truck." .. name, "m.s.controller." .. name) == 0)
end
for _, name in ipairs({"engine_on", "engine_speed", "engine_torque"}) do
  assert(oms_addConnection("m.s.controller." .. name, "m.s.truck." .. name) == 0)
end
"""


@hosts.needs_omsimulator
def test_omsimulator_finds_that_the_units_match_the_plants(graph_of, tmp_path):
    plant = Path(shutil.copy(Path(fmus.__file__).with_name("SeriesTruck.fmu"), tmp_path))
    (tmp_path / "system.lua").write_text(CONNECT_TO_TRUCK)
    write_python_fmu(graph_of("truck"), tmp_path / "controller.fmu", plant=plant)
    assert validate_fmu(str(tmp_path / "controller.fmu")) == []
    run(["OMSimulator", "system.lua"], tmp_path)


@hosts.needs_libcosim
@pytest.mark.parametrize("kind", [PYTHONFMU, "native2"])
def test_libcosim(fmu_of, tmp_path, kind):
    output = run([sys.executable, PROGRAMS / "in_libcosim.py", fmu_of("accumulator", kind)], tmp_path)
    assert totals(output) == TOTALS


@hosts.needs_pyfmi
@pytest.mark.parametrize(("kind", "interface"), [("pythonfmu", "CS"), ("native2", "CS"), ("native2", "ME")])
def test_pyfmi(fmu_of, tmp_path, kind, interface):
    command = [hosts.PYFMI_PYTHON, PROGRAMS / "in_pyfmi.py", fmu_of("accumulator", kind), interface]
    assert totals(run(command, tmp_path)) == TOTALS


@hosts.needs_pythonfmu_binary
def test_pythonfmu_needs_only_numpy_and_onnxruntime_and_survives_many_instances(fmu_of, tmp_path):
    script = """
import sys
sys.modules.update(dict.fromkeys(["torch", "fmu_env", "pydantic", "onnx"]))
import fmpy
for _ in range(60):
    result = fmpy.simulate_fmu(sys.argv[1], stop_time=1.0, output_interval=0.1, validate=False)
assert "site-packages" not in sys.modules["pythonfmu"].__file__
print(result["total"][-1], fmpy.simulate_fmu(sys.argv[2], stop_time=4.0, output_interval=2.0)["y"][-1])
"""
    command = [sys.executable, "-c", script, fmu_of("accumulator", "pythonfmu"), fmu_of("blind", "pythonfmu")]
    assert last_numbers(run(command, tmp_path)) == pytest.approx([10, np.cos(1)])


LOOP = """
model Loop "The imported controller and its twin in Modelica, each around a plant of its own"
  accumulator_me_FMU controller(gain = 2);
  Real x(start = 4, fixed = true);
  Real twin_x(start = 4, fixed = true);
  discrete Real twin_total(start = 0, fixed = true);
equation
  controller.u = x;
  der(x) = -0.05 * controller.total;
  der(twin_x) = -0.05 * twin_total;
  when sample(0, 0.1) then
    twin_total = pre(twin_total) + 2 * twin_x;
  end when;
end Loop;
"""

SWITCHES = """
model Loop
  switches_me_FMU mended(c = true, a = time < 0.45, b = time > 0.25);
  Garbled garbled(a = false, b = false);
  Real x(start = 0, fixed = true) "omc's solvers need a state";
equation
  der(x) = 1;
end Loop;
"""

OMC_SCRIPT = """
setCommandLineOptions("-d=backenddaeinfo");
loadFile("Connectors.mo");
loadFile("Loop.mo");
wrapper := readFile("imported/" + importFMU("controller.fmu", cd() + "/imported"));
loadString(stringReplace(wrapper, "Boolean_OMC", "Integer_OMC"));
loadString(stringReplace(wrapper, "switches_me_FMU", "Garbled"));
buildModel(Loop, stopTime = 0.95, tolerance = 1e-9, outputFormat = "csv");
getErrorString();
"""


def build_in_omc(fmu: Path, model: str, folder: Path) -> str:
    shutil.copy(fmu, folder / "controller.fmu")
    shutil.copy(PROGRAMS.parents[2] / "examples/openmodelica/Connectors.mo", folder)
    (folder / "imported").mkdir()
    (folder / "Loop.mo").write_text(model)
    (folder / "build.mos").write_text(OMC_SCRIPT)
    return run(["omc", "build.mos"], folder)


@hosts.needs_omc
def test_booleans_pass_through_a_mended_block_and_the_other_warns(fmu_of, tmp_path):
    build_in_omc(fmu_of("switches", "native2"), SWITCHES, tmp_path)
    assert run([tmp_path / "Loop"], tmp_path).count("garbles the Booleans") == 1
    result = np.genfromtxt(tmp_path / "Loop_res.csv", delimiter=",", names=True)
    rows = result[np.searchsorted(result["time"], [0.15, 0.35, 0.55])]
    assert rows[["mendedx", "mendedy", "mendedz"]].tolist() == [(1, 0, 1), (1, 1, 1), (0, 1, 1)]


@hosts.needs_omc
def test_a_modelica_model_imports_it_without_an_algebraic_loop(fmu_of, tmp_path):
    report = build_in_omc(fmu_of("accumulator", "native2"), LOOP, tmp_path)
    simulation = report.split("Strong component statistics for simulation")[1]
    assert "Equation systems (not torn): 0" in simulation
    assert "Torn equation systems: 0" in simulation

    assert "no samples" not in run([tmp_path / "Loop"], tmp_path)
    end = np.genfromtxt(tmp_path / "Loop_res.csv", delimiter=",", names=True)[-1]
    assert end["controllercount"] == 10
    assert end["controllertotal"] == pytest.approx(end["twin_total"], rel=1e-6)
    assert end["x"] == pytest.approx(end["twin_x"], rel=1e-6)

    # The wrapper that omc generates raises no event when it starts after time 0.
    assert "takes no samples" in run([tmp_path / "Loop", "-startTime=5", "-stopTime=8"], tmp_path)


def in_c_host(path: Path, platform: str, folder: Path, launcher: list[str], environment: dict) -> np.ndarray:
    """The commands for `truck_signals(200)` from hosts/replay.c."""
    target, program = PLATFORMS[platform], folder / f"replay-{platform}.exe"
    compiler = [sys.executable, "-m", "ziglang", "cc", "-target", target.target, "-O2", "-s"]
    run([*compiler, f"-I{FMI_HEADERS}", PROGRAMS / "replay.c", "-o", program], folder)
    fmpy.extract(path, folder)
    library = f"binaries/{target.fmi2_folder}/{path.stem}{target.suffix}"
    arguments = [library, fmpy.read_model_description(path).guid, (folder / "resources").as_uri()]
    rows = "\n".join(" ".join(map(repr, row)) for row in graphs.truck_signals(200).tolist())
    return np.loadtxt(io.StringIO(run([*launcher, program, *arguments], folder, environment, rows)))


@hosts.needs_pythonfmu_binary
@hosts.needs_libpython
def test_pythonfmu_runs_in_a_bare_c_host_with_the_advised_environment(fmu_of, graph_of, tmp_path):
    path = fmu_of("truck", "pythonfmu")
    commands = in_c_host(path, "linux64", tmp_path, [], python_environment())
    np.testing.assert_array_equal(commands, graphs.episode(graph_of("truck"), graphs.truck_signals(200)))
    text = advice({"pythonfmu": path})
    assert all(f"{name}=" in text and value in text for name, value in python_environment().items())


@pytest.mark.parametrize("version", "23")
def test_advice_covers_only_the_files_written(fmu_of, version):
    path = fmu_of("truck", f"native{version}")
    text = advice({"native": path})
    assert all(part in text for part in (str(path), f"FMI {version},", "engine_on (Boolean)", "every 1 s"))
    assert ("OMSimulator" in text) == ("garbles Booleans" in text) == (version == "2")
    assert "Python" not in text


@hosts.needs_wine
def test_the_windows_binary_gives_the_results_of_linux(graph_of, tmp_path):
    path = tmp_path / "truck.fmu"
    write_native_fmu(graph_of("truck"), path)
    assert path.stat().st_size < 1e6
    linux = in_c_host(path, "linux64", tmp_path, [], {})
    wine = {"WINEPREFIX": str(tmp_path / "wine"), "WINEDEBUG": "-all", "WINEDLLOVERRIDES": "mscoree,mshtml="}
    windows = in_c_host(path, "win64", tmp_path, ["wine"], wine)
    subprocess.run(["wineserver", "--kill"], env=os.environ | wine)  # It would idle for seconds.
    run(["wineserver", "--wait"], tmp_path, wine)
    shutil.rmtree(tmp_path / "wine")  # It takes most of a gigabyte.
    # Their C libraries may round tanhf differently, in the last place of a float32.
    np.testing.assert_allclose(windows, linux, rtol=0, atol=1500 * 2e-7)
    assert linux.shape == (200, 3)


@hosts.needs_gcc
@pytest.mark.parametrize("kind", ["native2", "native3"])
@pytest.mark.parametrize("name", ["every_type", "truck"])
def test_the_shell_is_clean_under_sanitizers_however_it_is_called(fmu_of, tmp_path, name, kind):
    fmpy.extract(fmu_of(name, kind), tmp_path)
    flags = ["-std=c99", "-Wall", "-Werror", "-Wno-unused-function", "-fno-sanitize-recover=all"]
    flags += ["-fsanitize=address,undefined,float-cast-overflow", "-Isources", f"-I{FMI_HEADERS}"]
    run(["gcc", *flags, PROGRAMS / "misuse.c", "-o", "misuse", "-lm"], tmp_path)
    passed, _, refused = last_numbers(run([tmp_path / "misuse"], tmp_path))
    assert min(passed, refused) > 10_000
