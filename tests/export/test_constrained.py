"""A controller with constraints, sensors, calibration and mapped inputs, as both FMUs and as plain C."""

import ctypes
import re
import subprocess
import sys
from contextlib import ExitStack

import fmpy
import fmpy.validation
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import fmu_env
from fmu_env.export.plain_c import write_plain_c
from fmu_env.export.runner import ControllerFmu

from support.hosts import needs_gcc
from support.plants import plant
from support.tasks import write_task

TASK = """
    [inputs]
    u = "max(force, 0) / 10"
    "load torque (N m)" = "min(force, 0)"
    [actions]
    force = { min = -10, max = 10, rate = 20, at_least = "-5", at_most = "4 + ceiling" }
    enabled = { dwell = 0.4, switch_cost = 0.1 }
    [sensors]
    level = { expr = "y", unit = "m", noise = 0.01 }
    ceiling = { expr = "3 * x", resolution = 0.1 }
    [calibration]
    target = { value = 0.3, min = 0.1, max = 0.5, unit = "m" }
    [reward]
    error = "-(y - target)**2"
    [agents.rule.commands]
    force = "10 * target + 50 * (target - level)"
    enabled = "level < target"
"""
STRICT = ["-std=c99", "-O2", "-Wall", "-Wextra", "-pedantic", "-Wshadow", "-Werror"]
wild = st.floats() | st.floats(-12, 12)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("constrained")
    task = write_task(folder, plant("typed"), TASK, duration=6)
    return fmu_env.train(task, "rule", out=folder / "run", progress=False)


@pytest.fixture(scope="module")
def fmus(run):
    third = fmu_env.export_controller(run, "native", out=run.folder / "3", fmi_version=3, platforms=["host"])
    return fmu_env.export_controller(run, platforms=["host"]) | {"native3": third["native"]}


@pytest.fixture(scope="module")
def players(run, fmus, tmp_path_factory):
    """Each maps rows of level and ceiling to rows of force, enabled, u and the load."""
    library = ctypes.CDLL(write_plain_c(run.graph(), tmp_path_factory.mktemp("c") / "plain.c"))

    def in_c(rows):
        signals, commands = np.column_stack([rows, np.full(len(rows), 0.3)]), np.empty((len(rows), 4))
        library.replay(len(rows), signals.ctypes, commands.ctypes)
        return commands

    def in_fmu(controller):
        def play(rows):
            controller.start(dict(zip(controller.inputs, rows[0], strict=True)))
            return np.array([controller.sample(row, 0.1 * tick, 0.1) for tick, row in enumerate(rows)])

        return play

    with ExitStack() as stack:
        yield [in_c, *(in_fmu(stack.enter_context(ControllerFmu(path))) for path in fmus.values())]


@given(st.lists(st.tuples(wild, wild), min_size=10, max_size=40))
def test_the_constraints_hold_under_wild_inputs(players, rows):
    ceilings = 4 + np.array(rows)[:, 1]
    first, *others = (play(np.array(rows)) for play in players)
    for commands in others:
        np.testing.assert_allclose(commands, first, atol=1e-5)
    force, enabled, u, load = first.T
    before = np.append(0, force[:-1])
    assert (np.abs(force) <= 10).all() and not (force > np.maximum(ceilings, -10)).any()
    assert ((force >= -5) | (force == np.maximum(ceilings, -10))).all()
    is_forced = (force == np.maximum(ceilings, -10)) | ((force == -5) & (before < -5))
    assert ((np.abs(force - before) <= 2 + 1e-12) | is_forced).all()
    assert (np.diff(np.flatnonzero(np.diff(enabled, prepend=1))) >= 4).all()
    assert (u == np.maximum(force, 0) / 10).all() and (load == np.minimum(force, 0)).all()


def test_the_ports_are_the_sensors_the_mapped_inputs_and_tunable_parameters(fmus):
    for path in fmus.values():
        assert fmpy.validation.validate_fmu(str(path)) == []
        ports = {each.name: each for each in fmpy.read_model_description(path).modelVariables}
        having = {
            kind: [x for x in ports if ports[x].causality == kind] for kind in ("input", "output", "local")
        }
        assert having == {
            "input": ["level", "ceiling"],
            "output": ["enabled", "u", "load torque (N m)"],
            "local": ["force"],
        }
        target = ports["target"]
        assert (target.variability, target.unit, ports["level"].unit) == ("tunable", "m", "m")
        assert [float(each) for each in (target.start, target.min, target.max)] == [0.3, 0.1, 0.5]


def test_a_host_tunes_it_while_it_runs(fmus):
    """The plant is the lag, solved here. A target beyond its range is clipped."""
    for path in fmus.values():
        with ControllerFmu(path) as controller:
            controller.start({})
            y, reached = 0.0, []
            for part, target in enumerate((0.2, 0.4, 7.0)):
                controller._set_some({"target": target}, ["target"])
                for tick in range(50 * part, 50 * part + 50):
                    u = controller.sample(np.array([y, 9.0]), 0.1 * tick, 0.1)[2]
                    y = u + (y - u) * np.exp(-0.1)
                reached.append(y)
        assert reached == pytest.approx([0.2, 0.4, 0.5], abs=1e-3)


def test_each_fmu_drives_as_the_run_does(run, fmus):
    own, *others = fmu_env.evaluate(run, against=[*fmus.values()], seed=3, report=False)
    assert own["switch_cost"] > 0 and "constraint_breaches" not in own
    assert [each["return"] for each in others] == pytest.approx([own["return"]] * 3, rel=1e-5)


@needs_gcc
@pytest.mark.parametrize("compiler", [["gcc"], [sys.executable, "-m", "ziglang", "cc"]], ids=["gcc", "clang"])
def test_plain_c_compiles_cleanly_with_no_heap_and_no_globals(run, tmp_path, compiler):
    source = fmu_env.export_controller(run, "c", out=tmp_path)["c"]
    subprocess.run([*compiler, *STRICT, "-c", source, "-o", tmp_path / "run.o"], check=True)
    symbols = [
        line.split()[-2:]
        for line in subprocess.check_output(["nm", tmp_path / "run.o"], text=True).splitlines()
    ]
    assert {name for kind, name in symbols if kind in "TDdBbC"} == {"run_init", "run_step"}
    assert not any(re.search("alloc|free|print|fmi", name) for _, name in symbols)

    (tmp_path / "main.c").write_text("""
        #include <stdio.h>
        #include "run.h"
        int main(void) {
            run_State state;
            run_Inputs inputs = {.level = 0.19, .ceiling = 9};
            run_Outputs outputs;
            run_init(&state);
            state.parameters.target = 0.2;
            for (int i = 0; i < 2; i++) run_step(&state, &inputs, &outputs);
            printf("%g %d %zu", outputs.u, outputs.enabled, sizeof state);
        }
    """)
    subprocess.run(["gcc", *STRICT, "main.c", "run.o", "-lm", "-o", "main"], cwd=tmp_path, check=True)
    u, enabled, size = map(float, subprocess.check_output([tmp_path / "main"]).split())
    assert (u, enabled) == (0.25, 1)
    assert f"RAM {size:,.0f} bytes" in source.with_suffix(".h").read_text()


def test_plain_c_replaces_only_its_own_files(run, tmp_path):
    for _ in range(2):
        fmu_env.export_controller(run, "c", out=tmp_path)
    (tmp_path / "run.h").write_text("mine")
    with pytest.raises(fmu_env.FmuEnvError, match=r"run\.h is not written"):
        fmu_env.export_controller(run, "c", out=tmp_path)


def test_a_policy_that_amplifies_its_last_command_passes_the_check(tmp_path):
    """The logistic map is chaotic, so two runtimes would part in a replay that fed back their own."""
    body = """
        [actions]
        u = { min = 0, max = 1, start = 0.3 }
        [observations]
        last = "prev(u)"
    """
    task = write_task(tmp_path, plant("lag"), body, duration=20)

    class Logistic(torch.nn.Module):
        def forward(self, last):
            return 7.8 * torch.tanh(last / 50) * 50 * (1 - last) - 1

    torch.onnx.export(Logistic().eval(), (torch.zeros(1, 1),), tmp_path / "map.onnx", external_data=False)
    assert fmu_env.export_controller(tmp_path / "map.onnx", "c", task=task)["c"].exists()
