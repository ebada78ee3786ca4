"""The runner, and the replay with which an export checks itself."""

import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest

from fmu_env.errors import FmuEnvError
from fmu_env.export.python_fmu import write_python_fmu
from fmu_env.export.replay import verify
from fmu_env.export.runner import ControllerFmu

from support import graphs


def altered(source: Path, target: Path, change: Callable[[str, bytes], bytes | None]) -> Path:
    """A copy of an FMU in which each file is changed, or dropped for None."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            if (content := change(name, old.read(name))) is not None:
                new.writestr(name, content)
    return target


def without_binaries(name: str, content: bytes) -> bytes | None:
    return None if name.startswith("binaries/") else content


@pytest.fixture
def recording(graph_of):
    signals = graphs.truck_signals(100)
    return graph_of("truck"), signals, graphs.episode(graph_of("truck"), signals)


def test_a_faithful_fmu_passes(fmu_of, recording, kind):
    verify(fmu_of("truck", kind), *recording)


def test_pythonfmu_is_checked_where_it_has_no_binary(fmu_of, recording, tmp_path):
    verify(altered(fmu_of("truck", "pythonfmu"), tmp_path / "truck.fmu", without_binaries), *recording)


@pytest.mark.parametrize(("column", "name"), [(0, "engine_on"), (2, "engine_torque")])
def test_one_differing_command_fails(fmu_of, recording, column, name):
    graph, signals, commands = recording
    commands[70, column] = 1 - commands[70, 0] if column == 0 else commands[70, 2] + 3e-5 * 1500
    with pytest.raises(FmuEnvError, match=f"at t = 70 s it sets '{name}'"):
        verify(fmu_of("truck", "native2"), graph, signals, commands)


def test_the_fmu_of_another_controller_fails(fmu_of, recording):
    with pytest.raises(FmuEnvError, match="takes 2 signals"):
        verify(fmu_of("accumulator", "native2"), *recording)


def test_a_crash_is_reported(fmu_of, recording, tmp_path):
    def crashing(name: str, content: bytes) -> bytes | None:
        return without_binaries(
            name, content.replace(b"return lenient(do_step(c, time, step));", b"abort();")
        )

    with pytest.raises(FmuEnvError, match="failed its replay, with exit status"):
        verify(altered(fmu_of("truck", "native2"), tmp_path / "truck.fmu", crashing), *recording)


class TestTies:
    """The FMU's threshold lies a little lower than the policy's, so at x = 0.5 only the FMU shifts."""

    def check(self, folder: Path, offset: float, x: list[float]) -> None:
        graph, signals = graphs.gearbox(folder / "policy.onnx"), np.array(x)[:, None]
        write_python_fmu(graphs.gearbox(folder / "other.onnx", 0.5 - offset), folder / "other.fmu")
        verify(folder / "other.fmu", graph, signals, graphs.episode(graph, signals))

    def test_a_tie_that_enters_the_state_does_not_fail_the_rest(self, tmp_path):
        self.check(tmp_path, 1e-7, [0.49999, 0.5, 0.49999, 0.50001, 0.5, 0.49998, 0.9, 0.1])

    def test_a_choice_beyond_a_tie_fails(self, tmp_path):
        with pytest.raises(FmuEnvError, match="at t = 1 s it sets 'gear'"):
            self.check(tmp_path, 1e-3, [0.1, 0.4999, 0.1])

    def test_checking_goes_on_after_a_tie(self, tmp_path):
        with pytest.raises(FmuEnvError, match="at t = 2 s it sets 'gear'"):
            self.check(tmp_path, 1e-3, [0.5, 0.1, 0.4999])


def test_the_runner_knows_the_agent(fmu_of, kind):
    with ControllerFmu(fmu_of("truck", kind)) as controller:
        assert (controller.is_ours, controller.agent) == (True, "ppo")


def test_the_runner_starts_afresh_each_time(fmu_of, kind):
    with ControllerFmu(fmu_of("accumulator", kind)) as controller:
        assert (controller.inputs, controller.parameters, controller.step) == (["u"], ["gain"], 0.1)
        assert controller.outputs == ["total", "count", "root"]
        for values, gain in (({"gain": 3.0, "u": 2.0}, 3), ({}, 1)):
            controller.start(values)
            controller.sample(np.array([1.0]), 0.0, 0.1)
            assert controller.sample(np.array([4.0]), 0.1, 0.1).tolist() == [5 * gain, 2, 2]
        with pytest.raises(FmuEnvError, match="Did you mean 'gain'"):
            controller.start({"gian": 1.0})
        with pytest.raises(FmuEnvError, match="failed at t = 0 s"):
            controller.sample(np.array([1.0]), 0.0, -1.0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda name, content: None if name.endswith(".xml") else content, "not an FMU"),
        (lambda name, content: content.replace(b"CoSimulation", b"Other"), "does not offer Co-Simulation"),
        (
            lambda name, content: without_binaries(name, content.replace(b"fmu-env", b"other")),
            "no binary for",
        ),
        (lambda name, content: b"junk" if name.startswith("binaries/") else content, "Cannot load"),
    ],
)
def test_a_bad_fmu_gets_a_clear_error(fmu_of, tmp_path, change, message):
    directory = Path.cwd()
    with pytest.raises(FmuEnvError, match=message):
        ControllerFmu(altered(fmu_of("accumulator", "native2"), tmp_path / "bad.fmu", change))
    assert Path.cwd() == directory


def test_a_missing_file_or_one_that_is_no_archive_gets_a_clear_error(tmp_path):
    with pytest.raises(FmuEnvError, match="no controller FMU"):
        ControllerFmu(tmp_path / "text.fmu")
    (tmp_path / "text.fmu").write_text("text")
    with pytest.raises(FmuEnvError, match="not an FMU"):
        ControllerFmu(tmp_path / "text.fmu")
